package fleet_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// probed puts a pool whose probe fails for the instances in dead.
func (h *host) probed(size int, dead *sync.Map) *fleet.Pool {
	h.restart(func(c *fleet.Config) {
		c.Probes = map[string]fleet.ProbeFunc{"ping": func(ctx context.Context, in fleet.Instance) error {
			if _, ok := dead.Load(in.ID); ok {
				return h.Sleep(ctx, time.Hour)
			}
			return nil
		}}
	})
	return h.pool(fleet.Spec{Min: size, Max: size, Probe: &fleet.Probe{Func: "ping"}}, fleet.Sessions{})
}

func TestAnInstanceThatFailsItsProbeGetsNoSessionAndIsReplaced(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var dead sync.Map
		p := h.probed(3, &dead)
		ids := h.alive()
		dead.Store(ids[0], true)
		dead.Store(ids[1], true)
		h.advance(16 * time.Second)
		assert.Equal(t, ids[2], must(p.Acquire(h.ctx, "a")).Instance)
		assert.Zero(t, h.status().Pool.Available)
		assert.Contains(t, h.instances()[0].HealthProblem, "its probe fails")

		dead.Delete(ids[1])
		h.advance(3 * time.Minute)
		assert.Equal(t, ids[1:], common(ids, h.alive()))
		assert.Equal(t, 2, h.status().Pool.Available)
		assert.Contains(t, h.activity("Terminating instance "+ids[0]).Reason, "its probe fails")
	})
}

func TestACheckThatFailsEverywhereReplacesNothingAndAlerts(t *testing.T) {
	for name, fail := range map[string]func(*host, *sync.Map, string){
		"probe":    func(_ *host, dead *sync.Map, id string) { dead.Store(id, true) },
		"provider": func(h *host, _ *sync.Map, id string) { h.Compute.Impair(id) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				var dead sync.Map
				h.probed(4, &dead)
				for _, id := range h.alive() {
					fail(h, &dead, id)
				}
				h.advance(10 * time.Minute)
				status := h.status()
				assert.Equal(t, []any{4, 4, 4, true}, []any{h.Compute.Launched(), status.Pool.Available, status.Failing, status.ChecksInDoubt})
				stalls := eventsOf[fleetkit.Stalled](h)
				require.Len(t, stalls, 1)
				require.ErrorContains(t, stalls[0].Err, "4 of the 4")

				dead.Clear()
				h.Heal()
				h.advance(time.Minute)
				assert.Empty(t, h.status().Problems)
				assert.Equal(t, 4, h.Compute.Launched())
			})
		})
	}
}
