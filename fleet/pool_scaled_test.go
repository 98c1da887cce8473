package fleet_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestARefusalSaysWhyLaunchesAreFailing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Fail(memory.OpLaunch, fmt.Errorf("bad credentials: %w", backend.ErrPermanent)))
		_, err := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{}).Acquire(h.ctx, "s")
		require.ErrorIs(t, err, backend.ErrNoCapacity)
		require.ErrorContains(t, err, "bad credentials")
	})
}
