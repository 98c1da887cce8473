package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// loseBusyInstance returns a pool of one, and the session on an instance that the
// provider is hiding and that has been replaced. reveal ends the hiding.
func (h *host) loseBusyInstance(ttl time.Duration) (p *fleet.Pool, s fleet.Session, reveal func()) {
	var hidden string
	h.restart(func(c *fleet.Config) {
		c.Compute = hiding{h.Compute, func(in backend.Instance) bool { return in.ID == hidden }}
	})
	p = h.pool(fleet.Spec{Desired: 1, Max: 2}, fleet.Sessions{})
	s = must(p.AcquireWith(h.ctx, "user", fleet.AcquireOptions{TTL: ttl}))
	hidden = s.Instance
	h.advance(time.Hour)
	require.Len(h.t, eventsOf[fleetkit.SessionEnded](h), 1)
	require.Empty(h.t, must(p.Sessions(h.ctx)))
	return p, s, func() {
		hidden = ""
		h.advance(time.Minute)
	}
}

func TestAnInstanceThatTurnsUpGetsItsSessionBack(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p, s, reveal := h.loseBusyInstance(0)
		require.ErrorIs(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), fleet.ErrBusy)
		reveal()
		assert.Equal(t, s, must(p.Acquire(h.ctx, "user")))
		assert.Equal(t, []string{s.Instance}, h.alive())
		assert.Equal(t, []fleetkit.SessionRestored{{ID: "user", Generation: s.Generation, Instance: s.Instance}}, eventsOf[fleetkit.SessionRestored](h))
	})
}

func TestAnInstanceThatTurnsUpStaysBusyThoughItsUserHasMoved(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p, old, reveal := h.loseBusyInstance(0)
		moved := must(p.Acquire(h.ctx, "user"))
		reveal()
		h.advance(24 * time.Hour)
		assert.Equal(t, []fleet.Session{moved, old}, must(p.Sessions(h.ctx)))
		_, err := p.Acquire(h.ctx, "stranger")
		require.ErrorIs(t, err, backend.ErrNoCapacity)
		h.ok(p.Release(h.ctx, old))
		h.settle()
		assert.Equal(t, []string{moved.Instance}, h.alive())
	})
}

func TestALostSessionsTTLRunsOnlyOnceItsInstanceIsBack(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p, _, reveal := h.loseBusyInstance(10 * time.Minute)
		reveal()
		h.advance(8 * time.Minute)
		assert.Len(t, must(p.Sessions(h.ctx)), 1)
		h.advance(2 * time.Minute)
		assert.Empty(t, must(p.Sessions(h.ctx)))
	})
}

func TestASessionReleasedWhileItsInstanceIsLostDoesNotComeBack(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p, s, reveal := h.loseBusyInstance(0)
		h.ok(p.Release(h.ctx, s))
		reveal()
		assert.Empty(t, must(p.Sessions(h.ctx)))
		assert.Len(t, h.alive(), 1)
	})
}

func TestWorkAssignedToALostInstanceKeepsItBusy(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p, s, reveal := h.loseBusyInstance(0)
		h.ok(p.Release(h.ctx, s))
		job := must(p.AcquireWith(h.ctx, "job", fleet.AcquireOptions{Instance: s.Instance, Assigned: true}))
		h.advance(time.Hour)
		reveal()
		assert.Equal(t, []fleet.Session{job}, must(p.Sessions(h.ctx)))
		assert.Equal(t, []string{s.Instance}, h.alive())
	})
}
