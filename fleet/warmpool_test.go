package fleet_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestAWarmPoolHasItsSize(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		desired, most int
		pool          fleet.WarmPool
		warm          int
	}{
		{6, 10, fleet.WarmPool{}, 4}, {6, 10, fleet.WarmPool{MaxPrepared: 8}, 2}, {1000, 1500, fleet.WarmPool{}, 500},
		{800, 1000, fleet.WarmPool{MaxPrepared: 900}, 100}, {3, 20, fleet.WarmPool{MaxPrepared: 10, Min: 10}, 10},
	} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.running(fleet.Spec{Desired: c.desired, Max: c.most, Zones: abc, WarmPool: &c.pool})
			assert.Equal(t, map[string]int{"running": c.desired, "stopped": c.warm}, h.count(byState))
			assert.True(t, h.status().Steady)
			h.running(fleet.Spec{Desired: c.desired, Max: c.most, Zones: abc})
			assert.Len(t, h.alive(), c.desired)
		})
	}
}

func TestWarmInstancesAreUsedFirstAndPassTheirHooksBothTimes(t *testing.T) {
	for _, running := range []bool{false, true} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			visits := map[string][]bool{}
			h.restart(withHook("f", func(_ context.Context, in fleet.Instance, _ fleet.Hook) error {
				visits[in.ID] = append(visits[in.ID], in.Warm)
				return nil
			}))
			g := h.running(fleet.Spec{Max: 5, WarmPool: &fleet.WarmPool{MaxPrepared: 2, Running: running}, Hooks: []fleet.Hook{{Name: "a", Func: "f"}}})
			h.advance(time.Hour)
			h.ok(g.SetDesired(h.ctx, 3))
			h.boot()
			assert.Equal(t, map[string][]bool{"i-000001": {true, false}, "i-000002": {true, false}, "i-000003": {false}}, visits)
			assert.Equal(t, []int{3, 0}, []int{h.status().Ready, h.status().Warm})
		})
	}
}

func TestAWarmInstanceThatCannotStartGivesWayToAColdOne(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Max: 5, Zones: abc[:2], WarmPool: &fleet.WarmPool{MaxPrepared: 1}})
		h.Inject(memory.NoCapacity().In("a"))
		h.ok(g.SetDesired(h.ctx, 1))
		h.boot()
		assert.Equal(t, map[string]int{"b": 1}, h.status().Zones)
		assert.Equal(t, 1, h.status().Ready)
	})
}

// shortStarter starts only the first instance of a request, and then runs out.
type shortStarter struct{ *memory.Compute }

func (c shortStarter) Start(ctx context.Context, ids []string) error {
	return errors.Join(c.Compute.Start(ctx, ids[:1]), backend.ErrNoCapacity)
}

func TestAWarmInstanceThatStartedInAFailedRequestIsStoppedAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Compute = shortStarter{h.Compute} })
		g := h.running(fleet.Spec{Max: 2, WarmPool: &fleet.WarmPool{}})
		h.ok(g.SetDesired(h.ctx, 2))
		h.settle()
		h.ok(g.SetDesired(h.ctx, 0))
		h.advance(10 * time.Minute)
		assert.Equal(t, map[string]int{"stopped": 2}, h.count(byState))
	})
}

func TestARefreshReachesTheWarmPoolWithinItsFloor(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Max: 10, WarmPool: &fleet.WarmPool{}})
		old := h.alive()
		h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Healthy: &fleet.HealthyRange{MinPercent: 90, MaxPercent: 120}}))
		for range 60 {
			h.advance(20 * time.Second)
			assert.GreaterOrEqual(t, h.count(byState)["stopped"], 9)
		}
		assert.LessOrEqual(t, h.Compute.Peak(), 12)
		assert.Empty(t, common(old, h.alive()))
		assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
	})
}

func TestAStopThatLandsLateCannotReachAnInstanceInUse(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.LandLate(memory.OpStop, 10*time.Minute).Once())
		g := h.running(fleet.Spec{Max: 1, WarmPool: &fleet.WarmPool{}})
		h.advance(3 * time.Minute)
		h.ok(g.SetDesired(h.ctx, 1))
		h.boot()
		assert.Equal(t, 1, h.watch(time.Hour))
	})
}

func TestASlowStopIsNotSentAgainAndCostsNoInstance(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Delay(memory.OpStop, 45*time.Second))
		h.put(fleet.Spec{Max: 1, WarmPool: &fleet.WarmPool{}})
		h.advance(time.Hour)
		assert.Equal(t, []int{1, 1}, []int{h.Compute.Launched(), len(h.Calls(memory.OpStop))})
		assert.True(t, h.status().Steady)
	})
}

func TestTimeInTheWarmPoolDoesNotCountTowardsTheLifetime(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.PollInterval = time.Hour })
		g := h.running(fleet.Spec{Max: 2, MaxLifetime: 24 * time.Hour, WarmPool: &fleet.WarmPool{}})
		h.advance(25 * time.Hour)
		h.ok(g.SetDesired(h.ctx, 2))
		h.advance(23 * time.Hour)
		assert.Equal(t, 2, h.Compute.Launched())
		h.advance(2 * time.Hour)
		assert.Equal(t, 4, h.Compute.Launched())
	})
}

func TestTheWarmPoolLeavesAZoneThatTheGroupHasLeft(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Max: 4, Zones: abc[:2], WarmPool: &fleet.WarmPool{}}
		h.running(spec)
		spec.Zones = abc[1:]
		h.running(spec)
		assert.Equal(t, map[string]int{"b": 2, "c": 2}, h.count(byZone))
	})
}

func TestASuddenScaleOutUsesWarmInstancesThatAreNotReadyYet(t *testing.T) {
	for name, c := range map[string]struct {
		after  time.Duration
		visits []bool // Instance.Warm at each call of the hook
	}{
		"being launched":   {5 * time.Second, []bool{false}},
		"booting":          {40 * time.Second, []bool{false}},
		"held by its hook": {100 * time.Second, []bool{true, false}},
		"stopping":         {170 * time.Second, []bool{true, false}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				visits := map[string][]bool{}
				h.restart(withHook("f", func(ctx context.Context, in fleet.Instance, _ fleet.Hook) error {
					visits[in.ID] = append(visits[in.ID], in.Warm)
					return h.Sleep(ctx, time.Minute)
				}))
				h.Inject(memory.Delay(memory.OpLaunch, 10*time.Second))
				h.Inject(memory.Delay(memory.OpStop, time.Minute))
				g := h.put(fleet.Spec{Max: 5, WarmPool: &fleet.WarmPool{MaxPrepared: 2}, Hooks: []fleet.Hook{{Name: "a", Func: "f"}}})
				h.advance(c.after)
				h.ok(g.SetDesired(h.ctx, 3))
				h.advance(3 * time.Minute)
				assert.Equal(t, map[string][]bool{"i-000001": c.visits, "i-000002": c.visits, "i-000003": {false}}, visits)
				assert.Equal(t, []int{3, 0}, []int{h.status().Ready, h.status().Warm})
				assert.Empty(t, h.Calls(memory.OpTerminate))
			})
		})
	}
}

func TestAWarmInstanceThatCannotBeStoppedDelaysNoScaleOut(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Fail(memory.OpStop, backend.ErrPermanent))
		h.ok(h.running(fleet.Spec{Max: 1, WarmPool: &fleet.WarmPool{}}).SetDesired(h.ctx, 1))
		h.boot()
		assert.Equal(t, 1, h.status().Ready)
	})
}

func TestAMoveIsNotRefilledFromTheWarmPoolOfTheZoneThatItLeaves(t *testing.T) {
	for _, maintenance := range []*fleet.HealthyRange{nil, {MinPercent: 50}} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			spec := fleet.Spec{Min: 4, Max: 8, Zones: abc[:1], WarmPool: &fleet.WarmPool{}, Maintenance: maintenance}
			h.running(spec)
			spec.Zones = abc[:2]
			h.put(spec)
			h.advance(30 * time.Minute)
			assert.Equal(t, map[string]int{"a": 2, "b": 2}, h.status().Zones)
			assert.Equal(t, 10, h.Compute.Launched(), "%v", maintenance)

			h.ok(h.group().SetDesired(h.ctx, 8))
			h.settle()
			assert.Equal(t, map[string]int{"a": 6, "b": 2}, h.status().Zones, "growth still uses the warm pool first")
		})
	}
}

// slowStopper's instances take a while to stop, and cannot be started meanwhile.
type slowStopper struct {
	*memory.Compute
	until time.Time
}

func (c slowStopper) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := c.Compute.List(ctx, filter)
	for i, in := range found {
		found[i].Stopping = in.State == backend.Stopped && time.Now().Before(c.until)
	}
	return found, err
}

func TestAWarmInstanceIsNotStartedUntilItHasStopped(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Compute = slowStopper{h.Compute, time.Now().Add(3 * time.Minute)} })
		h.ok(h.running(fleet.Spec{Max: 5, WarmPool: &fleet.WarmPool{}}).SetDesired(h.ctx, 5))
		h.boot()
		assert.Empty(t, h.Calls(memory.OpStart))
		h.advance(3 * time.Minute)
		assert.Equal(t, []int{1, 5, 5}, []int{len(h.Calls(memory.OpStart)), h.status().Ready, h.Compute.Launched()})
	})
}

func TestAWarmInstanceThatIsFoundRunningIsStoppedAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Max: 2, WarmPool: &fleet.WarmPool{}})
		h.ok(h.Compute.Start(h.ctx, h.alive()[:1]))
		h.advance(2 * time.Minute)
		assert.Equal(t, map[string]int{"stopped": 2}, h.count(byState))
		assert.Equal(t, []any{2, true}, []any{h.Compute.Launched(), h.status().Steady})
	})
}

func TestAGroupWhoseWarmPoolNeverFillsStillMakesUpForLateBoots(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.NeverBoot().In("a"))
		h.pool(fleet.Spec{Min: 6, Max: 6, Zones: abc, WarmPool: &fleet.WarmPool{Min: 1}}, fleet.Sessions{})
		h.advance(6 * time.Minute)
		assert.Equal(t, 6, h.status().Ready)
	})
}
