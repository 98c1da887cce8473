package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestPoolsKeepASharedQuotaInUse(t *testing.T) {
	for name, world := range map[string]memory.Config{
		"a quota":             {BootTime: 10 * time.Second, Quota: 8},
		"a type's capacity":   {BootTime: 10 * time.Second, Types: []memory.Type{{Name: "t", Capacity: 8}}},
		"with stale listings": {BootTime: 5 * time.Second, Staleness: 5 * time.Second, Quota: 8},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, world, func(t *testing.T, h *host) {
				pool := func(name string) *fleet.Pool {
					spec := fleet.Spec{Name: name, Min: 9, Max: 9, Types: []fleet.InstanceType{{Name: "t"}}}
					return must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: spec, Sessions: fleet.Sessions{ReplaceAfter: 1}}))
				}
				a, b := h.keepBusy(h.ctx, pool("a"), 10, 50*time.Second), h.keepBusy(h.ctx, pool("b"), 10, 50*time.Second)
				h.advance(10*time.Minute + 10*time.Second)
				assert.EqualValues(t, 80, a.Load()+b.Load())
			})
		})
	}
}

func TestAnotherGroupsTerminationsFreeTheQuotaAtOnce(t *testing.T) {
	simulate(t, memory.Config{Quota: 4}, func(t *testing.T, h *host) {
		other := must(h.manager.Put(h.ctx, fleet.Spec{Name: "other", Desired: 4, Max: 4}))
		h.boot()
		h.put(fleet.Spec{Min: 3, Max: 3, Zones: abc})
		h.advance(10 * time.Minute)
		assert.Contains(t, h.status().Obstacle, "quota")
		h.ok(other.SetDesired(h.ctx, 1))
		h.settle()
		assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 1}, h.status().Zones)
	})
}

func TestTerminationsThatDoNotHelpCauseFewAttempts(t *testing.T) {
	simulate(t, memory.Config{BootTime: time.Second}, func(t *testing.T, h *host) {
		h.Inject(memory.NoCapacity().In("a"))
		busy := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{
			Spec: fleet.Spec{Name: "busy", Min: 2, Max: 2, Zones: []string{"b"}}, Sessions: fleet.Sessions{ReplaceAfter: 1},
		}))
		done := h.keepBusy(h.ctx, busy, 2, 4*time.Second)
		h.put(fleet.Spec{Min: 1, Max: 1, Zones: abc[:1]})
		h.advance(10 * time.Minute)
		attempts := 0
		for _, call := range h.Calls(memory.OpLaunch) {
			if call.Zone == "a" {
				attempts++
			}
		}
		assert.Greater(t, done.Load(), int64(200))
		assert.Less(t, attempts, 25)
	})
}
