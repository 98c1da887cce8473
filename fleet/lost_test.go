package fleet_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestACallerCanGiveUpAnInstanceWhileItIsLost(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 4})
		ids := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2})).IDs()
		h.boot()
		h.Inject(memory.EmptyListing(memory.OpList))
		h.advance(8 * time.Minute)
		for _, in := range h.instances() {
			assert.NotContains(t, ids, in.ID, "both are lost")
		}

		h.ok(g.Terminate(h.ctx, ids[0], fleet.TerminateOptions{Shrink: true}))
		h.ok(g.Unprotect(h.ctx, ids[1]))
		h.ok(g.SetDesired(h.ctx, 0))
		h.Heal()
		h.advance(10 * time.Minute)
		assert.Empty(t, h.alive())
	})
}

func TestDeletionSparesAProtectedInstanceWhileItIsLost(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 4})
		id := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})).IDs()[0]
		h.boot()
		h.Inject(memory.EmptyListing(memory.OpList))
		h.advance(time.Minute)
		require.ErrorIs(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), fleet.ErrBusy)
		h.ok(g.Unprotect(h.ctx, id))
		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}))
	})
}

func TestADoubtFromBeforeATakeoverEndsNoSession(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.fill(h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{}), 1)
		h.Inject(memory.EmptyListing(memory.OpList))
		for h.ClearRecord(); len(h.Calls(memory.OpList)) < 2; { // a survey, and a look-up
			h.advance(time.Second)
		}
		h.crash()
		time.Sleep(time.Minute)
		h.restart()
		h.advance(5 * time.Second)
		h.Heal()
		h.boot()
		assert.Equal(t, 1, h.status().Pool.InUse)
		assert.Equal(t, 1, h.Compute.Launched())
	})
}

// slowLister's first look-up takes 100 seconds to bring back what it saw.
type slowLister struct {
	backend.Compute
	world *memory.World
	once  *sync.Once
}

func (c slowLister) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := c.Compute.List(ctx, filter)
	var delay time.Duration
	if len(filter.IDs) > 0 {
		c.once.Do(func() { delay = 100 * time.Second })
	}
	return found, errors.Join(err, c.world.Sleep(ctx, delay))
}

func TestALookUpFromBeforeTheBootDeadlineTerminatesNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Compute = slowLister{h.Compute, h.World, new(sync.Once)} })
		h.put(fleet.Spec{Min: 1, Max: 1, BootTimeout: 90 * time.Second})
		h.advance(5 * time.Minute)
		assert.Equal(t, []string{"i-000001"}, h.alive())
	})
}

// slowClock is ten minutes behind.
type slowClock struct{ clock.Clock }

func (c slowClock) Now() time.Time                  { return c.Clock.Now().Add(-10 * time.Minute) }
func (c slowClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

func TestAWaiterWhoseClockIsBehindKeepsItsPlaceInLine(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Store = memory.NewSharedStore() })
		h.fill(h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{}), 1)
		config := h.config
		config.Clock = slowClock{h.Clock}
		there := must(must(fleet.New(config)).Pool(h.ctx, "g"))
		h.Go(h.ctx, func(ctx context.Context) { _, _ = there.AcquireWith(ctx, "waiter", fleet.AcquireOptions{Wait: true}) })
		h.advance(90 * time.Second)
		assert.Equal(t, 1, h.status().Pool.Waiting)
		assert.EqualValues(t, 1, h.status().Pool.Refusals)
	})
}

func TestASlowLookUpDoesNotShortenTheWaitBeforeAnInstanceIsLost(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.fill(h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{}), 1)
		h.restart(func(c *fleet.Config) { c.Compute = slowLister{h.Compute, h.World, new(sync.Once)} })
		h.Inject(memory.EmptyListing(memory.OpList).For(150 * time.Second))
		h.advance(10 * time.Minute)
		assert.Equal(t, 1, h.status().Pool.InUse)
	})
}
