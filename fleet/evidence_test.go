package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// pollSlowly makes hours of simulated time cheap. The provider still announces changes.
func pollSlowly(c *fleet.Config) { c.PollInterval = 5 * time.Minute }

// keepBusy has some workers each run one job after another, and counts the jobs.
func (h *host) keepBusy(ctx context.Context, p *fleet.Pool, workers int, length time.Duration) *atomic.Int64 {
	done := new(atomic.Int64)
	for i := range workers {
		h.Go(ctx, func(ctx context.Context) {
			for n := 0; ctx.Err() == nil; n++ {
				session, err := p.AcquireWith(ctx, fmt.Sprint(i, "-", n), fleet.AcquireOptions{Wait: true})
				if err != nil {
					return
				}
				if h.Sleep(ctx, length) == nil {
					done.Add(1)
				}
				_ = p.Release(context.WithoutCancel(ctx), session)
			}
		})
	}
	return done
}

func TestAZoneThatNeverBootsSlowsNoOther(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(pollSlowly)
		lift := h.Inject(memory.NeverBoot().In("a"))
		g := h.put(fleet.Spec{Min: 9, Max: 50, Zones: abc})
		h.advance(7 * time.Minute)
		assert.Equal(t, 9, h.status().Ready, "late instances are made up for long before their BootTimeout")

		h.advance(30 * time.Minute)
		h.ok(g.SetDesired(h.ctx, 30))
		h.boot()
		status := h.status()
		assert.Equal(t, 30, status.Ready)
		assert.False(t, status.Probing)
		require.Len(t, status.Backoffs, 1)
		assert.True(t, status.Backoffs[0].Failing)
		require.Len(t, status.Problems, 1)
		assert.Equal(t, "add instances in a", status.Problems[0].Source)

		lift()
		assert.Equal(t, 30, h.watch(time.Hour))
		assert.Equal(t, map[string]int{"a": 10, "b": 10, "c": 10}, h.count(byZone))
		assert.Empty(t, h.status().Problems)
	})
}

func TestAZoneThatIsOnlySlowIsLearned(t *testing.T) {
	boot := func(in backend.Instance) time.Duration {
		return map[string]time.Duration{"a": 8 * time.Minute, "b": 30 * time.Second}[in.Zone]
	}
	simulate(t, memory.Config{BootTimeFunc: boot}, func(t *testing.T, h *host) {
		h.restart(pollSlowly)
		h.put(fleet.Spec{Min: 6, Max: 6, Zones: abc[:2]})
		h.advance(90 * time.Minute)
		assert.Equal(t, map[string]int{"a": 3, "b": 3}, h.count(byZone))
		assert.True(t, h.status().Steady)
		assert.Empty(t, h.status().Backoffs)
	})
}

func TestInstancesThatNeverBootAreTriedOneAtATime(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(pollSlowly)
		lift := h.Inject(memory.NeverBoot())
		h.put(fleet.Spec{Min: 8, Max: 8, BootTimeout: 2 * time.Minute})
		h.advance(5 * time.Minute)
		assert.True(t, h.status().Probing)
		h.ClearRecord()
		h.advance(time.Hour)
		assert.Equal(t, 1, h.Compute.Peak())
		assert.InDelta(t, 12, len(h.Calls(memory.OpLaunch)), 2)

		lift()
		h.advance(8 * time.Minute)
		assert.Equal(t, 8, h.status().Ready)
		assert.False(t, h.status().Probing)
	})
}

func TestABadImageIsNotLaunchedInFullOnEveryType(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(pollSlowly, withHook("check", func(context.Context, fleet.Instance, fleet.Hook) error { return errors.New("bad image") }))
		spec := fleet.Spec{Min: 10, Max: 10, Hooks: []fleet.Hook{{Name: "check", Func: "check"}}}
		for i := range 20 {
			spec.Types = append(spec.Types, fleet.InstanceType{Name: fmt.Sprint("t", i)})
		}
		h.put(spec)
		h.advance(time.Hour)
		assert.Less(t, h.Compute.Launched(), 2*10+30)
	})
}

func TestDyingYoungIsAFailure(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(pollSlowly)
		lift := h.Inject(memory.PowerOffAfter(20 * time.Second))
		h.put(fleet.Spec{Min: 4, Max: 4})
		h.advance(time.Hour)
		assert.Less(t, h.Compute.Launched(), 25)
		assert.Contains(t, h.status().Obstacle, "within 1m0s of entering service")

		lift()
		h.advance(9 * time.Minute)
		assert.Equal(t, 4, h.status().Ready)
	})
}

func TestOneEventThatKillsEveryNewInstanceDelaysNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 10, Max: 10})
		h.Compute.Kill(h.alive()...)
		h.boot()
		assert.Equal(t, 10, h.status().Ready)
	})
}

func TestASpotTypeThatKeepsBeingReclaimedGivesWay(t *testing.T) {
	types := []fleet.InstanceType{{Name: "flaky"}, {Name: "steady"}}
	spot := fleet.Markets{SpotPercent: 100, SpotStrategy: backend.CapacityOptimizedPrioritized}
	fallback := fleet.Markets{SpotPercent: 100, SpotFallback: true}
	for name, c := range map[string]struct {
		spec  fleet.Spec
		gives bool
	}{
		"to another type": {fleet.Spec{Types: types, Markets: spot}, true},
		"to on-demand":    {fleet.Spec{Types: types[:1], Markets: fallback}, true},
		"not to nothing":  {fleet.Spec{Types: types[:1], Markets: spot}, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				h.restart(pollSlowly)
				h.Inject(memory.ReclaimAfter(4*time.Minute, 2*time.Minute).On("flaky").Market(backend.Spot))
				c.spec.Min, c.spec.Max = 10, 10
				h.put(c.spec)
				h.advance(time.Hour)
				assert.GreaterOrEqual(t, len(h.alive()), 10)
				if c.gives {
					assert.Less(t, h.Compute.Launched(), 45)
				}
			})
		})
	}
}

func TestASingleUseInstanceThatEndsWithItsSessionHasNotFailed(t *testing.T) {
	simulate(t, memory.Config{BootTime: 10 * time.Second}, func(t *testing.T, h *host) {
		h.Inject(memory.PowerOffAfter(20 * time.Second))
		p := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Min: 4, Max: 4}, Sessions: fleet.Sessions{ReplaceAfter: 1}}))
		h.keepBusy(h.ctx, p, 8, 25*time.Second)
		h.advance(5 * time.Minute)
		assert.Empty(t, h.status().Backoffs)
		assert.Greater(t, h.Compute.Launched(), 32)
	})
}

func TestAWaitingSessionSpeedsUpAttemptsAndRefusalsSayWhen(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(pollSlowly)
		lift := h.Inject(memory.NeverBoot())
		p := h.pool(fleet.Spec{Min: 3, Max: 3}, fleet.Sessions{})
		h.advance(40 * time.Minute)
		_, err := p.Acquire(h.ctx, "job")
		require.ErrorContains(t, err, "still booting")
		require.ErrorContains(t, err, "the next attempt is at "+h.status().NextAttempt.Format(time.RFC3339))

		h.keepBusy(h.ctx, p, 3, time.Hour)
		h.advance(10 * time.Minute)
		lift()
		h.advance(5 * time.Minute)
		assert.Equal(t, 3, h.status().Pool.InUse, "trials that are stuck hold nothing up")
		assert.Equal(t, 3, h.Compute.Peak())
	})
}

func TestAHostCanAskForALaunchNow(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		lift := h.Inject(memory.NoCapacity())
		g := h.put(fleet.Spec{Min: 5, Max: 5})
		h.advance(10 * time.Minute)
		lift()
		h.ok(g.RetryLaunches(fleetkit.WithActor(h.ctx, "ana")))
		assert.Equal(t, "ana", h.activities()[0].Actor)
		h.settle()
		assert.Len(t, h.alive(), 5)
		assert.Empty(t, h.status().Obstacle)
	})
}

func TestSingleUseInstancesThatDieUnderTheirJobsInOneZoneHaveFailed(t *testing.T) {
	simulate(t, memory.Config{BootTime: 10 * time.Second}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Name: "g", Min: 8, Max: 8, Zones: abc[:2]}
		h.keepBusy(h.ctx, must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: spec, Sessions: fleet.Sessions{ReplaceAfter: 1}})), 20, time.Minute)
		h.advance(5 * time.Minute)
		h.Inject(memory.PowerOffAfter(20 * time.Second).In("a"))
		h.advance(15 * time.Minute)
		assert.Less(t, len(eventsOf[fleetkit.SessionEnded](h)), 15)
	})
}

func TestASpotTypeOfLastResortIsNotAskedForAgainAtOnceWhenItIsRefused(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.ReclaimAfter(time.Minute, 2*time.Minute))
		h.put(fleet.Spec{Min: 8, Max: 8, Markets: fleet.Markets{SpotPercent: 100}})
		h.advance(30 * time.Minute)
		require.True(t, h.status().Backoffs[0].Failing)
		h.ClearRecord()
		h.Inject(memory.NoCapacity().Times(1000))
		h.advance(10 * time.Minute)
		assert.Less(t, len(h.Calls(memory.OpLaunch)), 30)
	})
}
