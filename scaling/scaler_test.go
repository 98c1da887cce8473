package scaling_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

func TestNewBoundsApplyAtOnceAndUnchangedOnesDoNothing(t *testing.T) {
	l, spec := newLive(t, 1), scaling.Spec{Resource: "r", Generation: 2, Min: 5, Max: 9}
	l.put(spec)
	assert.Equal(t, 5, l.counter.Desired())
	require.NoError(t, l.WaitSteady(t.Context(), "r"))

	l.counter.Update(func(c *backend.Capacity) { c.Desired = 2 })
	commits := l.store.commits.Load()
	l.put(spec)
	l.put(scaling.Spec{Resource: "r", Generation: 1, Min: 7, Max: 7})
	assert.Equal(t, 2, l.counter.Desired())
	assert.Equal(t, commits, l.store.commits.Load())
	assert.Equal(t, spec, l.get().Spec)
}

func TestDeleteForgetsEverythingAndLeavesCapacity(t *testing.T) {
	l := newLive(t, 10)
	l.Metrics.Set(load, 90)
	l.put(withSchedules(outAndIn(), minAt("5 10", 50)))
	names, err := l.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"r"}, names)

	require.NoError(t, l.Delete(t.Context(), "r"))
	l.advance(10 * time.Minute)
	assert.Equal(t, 12, l.counter.Desired())
	_, err = l.Get(t.Context(), "r")
	assert.ErrorIs(t, err, fleetkit.ErrNotFound)
	assert.ErrorIs(t, l.Delete(t.Context(), "r"), fleetkit.ErrNotFound)

	l.put(specOf())
	assert.Empty(t, l.history())
}

func TestSuspendedPoliciesActWhenResumed(t *testing.T) {
	for value, c := range map[float64]struct {
		suspended scaling.Suspension
		want      int
	}{100: {scaling.Suspension{ScaleOut: true}, 20}, 25: {scaling.Suspension{ScaleIn: true}, 5}} {
		l, spec := newLive(t, 10), specOf(trackLoad)
		spec.Suspended = c.suspended
		l.Metrics.Set(load, value)
		l.put(spec)
		l.advance(20 * time.Minute)
		assert.Equal(t, scaling.HoldSuspended, l.get().Latest.Hold)

		spec.Suspended = scaling.Suspension{ScaleIn: c.suspended.ScaleOut, ScaleOut: c.suspended.ScaleIn}
		l.put(spec)
		l.advance(time.Minute)
		assert.Equal(t, c.want, l.counter.Desired())
	}
}

func TestDryRunRecordsAndNeverActs(t *testing.T) {
	l, spec := newLive(t, 10), outAndIn()
	spec.Min, spec.DryRun = 11, true
	l.Metrics.Set(load, 90)
	l.put(spec)
	l.advance(9 * time.Minute)
	assert.Empty(t, l.Calls(memory.OpSetCapacity))
	require.Equal(t, []scaling.ActivityState{scaling.Simulated}, l.outcomes())
	assert.Equal(t, scaling.Decision{From: 10, To: 12, Policy: "out"}, l.history()[0].Decision)

	spec.DryRun = false
	l.put(spec)
	assert.Equal(t, 11, l.counter.Desired())
}

func TestActivityFollowsTheResourceToItsOutcome(t *testing.T) {
	for want, then := range map[scaling.ActivityState]func(*backend.Capacity){
		scaling.Succeeded:   func(c *backend.Capacity) { c.Ready = 5 },
		scaling.Overridden:  func(c *backend.Capacity) { c.Desired = 7 },
		scaling.Unfulfilled: func(*backend.Capacity) {},
	} {
		l := newLive(t, 1)
		l.counter.Update(func(c *backend.Capacity) { c.SlotsPerInstance, c.Ready = 1, 1 })
		l.put(scaling.Spec{Resource: "r", Min: 5, Max: 9})
		l.advance(29 * time.Minute)
		assert.Equal(t, []scaling.ActivityState{scaling.InProgress}, l.outcomes())
		l.counter.Update(then)
		l.advance(time.Minute)
		require.Equal(t, []scaling.ActivityState{want}, l.outcomes())
		assert.Equal(t, 30*time.Minute, l.history()[0].Finished.Sub(l.history()[0].Started))

		event := fleetkit.ScalingActivity{State: "in-progress", From: 1, To: 5, Min: 5, Max: 9}
		end := event
		end.State = string(want)
		assert.Equal(t, []fleetkit.ScalingActivity{event, end}, details[fleetkit.ScalingActivity](l))
	}
}

func TestIdleScalerMergesRepeatsAndWritesNothing(t *testing.T) {
	l := newLive(t, 1000)
	l.Metrics.Set(load, 90)
	l.put(outAndIn())
	commits := l.store.commits.Load()
	l.advance(2 * time.Hour)
	assert.Equal(t, commits, l.store.commits.Load())
	assert.Equal(t, l.Clock.Now(), l.get().Latest.Time)

	l.Metrics.Set(load, 10)
	l.advance(time.Minute)
	require.Equal(t, []scaling.ActivityState{scaling.Succeeded, scaling.NotScaled}, l.outcomes())
	assert.Equal(t, scaling.HoldAtMax, l.history()[1].Hold)
	assert.Equal(t, 120, l.history()[1].Repeats)
}

func TestRepeatsOutliveAPutAndALaterHoldIsNewsAgain(t *testing.T) {
	l, spec := newLive(t, 1000), stepOn(specOf(), load, scaling.Stepped{Name: "out"}, 2)
	l.Metrics.Set(load, 90)
	l.put(spec)
	l.advance(10 * time.Minute)
	spec.Alarms[0].Description = "edited"
	l.put(spec)
	l.Metrics.Set(load, 10)
	l.advance(2 * time.Hour)
	l.Metrics.Set(load, 90)
	l.advance(time.Minute)

	require.Equal(t, []scaling.ActivityState{scaling.NotScaled, scaling.NotScaled}, l.outcomes())
	assert.Equal(t, 10, l.history()[1].Repeats)
	assert.Equal(t, start.Add(10*time.Minute), l.history()[1].Finished)
	assert.Len(t, details[fleetkit.ScalingActivity](l), 2)
}

func TestHistoryIsPagedAndKeptForSixWeeks(t *testing.T) {
	l, spec := newLive(t, 0), stepOn(specOf(), load, scaling.Stepped{Name: "p", Cooldown: scaling.NoCooldown}, 1)
	spec.Max = 150
	l.Metrics.Set(load, 90)
	l.put(spec)
	l.advance(155 * time.Minute)

	first, err := l.Activities(t.Context(), "r", "")
	require.NoError(t, err)
	second, err := l.Activities(t.Context(), "r", first.Next)
	require.NoError(t, err)
	assert.Len(t, first.Items, 100)
	require.Len(t, second.Items, 51)
	assert.Empty(t, second.Next)
	for i, a := range append(first.Items, second.Items...) {
		assert.Equal(t, 150-i, a.From)
	}

	l.sleep(43 * 24 * time.Hour)
	assert.Equal(t, []scaling.ActivityState{scaling.NotScaled}, l.outcomes())
}

func TestAScaleOutSucceedsThoughInstancesKeepLeaving(t *testing.T) {
	l := newLive(t, 10)
	l.counter.Update(func(c *backend.Capacity) { c.SlotsPerInstance, c.Ready, c.Pending, c.Booted = 1, 8, 2, 100 })
	l.put(scaling.Spec{Resource: "r", Min: 15, Max: 20})

	l.counter.Update(func(c *backend.Capacity) { c.Ready, c.Pending, c.Booted = 12, 3, 106 })
	l.advance(time.Minute)
	assert.Equal(t, []scaling.ActivityState{scaling.InProgress}, l.outcomes(), "six of the seven that were missing")
	l.counter.Update(func(c *backend.Capacity) { c.Booted = 107 })
	l.advance(time.Minute)
	assert.Equal(t, []scaling.ActivityState{scaling.Succeeded}, l.outcomes())
}
