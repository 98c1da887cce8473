package fleet_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// onDemand puts the pool "g", which sizes itself by its demand.
func (h *host) onDemand(spec fleet.Spec, s fleet.Sessions, rule backend.DemandRule) *fleet.Pool {
	p := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: spec, Sessions: s}))
	rule.Max, rule.IdleTime = spec.Max, time.Minute
	h.ok(p.FollowDemand(h.ctx, rule))
	return p
}

// runJobs has n clients run jobs one after another, and counts those that start.
func (h *host) runJobs(p *fleet.Pool, n int, length time.Duration) *atomic.Int64 {
	started := new(atomic.Int64)
	for i := range n {
		h.Go(h.ctx, func(ctx context.Context) {
			for j := 0; ; j++ {
				s, err := p.AcquireWith(ctx, fmt.Sprint(i, "-", j), fleet.AcquireOptions{Wait: true})
				if err != nil {
					return
				}
				started.Add(1)
				if h.Sleep(ctx, length+time.Duration(i)*length/13) != nil || p.Release(ctx, s) != nil {
					return
				}
			}
		})
	}
	return started
}

func TestAPoolThatABudgetOrQuotaHoldsBackStillReplaces(t *testing.T) {
	for _, what := range []string{"refresh", "refresh-single-use", "lifetime", "refresh-quota"} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
				h.ok(h.manager.PutBudget(h.ctx, fleet.Budget{Name: "b", Limit: 4}))
				spec, s := fleet.Spec{Name: "g", Max: 20, Budget: fleet.BudgetShare{Name: "b"}, Zones: []string{"a", "b"}}, fleet.Sessions{}
				switch what {
				case "lifetime":
					spec.MaxLifetime = 10 * time.Minute
				case "refresh-single-use":
					s.ReplaceAfter = 1
				case "refresh-quota":
					spec.Budget = fleet.BudgetShare{}
					h.Compute.SetQuota(4)
				}
				p := h.onDemand(spec, s, backend.DemandRule{})
				h.runJobs(p, 8, 2*time.Minute)
				h.advance(time.Minute)
				old := h.alive()
				if what != "lifetime" {
					h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
				}
				h.advance(60 * time.Minute)
				assert.Empty(t, common(old, h.alive()))
				if what != "lifetime" {
					assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
				}
			})
		})
	}
}

func TestAJobDoesNotWaitBehindAnInstanceWithANotice(t *testing.T) {
	simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
		p := h.onDemand(fleet.Spec{Name: "g", Max: 80}, fleet.Sessions{SessionsPerInstance: 8}, backend.DemandRule{Spare: 2})
		h.advance(time.Minute)
		h.Compute.Reclaim(2*time.Minute, h.alive()...)
		h.advance(16 * time.Second)
		assert.False(t, h.status().Steady)
		jobs, waited := h.runJobs(p, 3, time.Hour), 0
		for ; jobs.Load() < 3 && waited < 300; waited++ {
			h.advance(time.Second)
		}
		assert.Less(t, waited, 10, "seconds")
	})
}

func TestScaleInKeepsTheHealthyWhileChecksAreInDoubt(t *testing.T) {
	simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 10, Max: 10})
		bad, healthy := h.alive()[:6], h.alive()[6:]
		h.Compute.Impair(bad...)
		h.advance(5 * time.Minute)
		h.ok(g.SetDesired(h.ctx, 6))
		h.advance(30 * time.Minute)
		assert.Len(t, h.alive(), 6)
		assert.Len(t, common(healthy, h.alive()), 4)
	})
}

func TestWarmInstancesThatCannotBeStoppedAreUsedAsTheyAre(t *testing.T) {
	simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
		h.Inject(memory.Fail(memory.OpStop, fmt.Errorf("denied: %w", backend.ErrPermanent)))
		p := h.onDemand(fleet.Spec{Name: "g", Max: 4, WarmPool: &fleet.WarmPool{}}, fleet.Sessions{}, backend.DemandRule{})
		h.advance(time.Minute)
		jobs, waited := h.runJobs(p, 1, time.Hour), 0
		for ; jobs.Load() < 1 && waited < 1800; waited += 10 {
			h.advance(10 * time.Second)
		}
		assert.Less(t, waited, 30)
	})
}

func TestBusySingleUseInstancesGetNoReplacement(t *testing.T) {
	for _, what := range []string{"refresh", "lifetime", "drain"} {
		t.Run(what, func(t *testing.T) {
			simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
				spec := fleet.Spec{Name: "g", Max: 50, Zones: []string{"a", "b"}}
				if what == "lifetime" {
					spec.MaxLifetime = 10 * time.Minute
				}
				p := h.onDemand(spec, fleet.Sessions{ReplaceAfter: 1}, backend.DemandRule{})
				h.runJobs(p, 10, 2*time.Hour)
				h.advance(time.Minute)
				switch what {
				case "refresh":
					h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
				case "drain":
					h.ok(p.DrainZone(h.ctx, "a", "x"))
				}
				h.advance(45 * time.Minute)
				assert.Equal(t, 10, h.Compute.Launched(), "alive %d", len(h.alive()))
			})
		})
	}
}

func TestLongSessionsOnReusableInstancesHaveAtMostOneBatchOfIdleReplacements(t *testing.T) {
	simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
		p := h.onDemand(fleet.Spec{Name: "g", Max: 50}, fleet.Sessions{}, backend.DemandRule{})
		h.runJobs(p, 10, 30*time.Minute)
		h.advance(time.Minute)
		h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
		h.advance(20 * time.Minute)
		assert.Equal(t, 11, h.Compute.Launched())
	})
}

func TestATerminateHookCanRefuseForAnInstanceInItsLaunchHooks(t *testing.T) {
	simulate(t, memory.Config{BootTime: 5 * time.Second}, func(t *testing.T, h *host) {
		h.restart(withHook("busy", func(context.Context, fleet.Instance, fleet.Hook) error { return fleet.ErrBusy }))
		p := h.pool(fleet.Spec{Desired: 1, Max: 1, Hooks: []fleet.Hook{{Name: "up"}, {Name: "down", On: fleet.OnTerminate, Func: "busy", Timeout: 5 * time.Minute}}}, fleet.Sessions{})
		h.ok(p.SetDesired(h.ctx, 0))
		h.advance(7 * time.Minute)
		assert.Equal(t, []string{"up"}, h.instances()[0].Hooks)
		h.ok(p.CompleteHook(h.ctx, h.alive()[0], "up", fleet.Continue))
		assert.Equal(t, []any{fleet.InService, 0}, []any{h.instances()[0].State, h.status().Pool.Available})
	})
}
