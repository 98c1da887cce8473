package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestAnnouncedBootsAndDeathsAreNoticedWhenTheyHappen(t *testing.T) {
	simulate(t, memory.Config{BootTime: 100*time.Second + time.Millisecond}, func(t *testing.T, h *host) {
		h.put(fleet.Spec{Min: 1, Max: 1})
		h.advance(100*time.Second + time.Millisecond)
		assert.Equal(t, 1, h.status().Ready)
		h.Compute.Kill(h.alive()...)
		h.settle()
		assert.Equal(t, 2, h.Compute.Launched())
	})
}

func TestGroupsShareTheirLookUps(t *testing.T) {
	simulate(t, memory.Config{BootTime: 20 * time.Second}, func(t *testing.T, h *host) {
		h.restart(withoutExtras)
		for i := range 50 {
			must(h.manager.Put(h.ctx, fleet.Spec{Name: fmt.Sprint("g", i), Min: 1, Max: 1}))
			h.advance(20 * time.Millisecond)
		}
		h.advance(23 * time.Second)
		for i := range 50 {
			assert.Equal(t, 1, must(h.manager.Get(h.ctx, fmt.Sprint("g", i))).Ready)
		}
		assert.Less(t, len(h.Calls(memory.OpList)), 50+4*24)
	})
}

// disrupted is a provider that, like EC2, answers only about IDs outside a broken zone.
type disrupted struct {
	backend.Compute
	world *memory.World
	zone  string
}

func (d disrupted) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	if len(filter.IDs) == 0 || slices.ContainsFunc(filter.IDs, func(id string) bool {
		in, _ := d.world.Compute.Instance(id)
		return in.Zone == d.zone
	}) {
		return nil, errors.New("the zone is disrupted")
	}
	return d.Compute.List(ctx, filter)
}

func TestOtherZonesBootAndAreWatchedWhileOneFailsEveryListing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Compute = disrupted{h.Compute, h.World, "a"} })
		h.running(fleet.Spec{Min: 3, Max: 3, Zones: abc})
		assert.Equal(t, 2, h.status().Ready)
		h.Compute.Kill(h.alive()[2])
		h.advance(3 * time.Minute)
		assert.Len(t, h.Compute.Instances(backend.Terminated), 1)
		assert.GreaterOrEqual(t, h.status().Ready, 2)
	})
}

func TestAZoneThatCannotBeLookedUpIsMadeUpForAndLosesNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Compute = disrupted{h.Compute, h.World, "a"} })
		h.put(fleet.Spec{Min: 9, Max: 20, Zones: abc})
		h.advance(6 * time.Minute)
		assert.Equal(t, 9, h.status().Ready)
		assert.Empty(t, h.Calls(memory.OpTerminate))
	})
}

func TestNothingIsMadeUpForWhileNoZoneCanBeLookedUp(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 3, Max: 20, Zones: abc})
		h.ok(g.SetDesired(h.ctx, 9))
		h.advance(10 * time.Second)
		h.Inject(memory.Fail(memory.OpList, errors.New("denied")))
		h.advance(10 * time.Minute)
		assert.Equal(t, 9, h.Compute.Launched())
	})
}

func TestAnInstanceThatFailsLookUpsBlocksNoOtherGroup(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Fail(memory.OpList, errors.New("malformed")).On("i-000001"))
		must(h.manager.Put(h.ctx, fleet.Spec{Name: "broken", Min: 1, Max: 1}))
		h.running(fleet.Spec{Min: 1, Max: 1})
		assert.Equal(t, 1, h.status().Ready)
		assert.Empty(t, h.status().Problems)
	})
}
