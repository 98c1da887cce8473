package fleet_test

import (
	"context"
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

// onDemandBudget puts a pool on the budget "cpus" that follows its demand.
func (h *host) onDemandBudget(spec fleet.Spec, sessions fleet.Sessions, spare int) *fleet.Pool {
	h.t.Helper()
	spec.Max, spec.Budget.Name = 20, "cpus"
	p := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: spec, Sessions: sessions}))
	h.ok(p.FollowDemand(h.ctx, backend.DemandRule{Max: spec.Max, Spare: spare, IdleTime: time.Minute}))
	return p
}

func TestInstancesKeepTheirCostWhenTheSpecNoLongerLaunchesThem(t *testing.T) {
	for name, spec := range map[string]func(string, int) fleet.Spec{
		"type": func(kind string, cost int) fleet.Spec {
			return fleet.Spec{Name: "g", Types: []fleet.InstanceType{{Name: kind}}, Budget: fleet.BudgetShare{TypeCosts: map[string]int{kind: cost}}}
		},
		"template": func(kind string, cost int) fleet.Spec {
			return fleet.Spec{Name: "g", Template: backend.Template{ID: kind}, Budget: fleet.BudgetShare{Cost: cost}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, quickBoots, func(t *testing.T, h *host) {
				h.putBudget(20)
				h.keepBusy(h.ctx, h.onDemandBudget(spec("large", 8), fleet.Sessions{}, 0), 12, time.Hour)
				for _, kind := range []string{"small", "smaller"} {
					h.advance(time.Minute)
					h.onDemandBudget(spec(kind, 2), fleet.Sessions{}, 0)
				}
				h.advance(time.Minute)
				assert.Len(t, h.alive(), 2+2)
				assert.Equal(t, 20, must(h.manager.Budget(h.ctx, "cpus")).Used)
			})
		})
	}
}

func TestACheapTypeFillsABudget(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(16)
		spec := fleet.Spec{Name: "g", Types: []fleet.InstanceType{{Name: "s"}, {Name: "l"}}, Budget: fleet.BudgetShare{TypeCosts: map[string]int{"s": 2, "l": 8}}}
		h.keepBusy(h.ctx, h.onDemandBudget(spec, fleet.Sessions{}, 0), 12, time.Hour)
		h.advance(time.Minute)
		assert.Equal(t, map[string]int{"s": 8}, h.count(byType))
	})
}

func TestATurnWaitsForLongJobsToEnd(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(8)
		once := fleet.Sessions{ReplaceAfter: 1}
		small := h.keepBusy(h.ctx, h.onDemandBudget(fleet.Spec{Name: "small"}, once, 0), 10, 5*time.Minute)
		h.advance(time.Minute)
		large := h.keepBusy(h.ctx, h.onDemandBudget(fleet.Spec{Name: "large", Budget: fleet.BudgetShare{Cost: 8}}, once, 0), 2, 5*time.Minute)
		h.advance(32 * time.Minute)
		assert.GreaterOrEqual(t, large.Load(), int64(2))
		assert.GreaterOrEqual(t, small.Load(), int64(16))
	})
}

func TestTurnsServeClientsThatOnlyRetry(t *testing.T) {
	simulate(t, memory.Config{BootTime: 150 * time.Second}, func(t *testing.T, h *host) {
		h.putBudget(1)
		var served atomic.Int64
		for _, name := range []string{"a", "b"} {
			p := h.onDemandBudget(fleet.Spec{Name: name}, fleet.Sessions{}, 0)
			h.Go(h.ctx, func(ctx context.Context) {
				for h.Sleep(ctx, 23*time.Second) == nil {
					if session, err := p.Acquire(ctx, "job"); err == nil && p.Release(ctx, session) == nil {
						served.Add(1)
						return
					}
				}
			})
		}
		h.advance(10 * time.Minute)
		assert.EqualValues(t, 2, served.Load())
		assert.Equal(t, 2, h.Compute.Launched())
	})
}

func TestAWaiterTakesSparesWhileItsPoolsInstancesCannotServeIt(t *testing.T) {
	for _, cordoned := range []bool{true, false} {
		simulate(t, quickBoots, func(t *testing.T, h *host) {
			h.putBudget(4)
			p := h.onDemandBudget(fleet.Spec{Name: "g", Min: 2, MaxLifetime: 5 * time.Minute}, fleet.Sessions{}, 0)
			h.boot()
			ids := h.alive()
			h.onDemandBudget(fleet.Spec{Name: "idle"}, fleet.Sessions{}, 2)
			h.boot()
			if cordoned {
				h.ok(p.Cordon(h.ctx, ids...))
			} else {
				h.keepBusy(h.ctx, p, 2, 24*time.Hour)
				h.advance(10 * time.Minute) // They are retiring now.
			}
			h.Go(h.ctx, func(ctx context.Context) { _, _ = p.AcquireWith(ctx, "new", fleet.AcquireOptions{Wait: true}) })
			h.advance(10 * time.Second)
			_, err := p.Session(h.ctx, "new")
			require.NoError(t, err, "cordoned: %t", cordoned)
		})
	}
}

func TestAPoolWhoseOnlyInstanceIsSetAsideIsNotStarved(t *testing.T) {
	for _, cordon := range []bool{true, false} {
		simulate(t, memory.Config{BootTime: 3 * time.Minute}, func(t *testing.T, h *host) {
			h.putBudget(6)
			p := h.onDemandBudget(fleet.Spec{Name: "g", Min: 1, Budget: fleet.BudgetShare{Cost: 2}}, fleet.Sessions{}, 0)
			h.advance(4 * time.Minute)
			first := must(p.Acquire(h.ctx, "first"))
			others := h.keepBusy(h.ctx, h.onDemandBudget(fleet.Spec{Name: "other"}, fleet.Sessions{}, 0), 8, time.Minute)
			h.advance(4 * time.Minute)
			if cordon {
				h.ok(p.Cordon(h.ctx, first.Instance))
			} else {
				h.ok(p.EnterStandby(h.ctx, "a look", first.Instance))
			}
			done, before := h.keepBusy(h.ctx, p, 2, time.Minute), others.Load()
			h.settle()
			h.ok(p.Release(h.ctx, first))
			h.advance(15 * time.Minute)
			assert.Greater(t, done.Load(), int64(5), "cordon: %t", cordon)
			assert.Greater(t, others.Load()-before, int64(20))
		})
	}
}

func TestPoolsTakeTurnsOnceTheLimitFallsBelowAnInstanceEach(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(2)
		var done []*atomic.Int64
		for _, name := range []string{"first", "second"} {
			done = append(done, h.keepBusy(h.ctx, h.onDemandBudget(fleet.Spec{Name: name}, fleet.Sessions{}, 0), 3, time.Minute))
			h.advance(5 * time.Minute)
		}
		h.putBudget(1)
		before := []int64{done[0].Load(), done[1].Load()}
		h.advance(20 * time.Minute)
		assert.Greater(t, min(done[0].Load()-before[0], done[1].Load()-before[1]), int64(5))
	})
}

func TestADrainGoesOnInAPoolThatIsHeldBack(t *testing.T) {
	for name, limits := range map[string]struct{ budget, quota int }{"budget": {4, 0}, "quota": {100, 4}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, quickBoots, func(t *testing.T, h *host) {
				h.putBudget(limits.budget)
				h.Compute.SetQuota(limits.quota)
				p := h.onDemandBudget(fleet.Spec{Name: "g", Zones: abc[:2]}, fleet.Sessions{}, 0)
				h.keepBusy(h.ctx, p, 8, time.Minute)
				h.boot()
				zone := h.instances()[0].Zone
				h.ok(p.DrainZone(h.ctx, zone, ""))
				h.advance(10 * time.Minute)
				assert.Zero(t, h.count(byZone)[zone])
				assert.Len(t, h.alive(), 4)
				assert.Empty(t, eventsOf[fleetkit.SessionEnded](h))
			})
		})
	}
}

func TestADrainLaunchesNothingForInstancesOnTheirLastSession(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(100)
		p := h.onDemandBudget(fleet.Spec{Name: "g", Zones: abc[:2]}, fleet.Sessions{ReplaceAfter: 1}, 0)
		h.keepBusy(h.ctx, p, 10, time.Hour)
		h.boot()
		h.ok(p.DrainZone(h.ctx, "a", ""))
		h.boot()
		assert.Equal(t, 10, h.Compute.Launched())
	})
}
