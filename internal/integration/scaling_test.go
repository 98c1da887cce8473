package integration_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// scaledPool is a pool, whose instances boot in 5 seconds, and its scaler.
type scaledPool struct {
	*fleet.Pool
	t       *testing.T
	world   *memory.World
	groups  *fleet.Manager
	scaler  *scaling.Scaler
	started atomic.Int32
	jobs    int
}

func withScaledPool(t *testing.T, sessions fleet.Sessions, spec scaling.Spec, test func(*testing.T, *scaledPool)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := memory.New(memory.Config{Clock: clock.New(), BootTime: 5 * time.Second})
		p := &scaledPool{t: t, world: w}
		var err error
		p.groups, err = fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock})
		require.NoError(t, err)
		p.scaler, err = scaling.New(scaling.Config{Resources: p.groups, Store: w.Store, Clock: w.Clock, Policies: []scaling.Policy{perArrival{}}})
		require.NoError(t, err)
		p.Pool, err = p.groups.PutPool(t.Context(), fleet.PoolSpec{Spec: fleet.Spec{Name: "pool", Max: 100}, Sessions: sessions})
		require.NoError(t, err)
		p.put(spec)
		p.pass(70 * time.Second)
		test(t, p)
	})
}

func scaledBy(policies ...scaling.Policy) scaling.Spec {
	return scaling.Spec{Resource: "pool", Max: 60, Policies: policies}
}

func (p *scaledPool) put(spec scaling.Spec) {
	require.NoError(p.t, p.scaler.Put(p.t.Context(), spec))
	p.pass(0)
}

func (p *scaledPool) pass(d time.Duration) {
	require.NoError(p.t, p.world.Advance(p.t.Context(), d, p.groups, p.scaler))
}

// arrive queues jobs that take 20 seconds.
func (p *scaledPool) arrive(n int) {
	for range n {
		p.jobs++
		id := strconv.Itoa(p.jobs)
		p.world.Go(p.t.Context(), func(ctx context.Context) {
			if session, err := p.AcquireWith(ctx, id, fleet.AcquireOptions{Wait: true}); err == nil {
				p.started.Add(1)
				_ = p.world.Sleep(ctx, 20*time.Second)
				_ = p.Release(ctx, session)
			}
		})
	}
}

func (p *scaledPool) desired() int {
	capacity, err := p.Capacity(p.t.Context())
	require.NoError(p.t, err)
	return capacity.Desired
}

func TestABurstStartsAfterOneBootAndLeavesNoHistory(t *testing.T) {
	withScaledPool(t, fleet.Sessions{ReplaceAfter: 1}, scaledBy(scaling.Buffer{}), func(t *testing.T, p *scaledPool) {
		p.arrive(50)
		p.pass(6 * time.Second)
		assert.EqualValues(t, 50, p.started.Load())
		p.pass(5 * time.Minute)
		assert.Equal(t, 50, p.world.Compute.Launched())
		history, err := p.scaler.Activities(t.Context(), "pool", "")
		require.NoError(t, err)
		require.Len(t, history.Items, 1)
		assert.Equal(t, scaling.RuleSet, history.Items[0].State)
	})
}

func TestAFollowingPoolKeepsToTheSpec(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*scaling.Spec)
		peak, later int
	}{
		"as it is":            {func(*scaling.Spec) {}, 12, 2},
		"a lower maximum":     {func(s *scaling.Spec) { s.Max = 5 }, 5, 2},
		"a longer idle time":  {func(s *scaling.Spec) { s.Policies[0] = scaling.Buffer{Spare: 2, IdleTime: time.Hour} }, 12, 12},
		"scale-in suspended":  {func(s *scaling.Spec) { s.Suspended.ScaleIn = true }, 12, 12},
		"scale-out suspended": {func(s *scaling.Spec) { s.Suspended.ScaleOut = true }, 2, 2},
		"a dry run":           {func(s *scaling.Spec) { s.DryRun = true }, 2, 2},
		"no policies":         {func(s *scaling.Spec) { s.Policies = nil }, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			withScaledPool(t, fleet.Sessions{}, scaledBy(scaling.Buffer{Spare: 2}), func(t *testing.T, p *scaledPool) {
				spec := scaledBy(scaling.Buffer{Spare: 2})
				c.change(&spec)
				p.put(spec)
				p.arrive(10)
				p.pass(time.Second)
				assert.Equal(t, c.peak, p.desired())
				p.pass(10 * time.Minute)
				assert.Equal(t, c.later, p.desired())
				assert.Equal(t, c.peak, p.world.Compute.Launched())
			})
		})
	}
}

func TestAPoolStopsFollowingWhenItsSpecIsDeleted(t *testing.T) {
	withScaledPool(t, fleet.Sessions{}, scaledBy(scaling.Buffer{Spare: 2}), func(t *testing.T, p *scaledPool) {
		require.NoError(t, p.scaler.Delete(t.Context(), "pool"))
		p.arrive(10)
		p.pass(5 * time.Minute)
		assert.Equal(t, 2, p.world.Compute.Launched())
	})
}

func TestTrackingBesideABufferStillScalesIn(t *testing.T) {
	withScaledPool(t, fleet.Sessions{}, scaledBy(scaling.Buffer{Spare: 1}, scaling.Tracking{Target: 75}), func(t *testing.T, p *scaledPool) {
		p.arrive(20)
		p.pass(6 * time.Second)
		assert.EqualValues(t, 20, p.started.Load())
		p.pass(10 * time.Minute)
		assert.Equal(t, 21, p.desired(), "tracking has not been low for 15 minutes")
		p.pass(30 * time.Minute)
		assert.Equal(t, 1, p.desired())
	})
}

// perArrival holds an instance for every session that ever asked.
type perArrival struct{}

func (perArrival) Info() scaling.PolicyInfo {
	return scaling.PolicyInfo{Kind: "per-arrival", Sessions: true, OnArrival: true}
}
func (perArrival) Validate() error                              { return nil }
func (p perArrival) Start([]byte) (scaling.Decider, error)      { return p, nil }
func (perArrival) Decide(o *scaling.Observation) scaling.Advice { return scaling.Want(int(o.Arrivals)) }
func (perArrival) Explain(o *scaling.Observation) string        { return fmt.Sprint(o.Arrivals, " came") }

func TestArrivalsWakeAPolicy(t *testing.T) {
	withScaledPool(t, fleet.Sessions{}, scaledBy(perArrival{}), func(t *testing.T, p *scaledPool) {
		p.arrive(1)
		p.pass(time.Millisecond)
		assert.Equal(t, 1, p.desired())
		p.arrive(2)
		p.pass(time.Second)
		assert.Equal(t, 3, p.desired())
	})
}

func TestWaitSteadyAfterAFirstPutWaitsForTheSpares(t *testing.T) {
	withScaledPool(t, fleet.Sessions{}, scaledBy(), func(t *testing.T, p *scaledPool) {
		p.put(scaledBy(scaling.Buffer{Spare: 3}))
		var ready atomic.Int64
		p.world.Go(t.Context(), func(ctx context.Context) {
			assert.NoError(t, p.scaler.WaitSteady(ctx, "pool"))
			capacity, _ := p.Capacity(ctx)
			ready.Store(int64(capacity.Ready))
		})
		p.pass(2 * time.Minute)
		assert.EqualValues(t, 3, ready.Load())
	})
}

func TestJobsStartAtOnceWhenAnOverrideEnds(t *testing.T) {
	withScaledPool(t, fleet.Sessions{}, scaledBy(scaling.Buffer{}), func(t *testing.T, p *scaledPool) {
		require.NoError(t, p.OverrideBounds(t.Context(), fleet.Override{ZeroMax: true}))
		p.pass(3 * time.Minute)
		require.NoError(t, p.ClearOverride(t.Context()))
		p.arrive(5)
		p.pass(6 * time.Second)
		assert.EqualValues(t, 5, p.started.Load())
		p.pass(2 * time.Minute)
		assert.Empty(t, p.world.Compute.Instances())
	})
}
