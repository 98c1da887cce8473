package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestAQuietScaledPoolHoldsAReplacementUntilItsScalerHasDecided(t *testing.T) {
	for name, c := range map[string]struct {
		least       int
		byHand      bool
		job         time.Duration
		then        func(*host, *fleet.Pool)
		soon, later int // instances launched
	}{
		"the scaler shrinks it": {job: time.Hour, then: func(h *host, p *fleet.Pool) { h.ok(p.SetCapacity(h.ctx, 1, 0)) }, soon: 1, later: 1},
		"the scaler keeps it":   {job: time.Hour, soon: 1, later: 2},
		"a session arrives":     {job: time.Hour, then: func(h *host, p *fleet.Pool) { _, _ = p.Acquire(h.ctx, "next") }, soon: 2, later: 2},
		"it is busy":            {job: time.Second, soon: 2, later: 2},
		"it is sized by hand":   {byHand: true, job: time.Hour, soon: 2, later: 2},
		"it is at its minimum":  {least: 1, job: time.Hour, soon: 2, later: 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				p := h.pool(fleet.Spec{Min: c.least, Max: 5}, fleet.Sessions{ReplaceAfter: 1})
				h.ok(p.SetCapacity(h.ctx, c.least, 1))
				if c.byHand {
					h.ok(p.SetDesired(h.ctx, 1))
				}
				h.boot()
				session := must(p.Acquire(h.ctx, "job"))
				h.advance(c.job)
				h.ok(p.Release(h.ctx, session))
				h.advance(time.Minute)
				if c.then != nil {
					c.then(h, p)
					h.settle()
				}
				assert.Equal(t, c.soon, h.Compute.Launched())
				h.advance(time.Minute)
				assert.Equal(t, c.later, h.Compute.Launched())
			})
		})
	}
}

func TestARefusalSaysWhyLaunchesAreFailing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Fail(memory.OpLaunch, fmt.Errorf("bad credentials: %w", backend.ErrPermanent)))
		_, err := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{}).Acquire(h.ctx, "s")
		require.ErrorIs(t, err, backend.ErrNoCapacity)
		require.ErrorContains(t, err, "bad credentials")
	})
}
