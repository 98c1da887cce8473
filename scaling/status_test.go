package scaling_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

// eager is asked every 5 seconds, and misses its goal while anyone waits.
type eager struct{}

func (eager) Info() scaling.PolicyInfo {
	return scaling.PolicyInfo{Kind: "eager", Period: 5 * time.Second}
}
func (eager) Validate() error                       { return nil }
func (eager) Start([]byte) (scaling.Decider, error) { return new(eagerDecider), nil }

type eagerDecider struct{ waiting int }

func (d *eagerDecider) Decide(o *scaling.Observation) scaling.Advice {
	d.waiting = o.Waiting
	return scaling.Abstain()
}

func (d *eagerDecider) Explain(*scaling.Observation) string { return fmt.Sprint(d.waiting, " wait") }

func (d *eagerDecider) Goal() scaling.Goal {
	return scaling.Goal{Target: 95, Achieved: float64(100 - d.waiting), Missed: d.waiting > 5}
}

func TestStatusShowsAMissedGoalAndTheNextActionOnEveryReplica(t *testing.T) {
	l := newLive(t, 1, eager{})
	spec := specOf(eager{})
	spec.Schedules = []scaling.ScheduledAction{
		{Name: "evening", Schedule: "0 19 * * *", Min: scaling.At(0)}, {Name: "noon", Schedule: "0 12 * * *", Min: scaling.At(3)},
	}
	l.put(spec)
	l.counter.Update(func(c *backend.Capacity) { c.Waiting = 10 })
	l.advance(5 * time.Second)

	l.restart()
	status := l.get()
	assert.Equal(t, []scaling.PolicyStatus{
		{Name: "eager", Kind: "eager", Reason: "10 wait", Goal: scaling.Goal{Target: 95, Achieved: 90, Missed: true}},
	}, status.Policies)
	summaries, err := l.Summaries(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []scaling.Summary{{Resource: "r", Max: 1000, Reason: status.Latest.Reason, Missed: status.Policies}}, summaries)
	assert.Equal(t, "noon", status.NextAction)
	assert.Equal(t, start.Add(2*time.Hour), status.NextActionTime)
}

func TestAnActionSetsTheCapacityOnceWithinTheBounds(t *testing.T) {
	l := newLive(t, 1)
	spec := specOf()
	spec.Max, spec.Schedules = 6, []scaling.ScheduledAction{{Name: "up", Schedule: "5 10 * * *", Desired: scaling.At(8)}}
	l.put(spec)
	l.advance(5 * time.Minute)
	assert.Equal(t, 6, l.counter.Desired())
	l.counter.Update(func(c *backend.Capacity) { c.Desired = 2 })
	l.advance(5 * time.Minute)
	assert.Equal(t, 2, l.counter.Desired())
}

func TestHistoryNamesWhoPutTheSpecAndKeepsToItsRetention(t *testing.T) {
	l := newLive(t, 1)
	l.config.Retention.Age = time.Hour
	l.restart()
	require.NoError(t, l.Put(fleetkit.WithActor(t.Context(), "ada"), specOf()))
	assert.Equal(t, "ada", l.history()[0].Actor)
	l.sleep(2 * time.Hour)
	assert.Empty(t, l.history())
}

func TestAResourceThatReturnsIsScaledAgain(t *testing.T) {
	l := newLive(t, 1)
	l.put(specOf())
	l.Resources.Remove("r")
	for range 3 {
		_ = l.Advance(t.Context(), time.Minute, l.Scaler) // It reports the missing resource.
	}
	require.Len(t, l.get().Problems, 1)

	counter := l.Resources.Put("r", 1)
	spec := specOf()
	spec.Min = 4
	other, err := scaling.New(l.config)
	require.NoError(t, err)
	require.NoError(t, other.Put(t.Context(), spec))
	for range 2 {
		_ = l.Advance(t.Context(), 30*time.Second, l.Scaler)
	}
	assert.Equal(t, 4, counter.Desired())
	assert.Empty(t, l.get().Problems)
}

func TestReplicaLeavesWhatItsResourcesCannotFindToAnother(t *testing.T) {
	ctx, w, store := t.Context(), memory.New(memory.Config{}), memory.NewSharedStore()
	none := backend.ResourcesFunc(func(context.Context, string) (backend.Scalable, error) { return nil, backend.ErrNotFound })
	unable, err := scaling.New(scaling.Config{Resources: none, Store: store, Clock: w.Clock, Seed: 1})
	require.NoError(t, err)
	able, err := scaling.New(scaling.Config{Resources: w.Resources, Store: store, Clock: w.Clock, Seed: 2})
	require.NoError(t, err)
	require.NoError(t, w.Advance(ctx, 10*time.Second, unable, able))
	var counters []*memory.Counter
	for i := range 10 {
		counters = append(counters, w.Resources.Put(itoa(i), 1))
		require.NoError(t, able.Put(ctx, scaling.Spec{Resource: itoa(i), Min: 5, Max: 9}))
	}
	for range 10 {
		_ = w.Advance(ctx, 3*time.Second, unable, able) // The first reports what it lacks.
	}
	for _, counter := range counters {
		assert.Equal(t, 5, counter.Desired())
	}
}

func TestScalersThatStartTogetherSpreadTheirReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, w := t.Context(), memory.New(memory.Config{Clock: clock.New()})
		scaler, err := scaling.New(scaling.Config{Resources: w.Resources, Store: w.Store, Clock: w.Clock})
		require.NoError(t, err)
		for i := range 200 {
			w.Resources.Put(itoa(i), 1)
			require.NoError(t, scaler.Put(ctx, scaling.Spec{Resource: itoa(i), Max: 9}))
		}
		require.NoError(t, w.Advance(ctx, 30*time.Second, scaler))
		total := 0
		for range 600 {
			before := len(w.Calls(memory.OpCapacity))
			require.NoError(t, w.Advance(ctx, 100*time.Millisecond, scaler))
			reads := len(w.Calls(memory.OpCapacity)) - before
			assert.LessOrEqual(t, reads, 10)
			total += reads
		}
		assert.Equal(t, 200, total)
	})
}
