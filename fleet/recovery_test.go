package fleet_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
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

// meddler changes what a provider's launches do.
type meddler struct {
	backend.Compute
	launch func(context.Context, backend.LaunchRequest) (backend.LaunchResult, error)
}

func (m meddler) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	return m.launch(ctx, req)
}

func (h *host) meddle(launch func(context.Context, backend.LaunchRequest) (backend.LaunchResult, error)) {
	h.restart(func(c *fleet.Config) { c.Compute = meddler{h.Compute, launch} })
}

// crashAfterLaunch has the store fail once the provider has launched.
func (h *host) crashAfterLaunch() (recover func()) {
	h.meddle(func(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
		h.Store.Fail(errors.New("power cut"))
		return h.Compute.Launch(ctx, req)
	})
	return func() {
		h.restart(func(c *fleet.Config) { c.Compute = h.Compute })
		h.Store.Fail(nil)
	}
}

func TestARepeatAfterACrashAdoptsTheFirstLaunchWithoutBackgroundWork(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		restore, req := h.crashAfterLaunch(), fleet.LaunchRequest{Capacity: 3, Token: "t"}
		_, err := h.put(fleet.Spec{Max: 9}).Launch(h.ctx, req)
		assert.Equal(t, fleet.CodeOutcomeUnknown, codeOf(t, err))
		restore()
		assert.Equal(t, h.alive(), must(h.put(fleet.Spec{Max: 9}).Launch(h.ctx, req)).IDs())
		assert.Equal(t, 3, h.Compute.Launched())
		assert.Equal(t, 3, h.status().Desired)
	})
}

func TestARestartBeforeIDsWereSavedLaunchesNothingTwice(t *testing.T) {
	for name, down := range map[string]time.Duration{"by token": 0, "by tag once the token has lapsed": 2 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{TokenLifetime: time.Hour, Staleness: time.Minute}, func(t *testing.T, h *host) {
				restore := h.crashAfterLaunch()
				h.put(fleet.Spec{Min: 3, Max: 3})
				_ = h.Settle(h.ctx, h.manager) // The store fails midway.
				restore()
				time.Sleep(down)
				h.advance(5 * time.Minute)
				assert.Equal(t, 3, h.status().Ready)
				assert.Equal(t, 3, h.Compute.Launched())
			})
		})
	}
}

func TestACancelledCallReturnsItsTokenAndIsFollowedUp(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		ctx, cancel := context.WithCancel(t.Context())
		h.meddle(func(call context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
			result, err := h.Compute.Launch(call, req)
			if ctx.Err() == nil {
				cancel()
				return backend.LaunchResult{}, ctx.Err()
			}
			return result, err
		})
		g := h.put(fleet.Spec{Max: 9})
		result, err := g.Launch(ctx, fleet.LaunchRequest{Capacity: 2})
		require.ErrorIs(t, err, context.Canceled)
		h.boot()
		assert.Len(t, must(g.InstancesByToken(h.ctx, result.Token)), 2)
		assert.Equal(t, h.alive(), must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2, Token: result.Token})).IDs())
	})
}

func TestALostReplyIsResentWithinTheCall(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 9})
		h.Inject(memory.LoseReply(memory.OpLaunch).Times(2))
		assert.Len(t, must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2})).Instances, 2)
		h.Inject(memory.LoseReply(memory.OpLaunch).Times(3))
		_, err := g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2})
		assert.Equal(t, fleet.CodeOutcomeUnknown, codeOf(t, err))
		h.boot()
		assert.Equal(t, 4, h.status().Ready)
		assert.Equal(t, 4, h.Compute.Launched())
	})
}

func TestARefusedResendSettlesNothing(t *testing.T) {
	for _, refusal := range []error{backend.ErrThrottled, backend.ErrNoCapacity, backend.ErrPermanent} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.Inject(memory.LoseReply(memory.OpLaunch).Once())
			h.put(fleet.Spec{Min: 2, Max: 2})
			h.settle()
			h.Inject(memory.Fail(memory.OpLaunch, refusal).Times(3))
			h.advance(5 * time.Minute)
			calls := h.Calls(memory.OpLaunch)
			assert.Equal(t, calls[0].Launch, last(calls).Launch)
			assert.Equal(t, 2, h.Compute.Launched())
			assert.Equal(t, 2, h.status().Ready)
		})
	}
}

func TestInstancesBesideAnErrorAreKeptAndOnlyTheShortfallIsRetried(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var once sync.Once
		h.Inject(memory.PartialLaunch(2).Once())
		h.meddle(func(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
			result, err := h.Compute.Launch(ctx, req)
			once.Do(func() { err = errors.New("connection reset") })
			return result, err
		})
		h.put(fleet.Spec{Min: 5, Max: 5})
		h.settle()
		assert.Len(t, h.instances(), 2)
		h.advance(5 * time.Minute)
		assert.Equal(t, 3, last(h.Calls(memory.OpLaunch)).Launch.Capacity)
		assert.Equal(t, 5, h.Compute.Launched())
	})
}

func TestALaunchThatLandsAfterItWasAbandonedIsTerminatedEvenIfItsGroupIsGone(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.LandLate(memory.OpLaunch, time.Hour).Once())
		h.put(fleet.Spec{Min: 2, Max: 2})
		h.settle()
		h.Inject(memory.Fail(memory.OpLaunch, backend.ErrUnreachable).For(20 * time.Minute))
		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}))
		h.advance(30 * time.Minute)
		assert.Empty(t, must(h.manager.List(h.ctx)))
		h.restart()
		h.advance(time.Hour)
		assert.Equal(t, 2, h.Compute.Launched())
		assert.Empty(t, h.alive())
		assert.Empty(t, eventsOf[fleetkit.UnknownInstances](h))

		h.restart(func(c *fleet.Config) { c.PollInterval = time.Hour })
		h.advance(8 * 24 * time.Hour)
		assert.Empty(t, must(h.Store.Partitions(h.ctx, "fleet/")), "the record is not kept for ever")
	})
}

func TestAnInstanceCreatedUnderASettledTokenDoesNotLeak(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.LoseReply(memory.OpLaunch).Once())
		h.running(fleet.Spec{Min: 2, Max: 2})
		members := h.alive()
		// A provider without tokens creates afresh for a request that comes late.
		late := *h.Calls(memory.OpLaunch)[0].Launch
		late.Token = "late"
		must(h.Compute.Launch(h.ctx, late))
		h.boot()
		assert.Equal(t, members, h.alive())
	})
}

func TestInstancesUnknownToARestoredStoreAreReportedOnceAndLeftAlone(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 1, Max: 9})
		restore := h.Store.Backup()
		ids := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2})).IDs()
		later := must(h.manager.Put(h.ctx, fleet.Spec{Name: "later", Max: 9}))
		ids = append(ids, must(later.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})).IDs()...)
		h.boot()
		restore()
		h.advance(3 * time.Hour)
		var reported []string
		for _, e := range eventsOf[fleetkit.UnknownInstances](h) {
			reported = append(reported, e.IDs...)
		}
		assert.ElementsMatch(t, ids, reported)
		assert.Len(t, h.alive(), 4)
	})
}

func TestBadListingsTerminateNothing(t *testing.T) {
	for name, fault := range map[string]memory.Fault{
		"failed":  memory.Fail(memory.OpList, errors.New("zone outage")),
		"empty":   memory.EmptyListing(memory.OpList),
		"partial": memory.PartialListing(memory.OpList, 2),
		"stale":   memory.LateListing(30 * time.Minute),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				g := h.running(fleet.Spec{Desired: 4, Max: 9})
				h.ok(g.SetDesired(h.ctx, 5))
				lift := h.Inject(fault)
				h.advance(20 * time.Minute)
				assert.Empty(t, h.Calls(memory.OpTerminate))
				lift()
				h.advance(time.Hour)
				assert.Len(t, h.alive(), 5)
				assert.Equal(t, 5, h.status().Ready)
			})
		})
	}
}

func TestABriefEmptyListingChangesNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 5, Max: 5})
		h.Inject(memory.EmptyListing(memory.OpList).For(4 * time.Minute))
		assert.Equal(t, 5, h.watch(time.Hour))
		assert.Equal(t, 5, h.Compute.Launched())
	})
}

func TestANewInstanceMayBeInvisibleForTheDeclaredStaleness(t *testing.T) {
	simulate(t, memory.Config{Staleness: 5 * time.Minute}, func(t *testing.T, h *host) {
		h.put(fleet.Spec{Min: 1, Max: 1})
		h.advance(7 * time.Minute)
		assert.Equal(t, 1, h.status().Ready)
		assert.Equal(t, 1, h.Compute.Launched())
	})
}

func TestATerminationIsRepeatedUntilItShows(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 2, Max: 2})
		lift := h.Inject(memory.Fail(memory.OpTerminate, errors.New("internal error")))
		h.ok(g.SetDesired(h.ctx, 0))
		h.advance(time.Hour)
		assert.Contains(t, h.activities()[0].Message, "internal error")
		lift()
		h.restart()
		h.settle()
		assert.Empty(t, h.alive(), "a new owner does not wait out the old one's pause")
	})
}

func TestAReplacedOwnerCannotResizeTheGroup(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 1, Max: 9})
		old, oldWorld := h.manager, h.ctx
		h.crash = nil
		var launches atomic.Int64
		h.meddle(func(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
			launches.Add(1)
			return h.Compute.Launch(ctx, req)
		})
		h.settle()
		h.ok(g.SetDesired(h.ctx, 3))
		h.ok(h.Advance(oldWorld, 2*time.Minute, old, h.manager))
		assert.EqualValues(t, 1, launches.Load())
		assert.Equal(t, 3, h.Compute.Launched())
	})
}

func TestThrottlingBacksOffAllGroupsTogether(t *testing.T) {
	t.Parallel()
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Throttle(memory.OpLaunch).For(10 * time.Minute))
		for i := range 60 {
			must(h.manager.Put(h.ctx, fleet.Spec{Name: strconv.Itoa(i), Min: 1, Max: 1}))
		}
		h.advance(9 * time.Minute)
		assert.Less(t, len(h.Calls(memory.OpLaunch)), 30)
		h.ClearRecord()
		h.advance(4 * time.Minute)
		assert.Len(t, h.alive(), 60)
		moments := map[time.Time]bool{}
		for _, c := range h.Calls(memory.OpLaunch) {
			moments[c.Time] = true
		}
		assert.Greater(t, len(moments), 40, "they do not return all at once")
	})
}

func TestLostInstancesThatTurnUpAreKeptOverTheirReplacements(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 3, Max: 3})
		originals := h.alive()
		h.Inject(memory.EmptyListing(memory.OpList).For(6 * time.Minute))
		h.advance(20 * time.Minute)
		assert.Greater(t, h.Compute.Launched(), 3)
		assert.Equal(t, originals, h.alive())
	})
}
