package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestEveryCallThatKeepsFailingIsReportedUntilItWorks(t *testing.T) {
	denied := fmt.Errorf("access denied: %w", backend.ErrPermanent)
	for name, fault := range map[string]memory.Fault{
		"launch refused":   memory.Fail(memory.OpLaunch, denied),
		"launch unknown":   memory.Fail(memory.OpLaunch, errors.New("access denied")),
		"launch throttled": memory.Fail(memory.OpLaunch, fmt.Errorf("access denied: %w", backend.ErrThrottled)),
		"terminate":        memory.Fail(memory.OpTerminate, denied),
		"list":             memory.Fail(memory.OpList, denied),
		"health":           memory.Fail(memory.OpImpaired, denied),
		"notices":          memory.Fail(memory.OpInterruptions, denied),
		"identity":         memory.Fail(memory.OpIdentity, denied),
		"watch":            memory.Fail(memory.OpWatchInstances, denied),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				h.pool(fleet.Spec{Min: 2, Max: 2}, fleet.Sessions{})
				lift := h.Inject(fault)
				h.restart()
				p := must(h.manager.Pool(h.ctx, "g"))
				h.ok(p.Discard(h.ctx, must(p.Acquire(h.ctx, "first"))))
				h.advance(5 * time.Minute)
				require.NotEmpty(t, eventsOf[fleetkit.Stalled](h))
				require.ErrorContains(t, eventsOf[fleetkit.Stalled](h)[0].Err, "access denied")
				assert.NotEmpty(t, h.status().Problems)
				var err error
				for i := 0; err == nil; i++ {
					_, err = p.Acquire(h.ctx, fmt.Sprint(i))
				}
				require.ErrorContains(t, err, "access denied")

				lift()
				h.advance(10 * time.Minute)
				assert.Empty(t, h.status().Problems)
				assert.NotEmpty(t, eventsOf[fleetkit.Recovered](h))
			})
		})
	}
}

func TestOneInstanceThatCannotBeTerminatedShowsOnEveryReplica(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		store := memory.NewSharedStore()
		h.restart(func(c *fleet.Config) { c.Store = store })
		g := h.running(fleet.Spec{Min: 5, Max: 5})
		ids := h.alive()
		h.Inject(memory.Fail(memory.OpTerminate, errors.New("termination is disabled")).On(ids[0]))
		for _, id := range ids {
			h.ok(g.Terminate(h.ctx, id, fleet.TerminateOptions{}))
			h.advance(37 * time.Second)
		}
		status := must(must(fleet.New(h.config)).Get(h.ctx, "g"))
		assert.Contains(t, status.Obstacle, "could not terminate instances: termination is disabled")
	})
}

func TestWrongCredentialsDoNothingButAlert(t *testing.T) {
	for _, restart := range []bool{true, false} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			p := h.pool(fleet.Spec{Min: 3, Max: 9}, fleet.Sessions{})
			must(p.Acquire(h.ctx, "user"))
			before := h.alive()
			h.Compute.SetIdentity("other account")
			if restart {
				h.restart()
				p = must(h.manager.Pool(h.ctx, "g"))
			}
			_, err := p.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})
			require.ErrorIs(t, err, fleet.ErrWrongProvider)
			h.ok(p.SetDesired(h.ctx, 6))
			require.ErrorIs(t, h.Advance(h.ctx, 10*time.Minute, h.manager), fleet.ErrWrongProvider)
			assert.Len(t, must(p.Sessions(h.ctx)), 1)
			assert.Contains(t, h.status().Obstacle, "other account")
			assert.True(t, slices.ContainsFunc(eventsOf[fleetkit.Stalled](h), func(s fleetkit.Stalled) bool {
				return errors.Is(s.Err, fleet.ErrWrongProvider)
			}))

			var deleted atomic.Bool
			h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}))
			h.Go(h.ctx, func(ctx context.Context) { deleted.Store(h.manager.WaitDeleted(ctx, "g") == nil) })
			_ = h.Advance(h.ctx, 5*time.Minute, h.manager)
			assert.False(t, deleted.Load())
			assert.Equal(t, before, h.alive())

			h.Compute.SetIdentity("memory")
			_ = h.Advance(h.ctx, time.Minute, h.manager)
			assert.True(t, deleted.Load())
			assert.Empty(t, h.alive())
		})
	}
}

func TestAGroupCanBeMovedToANewProvider(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 2, Max: 2})
		old := h.alive()
		h.Compute.Kill(old...)
		h.Compute.SetIdentity("rebuilt")
		_ = h.Advance(h.ctx, time.Minute, h.manager)
		h.ok(g.AcceptProvider(h.ctx))
		h.advance(10 * time.Minute)
		assert.Len(t, h.alive(), 2)
		assert.Empty(t, h.status().Problems)
	})
}

func TestAGroupWithInstancesTakesAnIdentityOnlyFromAProviderThatListsThem(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(withoutExtras)
		h.running(fleet.Spec{Min: 2, Max: 2})
		h.Compute.SetIdentity("other account")
		h.restart(func(c *fleet.Config) { c.Compute = h.Compute })
		h.advance(time.Minute)
		h.Compute.SetIdentity("memory")
		h.advance(time.Minute)
		h.Compute.SetIdentity("other account")
		require.ErrorIs(t, h.Advance(h.ctx, time.Minute, h.manager), fleet.ErrWrongProvider)
	})
}

func TestALostStoresInstancesAreReportedOnceAndLeftAlone(t *testing.T) {
	for _, others := range []int{0, 3} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.running(fleet.Spec{Min: 2, Max: 2})
			old, store := h.alive(), memory.NewStore()
			for start := range 2 {
				h.restart(func(c *fleet.Config) { c.Store, c.Seed = store, 2 })
				for i := range others {
					must(h.manager.Put(h.ctx, fleet.Spec{Name: fmt.Sprint("other", i), Max: 1}))
				}
				h.running(fleet.Spec{Min: 1, Max: 1})
				if start == 0 {
					h.Compute.Kill(old[0])
					assert.Equal(t, map[string][]string{"g": old[1:]}, must(h.manager.UnknownInstances(h.ctx)))
				}
			}
			assert.Equal(t, []fleetkit.UnknownInstances{{IDs: old}}, eventsOf[fleetkit.UnknownInstances](h))
			assert.Len(t, h.alive(), 2)
		})
	}
}

func TestARestoredStoreRefusesSynchronousLaunches(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Max: 2})
		h.Store.MarkRestored()
		h.restart()
		_, err := h.group().Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})
		require.ErrorIs(t, err, fleetkit.ErrUnconfirmed)
		assert.Empty(t, h.alive())
	})
}

func TestCallsInFlightAreBoundedInEachZone(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		lift := h.Inject(memory.Hang(memory.OpLaunch).In("a"))
		for i := range 50 {
			must(h.manager.Put(h.ctx, fleet.Spec{Name: fmt.Sprint("a", i), Min: 1, Max: 1, Zones: abc[:1]}))
		}
		h.running(fleet.Spec{Min: 1, Max: 1, Zones: abc[1:2]})
		assert.Len(t, h.Calls(memory.OpLaunch), 32+1)
		assert.Equal(t, 1, h.status().Ready)
		lift()
		h.settle()
		assert.Len(t, h.alive(), 51)
	})
}
