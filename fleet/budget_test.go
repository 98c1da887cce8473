package fleet_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

var quickBoots = memory.Config{BootTime: 5 * time.Second}

func (h *host) putBudget(limit int) {
	h.t.Helper()
	h.ok(h.manager.PutBudget(h.ctx, fleet.Budget{Name: "cpus", Limit: limit}))
}

// budgeted puts a pool of a fixed size on the budget "cpus".
func (h *host) budgeted(name string, size int, share fleet.BudgetShare, sessions fleet.Sessions) *fleet.Pool {
	h.t.Helper()
	share.Name = "cpus"
	return must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: name, Min: size, Max: size, Budget: share}, Sessions: sessions}))
}

func (h *host) byGroup() map[string]int {
	counts := map[string]int{}
	for _, in := range h.Compute.Instances() {
		counts[in.Tags[fleet.TagGroup]]++
	}
	return counts
}

func TestBusyPoolsGetABudgetByTheirShares(t *testing.T) {
	for name, sessions := range map[string]fleet.Sessions{"single-use": {ReplaceAfter: 1}, "reusable": {}, "shared": {SessionsPerInstance: 2}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, quickBoots, func(t *testing.T, h *host) {
				h.putBudget(12)
				h.keepBusy(h.ctx, h.budgeted("small", 24, fleet.BudgetShare{}, sessions), 30, 40*time.Second)
				h.advance(time.Minute)
				assert.Equal(t, map[string]int{"small": 12}, h.byGroup())

				h.keepBusy(h.ctx, h.budgeted("large", 24, fleet.BudgetShare{Cost: 2, Share: 2}, sessions), 30, 40*time.Second)
				for range 30 {
					h.advance(4 * time.Second)
					assert.LessOrEqual(t, h.byGroup()["small"]+2*h.byGroup()["large"], 12)
				}
				assert.Equal(t, map[string]int{"small": 4, "large": 4}, h.byGroup())
				assert.Empty(t, eventsOf[fleetkit.SessionEnded](h))
				status := must(h.manager.Budget(h.ctx, "cpus"))
				assert.Equal(t, 12, status.Used)
				assert.Equal(t, 8, status.Groups[0].Entitled)
			})
		})
	}
}

func TestAWaitingSessionTakesIdleSparesButNoBusyOrProtectedInstance(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(4)
		first := h.budgeted("first", 4, fleet.BudgetShare{Share: 100}, fleet.Sessions{})
		h.boot()
		kept := []string{must(first.Acquire(h.ctx, "user")).Instance, h.alive()[3]}
		h.ok(first.Protect(h.ctx, kept[1]))
		second := h.budgeted("g", 4, fleet.BudgetShare{}, fleet.Sessions{})
		h.boot()
		assert.Equal(t, map[string]int{"first": 4}, h.byGroup(), "spares go by share")

		h.keepBusy(h.ctx, second, 4, time.Hour)
		h.settle()
		assert.Equal(t, map[string]int{"first": 2, "g": 2}, h.byGroup())
		assert.Equal(t, kept, common(kept, h.alive()))
		assert.Contains(t, must(first.Activities(h.ctx, "")).Items[0].Reason, `budget "cpus"`)
		_, err := second.Acquire(h.ctx, "more")
		require.ErrorContains(t, err, `budget "cpus" is used up`)
	})
}

func TestPoolsTakeTurnsAtABudgetTooSmallForAll(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(4)
		small := h.keepBusy(h.ctx, h.budgeted("small", 4, fleet.BudgetShare{}, fleet.Sessions{}), 5, 30*time.Second)
		h.advance(time.Minute)
		huge := h.keepBusy(h.ctx, h.budgeted("huge", 4, fleet.BudgetShare{Cost: 4}, fleet.Sessions{}), 2, 30*time.Second)
		before := small.Load()
		h.advance(10 * time.Minute)
		assert.Greater(t, huge.Load(), int64(4))
		assert.Greater(t, small.Load()-before, int64(16))
	})
}

func TestAGroupThatCannotLaunchLeavesItsShareToOthers(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(8)
		h.Inject(memory.NoCapacity().In("a"))
		h.put(fleet.Spec{Min: 8, Max: 8, Zones: abc[:1], Budget: fleet.BudgetShare{Name: "cpus"}})
		h.settle()
		h.budgeted("other", 8, fleet.BudgetShare{}, fleet.Sessions{})
		for range 20 {
			h.advance(15 * time.Second)
			assert.GreaterOrEqual(t, len(h.alive()), 7)
		}
		attempts := slices.DeleteFunc(h.Calls(memory.OpLaunch), func(c memory.Call) bool { return c.Zone != "a" })
		assert.LessOrEqual(t, h.Compute.Launched(), 8+len(attempts), "each attempt costs others one idle instance at most")
	})
}

func TestALaunchReservesForItsDearestType(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(10)
		h.Inject(memory.NoCapacity().On("cheap"))
		h.running(fleet.Spec{
			Min: 10, Max: 10, Types: []fleet.InstanceType{{Name: "cheap"}, {Name: "dear"}},
			Budget: fleet.BudgetShare{Name: "cpus", TypeCosts: map[string]int{"dear": 4}},
		})
		assert.Equal(t, map[string]int{"dear": 2}, h.count(byType))
	})
}

func TestACrashAtAnyMomentNeitherExceedsNorLeaksABudget(t *testing.T) {
	for _, fault := range []memory.Fault{memory.Hang(memory.OpLaunch), memory.LoseReply(memory.OpLaunch), memory.Hang(memory.OpTerminate)} {
		simulate(t, quickBoots, func(t *testing.T, h *host) {
			h.putBudget(6)
			h.Inject(fault.For(time.Minute))
			h.budgeted("a", 6, fleet.BudgetShare{}, fleet.Sessions{})
			h.advance(10 * time.Second)
			h.restart()
			h.budgeted("b", 6, fleet.BudgetShare{}, fleet.Sessions{})
			h.advance(10 * time.Second)
			h.restart()
			h.advance(3 * time.Minute)
			assert.Equal(t, map[string]int{"a": 3, "b": 3}, h.byGroup())
			assert.Equal(t, 6, h.Compute.Peak())
		})
	}
}

func TestARefreshGoesOnWithinAFullBudget(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(3)
		g := h.running(fleet.Spec{Min: 3, Max: 3, Budget: fleet.BudgetShare{Name: "cpus"}})
		h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Healthy: &fleet.HealthyRange{MinPercent: 100, MaxPercent: 150}}))
		h.boot()
		assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
		assert.Equal(t, 3, h.Compute.Peak())
	})
}

func TestSynchronousLaunchesTakeOnlyFreeUnitsAndNeedNoRun(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(6)
		g := h.put(fleet.Spec{Max: 10, Budget: fleet.BudgetShare{Name: "cpus", Cost: 2}})
		for range 2 {
			assert.Len(t, must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2, Token: "a"})).Instances, 2)
		}
		_, err := g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2})
		require.ErrorIs(t, err, fleetkit.ErrLimit)

		h.Inject(memory.NoCapacity().Once())
		assert.Empty(t, must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})).Instances)
		h.advance(10 * time.Second)
		assert.Equal(t, 4, must(h.manager.Budget(h.ctx, "cpus")).Used)
	})
}

func TestGroupsJoinAndLeaveABudget(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		share := fleet.BudgetShare{Name: "cpus"}
		_, err := h.manager.Put(h.ctx, fleet.Spec{Name: "g", Max: 1, Budget: share})
		require.ErrorContains(t, err, "Budget.Name")
		h.putBudget(4)
		_, err = h.manager.Put(h.ctx, fleet.Spec{Name: "g", Max: 1, Budget: fleet.BudgetShare{Name: "cpus", Cost: 5}})
		require.ErrorIs(t, err, fleetkit.ErrInvalid)

		h.running(fleet.Spec{Min: 5, Max: 5})
		h.running(fleet.Spec{Min: 5, Max: 5, Budget: share})
		h.budgeted("pool", 4, share, fleet.Sessions{})
		h.boot()
		assert.Equal(t, map[string]int{"g": 5}, h.byGroup(), "a plain group's instances count, and are not taken")
		assert.Equal(t, []string{"g", "pool"}, must(h.manager.List(h.ctx)))
		assert.Equal(t, []string{"cpus"}, must(h.manager.Budgets(h.ctx)))

		h.running(fleet.Spec{Min: 5, Max: 5})
		assert.Equal(t, map[string]int{"g": 5, "pool": 4}, h.byGroup())
		require.ErrorIs(t, h.manager.DeleteBudget(h.ctx, "cpus"), fleetkit.ErrConflict)
		h.ok(h.manager.Delete(h.ctx, "pool", fleet.DeleteOptions{}))
		h.settle()
		h.ok(h.manager.DeleteBudget(h.ctx, "cpus"))
		_, err = h.manager.Budget(h.ctx, "cpus")
		require.ErrorIs(t, err, fleetkit.ErrNotFound)
	})
}

func TestABudgetAddsOneCommitToALaunchAndNoneWhileIdle(t *testing.T) {
	commits := func(share fleet.BudgetShare) (launch, idle int64) {
		simulate(t, memory.Config{}, func(_ *testing.T, h *host) {
			count := func() (n int64) {
				for _, revision := range must(h.Store.Partitions(context.Background(), "fleet/")) {
					n += revision.Seq
				}
				return n
			}
			h.putBudget(10)
			g := h.running(fleet.Spec{Min: 1, Max: 5, Budget: share})
			start := count()
			h.ok(g.SetDesired(h.ctx, 2))
			h.boot()
			launch = count() - start
			h.advance(5 * time.Minute)
			idle = count() - start - launch
		})
		return launch, idle
	}
	without, _ := commits(fleet.BudgetShare{})
	with, idle := commits(fleet.BudgetShare{Name: "cpus"})
	assert.Equal(t, without+1, with)
	assert.Zero(t, idle)
}
