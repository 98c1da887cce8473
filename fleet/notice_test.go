package fleet_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestANoticeLaunchesTheReplacementFirstOnlyIfAsked(t *testing.T) {
	for replace, leastReady := range map[bool]int{true: 10, false: 9} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.running(fleet.Spec{Min: 10, Max: 10, ReplaceOnNotice: replace, Markets: fleet.Markets{SpotPercent: 100}})
			h.Compute.Reclaim(2*time.Minute, h.alive()[0])
			assert.Equal(t, leastReady, h.watch(5*time.Minute))
			assert.Equal(t, leastReady+1, h.Compute.Peak())
			assert.Equal(t, 10, h.status().Ready)
		})
	}
}

// warning is a provider whose notices the test sets, and that acts on none.
type warning struct {
	backend.Compute
	notices []backend.Interruption
	err     error
}

func (c *warning) Interruptions(context.Context) ([]backend.Interruption, error) {
	return c.notices, c.err
}

func TestAnInstanceServesAgainOnceItsNoticeHasStayedWithdrawn(t *testing.T) {
	for _, replace := range []bool{false, true} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			provider := &warning{Compute: h.Compute}
			h.restart(func(c *fleet.Config) { c.Compute = provider })
			p := h.pool(fleet.Spec{Min: 2, Max: 2, ReplaceOnNotice: replace}, fleet.Sessions{SessionsPerInstance: 2})
			id := must(p.Acquire(h.ctx, "s")).Instance
			draining := func() bool { return must(p.Instance(h.ctx, id)).Draining }

			for range 3 {
				provider.notices = []backend.Interruption{{ID: id}}
				h.advance(20 * time.Second)
				provider.notices = nil
				h.advance(2 * time.Minute)
				require.True(t, draining(), "a notice also ends when the provider begins to act on it")
			}
			provider.err = errors.New("unavailable")
			h.advance(10 * time.Minute)
			require.True(t, draining(), "no answer is no withdrawal")

			provider.err = nil
			h.advance(4 * time.Minute)
			assert.False(t, draining())
			assert.Equal(t, id, must(p.Acquire(h.ctx, "next")).Instance)
		})
	}
}
