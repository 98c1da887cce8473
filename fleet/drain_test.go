package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestADrainedZoneStaysEmptyThroughARestart(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Min: 4, Max: 8, Zones: abc[:2]}
		g, since := h.running(spec), h.Clock.Now().UTC()
		h.ok(g.DrainZone(fleetkit.WithActor(h.ctx, "ana"), "a", "power work"))
		require.ErrorIs(t, g.DrainZone(h.ctx, "b", ""), fleetkit.ErrConflict)
		require.ErrorIs(t, g.DrainZone(h.ctx, "z", ""), fleetkit.ErrInvalid)
		_, err := g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1, Zone: "a"})
		require.ErrorContains(t, err, "drained")

		h.restart()
		g = h.put(spec)
		assert.Equal(t, 4, h.watch(5*time.Minute))
		assert.Equal(t, map[string]int{"b": 4}, h.count(byZone))
		assert.Equal(t, []fleet.DrainedZone{{Zone: "a", Reason: "power work", Actor: "ana", Since: since}}, h.status().DrainedZones)

		h.ok(g.UndrainZone(h.ctx, "a"))
		assert.Equal(t, 4, h.watch(5*time.Minute))
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, h.count(byZone))
	})
}

func TestADrainOrASpecEmptiesAZoneThatIsNeverIdle(t *testing.T) {
	for _, drain := range []bool{true, false} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			p := h.pool(fleet.Spec{Min: 4, Max: 4, Zones: abc[:2]}, fleet.Sessions{SessionsPerInstance: 2})
			h.keepBusy(h.ctx, p, 8, 70*time.Second)
			h.settle()
			if drain {
				h.ok(p.DrainZone(h.ctx, "a", ""))
			} else {
				h.pool(fleet.Spec{Min: 4, Max: 4, Zones: abc[1:2]}, fleet.Sessions{SessionsPerInstance: 2})
			}
			h.advance(5 * time.Minute)
			assert.Equal(t, map[string]int{"b": 2}, h.count(byZone), "drain: %t", drain)
			assert.Empty(t, eventsOf[fleetkit.SessionEnded](h))
		})
	}
}

func TestAFullPoolWithACordonedInstanceSaysSoAndStillDrains(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 6, Max: 6, Zones: abc[:2]}, fleet.Sessions{})
		cordoned := h.alive()[5]
		h.ok(p.Cordon(h.ctx, cordoned))
		h.keepBusy(h.ctx, p, 8, 70*time.Second)
		h.settle()
		_, err := p.Acquire(h.ctx, "s")
		require.ErrorContains(t, err, "cordoned")
		h.ok(p.DrainZone(h.ctx, "a", ""))
		assert.Equal(t, 4, h.watch(10*time.Minute))
		assert.Equal(t, map[string]int{"b": 6}, h.count(byZone))
		assert.Contains(t, h.alive(), cordoned)
	})
}

func TestTakingZonesOutOfASpecOrPuttingThemBackReplacesNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		for _, zones := range [][]string{abc, nil, abc} {
			h.running(fleet.Spec{Min: 6, Max: 6, Zones: zones, WarmPool: &fleet.WarmPool{Min: 3}})
			h.advance(3 * time.Minute)
			assert.Equal(t, 9, h.Compute.Launched())
			assert.Equal(t, "a", h.instances()[0].Zone)
		}
	})
}
