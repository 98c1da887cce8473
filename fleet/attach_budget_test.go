package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestAttachTakesOnlyFreeUnitsOfABudget(t *testing.T) {
	simulate(t, quickBoots, func(t *testing.T, h *host) {
		h.putBudget(3)
		g := h.running(fleet.Spec{Min: 2, Max: 5, Budget: fleet.BudgetShare{Name: "cpus"}})
		outside := must(h.Compute.Launch(h.ctx, backend.LaunchRequest{Token: "x", Capacity: 2, Types: []backend.TypeChoice{{Weight: 1}}})).Instances
		h.boot()
		must(g.Attach(h.ctx, outside[0].ID, fleet.AttachOptions{}))
		_, err := g.Attach(h.ctx, outside[1].ID, fleet.AttachOptions{})
		require.ErrorIs(t, err, fleetkit.ErrLimit)
		h.boot()
		assert.Equal(t, 3, must(h.manager.Budget(h.ctx, "cpus")).Used)
	})
}
