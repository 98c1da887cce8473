package fleet_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// fill acquires the sessions "0" to "n-1".
func (h *host) fill(p *fleet.Pool, n int) (sessions []fleet.Session) {
	for i := range n {
		sessions = append(sessions, must(p.Acquire(h.ctx, strconv.Itoa(i))))
	}
	return sessions
}

func TestSessionsPackOntoTheFullestInstanceAndAreIdempotent(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 7, Max: 7}, fleet.Sessions{SessionsPerInstance: 3})
		s := h.fill(p, 4)
		assert.Equal(t, []string{s[0].Instance, s[0].Instance}, []string{s[1].Instance, s[2].Instance})
		assert.Equal(t, []int{0, 1, 2, 0}, []int{s[0].Slot, s[1].Slot, s[2].Slot, s[3].Slot})
		assert.NotEmpty(t, s[0].Address)

		h.ok(p.Release(h.ctx, s[1]))
		again := must(p.Acquire(h.ctx, "1"))
		assert.Equal(t, []any{s[1].Instance, 1}, []any{again.Instance, again.Slot})
		h.ok(p.Release(h.ctx, s[1]))

		h.restart()
		p = must(h.manager.Pool(h.ctx, "g"))
		assert.Equal(t, again, must(p.Acquire(h.ctx, "1")), "the late release ended nothing")
		assert.Equal(t, []fleet.Session{s[0], again, s[2], s[3]}, must(p.Sessions(h.ctx)))
		status := h.status()
		assert.Equal(t, []int{7, 9, 4, 5}, []int{status.Desired, status.Ready, status.Pool.InUse, status.Pool.Available})
		assert.InDelta(t, 44.4, status.Pool.Utilization, 0.1)
	})
}

func TestRefusalsAreCountedAndRetriesDoNotInflateDemand(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Max: 5}, fleet.Sessions{})
		assert.Zero(t, h.status().Pool.Utilization)
		for _, id := range []string{"x", "y", "x", "x"} {
			_, err := p.Acquire(h.ctx, id)
			require.ErrorIs(t, err, backend.ErrNoCapacity)
		}
		assert.Equal(t, &fleet.PoolStatus{Utilization: 100, Demand: 2, Refusals: 4}, h.status().Pool)
		h.advance(time.Minute)
		assert.Equal(t, backend.Capacity{SlotsPerInstance: 1, Sessions: true, Refusals: 4, Arrivals: 2, Bounded: true, Max: 5}, must(p.Capacity(h.ctx)))
	})
}

func TestWaitersAreServedInOrderAndNobodyJumpsTheLine(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{})
		holder := must(p.Acquire(h.ctx, "holder"))
		var served []string
		giveUp := map[string]context.CancelFunc{}
		for _, id := range []string{"z", "impatient", "m", "a"} {
			h.Go(h.ctx, func(ctx context.Context) {
				ctx, giveUp[id] = context.WithCancel(ctx)
				s, err := p.AcquireWith(ctx, id, fleet.AcquireOptions{Wait: true})
				if err != nil {
					assert.ErrorIs(t, err, context.Canceled)
					assert.ErrorIs(t, err, backend.ErrNoCapacity)
					return
				}
				served, holder = append(served, id), s
			})
			h.advance(time.Minute)
		}
		assert.Equal(t, &fleet.PoolStatus{InUse: 1, Utilization: 100, Demand: 5, Waiting: 4, Refusals: 4}, h.status().Pool)
		giveUp["impatient"]()
		h.settle()
		for range 3 {
			h.ok(p.Release(h.ctx, holder))
			_, err := p.Acquire(h.ctx, "latecomer")
			require.ErrorIs(t, err, backend.ErrNoCapacity)
			h.settle()
		}
		assert.Equal(t, []string{"z", "m", "a"}, served)
	})
}

func TestAcquireCanNameAnInstanceAndCordonedOrNoticedOnesTakeNone(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 3, Max: 3}, fleet.Sessions{})
		ids := h.alive()
		on := func(id, instance string) error {
			_, err := p.AcquireWith(h.ctx, id, fleet.AcquireOptions{Instance: instance})
			return err
		}
		h.ok(on("s", ids[2]))
		require.ErrorIs(t, on("s", ids[1]), fleetkit.ErrConflict)
		require.ErrorIs(t, on("t", ids[2]), backend.ErrNoCapacity)
		require.ErrorIs(t, on("t", "unknown"), fleetkit.ErrNotFound)

		h.ok(p.Cordon(h.ctx, ids[0]))
		h.Compute.Reclaim(2*time.Minute, ids[1])
		h.advance(20 * time.Second)
		assert.Zero(t, h.status().Pool.Available)
		require.ErrorIs(t, on("t", ""), backend.ErrNoCapacity)
		h.ok(p.Uncordon(h.ctx, ids[0]))
		h.ok(on("t", ""))
	})
}

func TestScaleInDrainsBusyInstancesAndTakesWhicheverFallsIdle(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 6, Max: 6}, fleet.Sessions{SessionsPerInstance: 2})
		s := h.fill(p, 5)
		h.ok(p.SetDesired(h.ctx, 4))
		h.advance(time.Hour)
		assert.Len(t, h.alive(), 3)
		assert.Zero(t, h.status().Pool.Available, "the emptiest is due for removal")
		require.ErrorIs(t, p.Terminate(h.ctx, s[0].Instance, fleet.TerminateOptions{}), fleet.ErrBusy)

		h.ok(p.Release(h.ctx, s[0]))
		h.ok(p.Release(h.ctx, s[1]))
		h.settle()
		assert.Equal(t, []string{s[2].Instance, s[4].Instance}, h.alive())
		assert.Equal(t, 1, h.status().Pool.Available)
	})
}

func TestNoVoluntaryRemovalTakesASessionOrPassesThePoolsLimit(t *testing.T) {
	spec := fleet.Spec{Min: 6, Max: 6, Zones: abc[:1]}
	for name, change := range map[string]func(*host, *fleet.Spec){
		"rebalancing": func(_ *host, s *fleet.Spec) { s.Zones = abc[1:] },
		"split":       func(_ *host, s *fleet.Spec) { s.Markets.SpotPercent = 100 },
		"lifetime":    func(_ *host, s *fleet.Spec) { s.MaxLifetime = 24 * time.Hour },
		"notice":      func(h *host, s *fleet.Spec) { s.ReplaceOnNotice = true; h.Compute.Reclaim(99*time.Hour, h.alive()...) },
		"refresh": func(h *host, _ *fleet.Spec) {
			h.ok(h.group().StartRefresh(h.ctx, fleet.Refresh{Healthy: &fleet.HealthyRange{MinPercent: 100, MaxPercent: 200}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				h.restart(func(c *fleet.Config) { c.PollInterval = 10 * time.Minute })
				p, spec := h.pool(spec, fleet.Sessions{}), spec
				old, s := h.alive(), h.fill(p, 2)
				change(h, &spec)
				h.pool(spec, fleet.Sessions{})
				h.advance(26 * time.Hour)
				assert.Equal(t, []string{s[0].Instance, s[1].Instance}, common(old, h.alive()), "draining ones hold up no others")
				h.ok(p.Release(h.ctx, s[0]))
				h.ok(p.Release(h.ctx, s[1]))
				h.advance(time.Hour)
				assert.Empty(t, common(old, h.alive()))
				assert.Equal(t, []int{6, 6}, []int{h.Compute.Peak(), h.status().Pool.Available})
			})
		})
	}
}

func TestAPoolOvershootsOnlyIfAllowed(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 4, Max: 4}, fleet.Sessions{AllowOvershoot: true})
		h.ok(p.StartRefresh(h.ctx, fleet.Refresh{Healthy: &fleet.HealthyRange{MinPercent: 100, MaxPercent: 150}}))
		h.advance(time.Hour)
		assert.Equal(t, 6, h.Compute.Peak())
	})
}

func TestASessionExpiresUnlessRenewedAndGetsAFreshPeriodAfterAnOutage(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{})
		s := must(p.AcquireWith(h.ctx, "s", fleet.AcquireOptions{TTL: time.Minute}))
		h.advance(50 * time.Second)
		assert.Equal(t, s.Expires.Add(50*time.Second), must(p.Renew(h.ctx, s)).Expires)
		h.advance(50 * time.Second)

		h.Store.Fail(errors.New("down"))
		require.Error(t, h.Advance(h.ctx, time.Hour, h.manager))
		h.Heal()
		h.advance(55 * time.Second)
		must(p.Session(h.ctx, "s"))

		time.Sleep(time.Hour) // The process is paused.
		h.advance(55 * time.Second)
		must(p.Session(h.ctx, "s"))
		h.advance(5 * time.Second)
		_, err := p.Renew(h.ctx, s)
		require.ErrorIs(t, err, fleetkit.ErrNotFound)
		assert.Equal(t, []fleetkit.SessionEnded{{ID: "s", Generation: s.Generation, Instance: s.Instance, Expired: true}}, eventsOf[fleetkit.SessionEnded](h))
	})
}

func TestSessionsAreReportedWhenTheirInstanceIsLost(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 3, Max: 3}, fleet.Sessions{})
		s := h.fill(p, 3)
		h.Compute.Kill(s[0].Instance)
		h.Compute.PowerOff(s[1].Instance)
		h.ok(p.Terminate(h.ctx, s[2].Instance, fleet.TerminateOptions{Force: true}))
		h.advance(2 * time.Minute)
		assert.Len(t, eventsOf[fleetkit.SessionEnded](h), 3)
		assert.Equal(t, 3, h.status().Pool.Available)
	})
}

func TestAnInstanceIsReplacedAfterItsLastSessionOrWhenDiscarded(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 4, Max: 20}, fleet.Sessions{SessionsPerInstance: 2, ReplaceAfter: 3})
		s := h.fill(p, 3)
		h.ok(p.Release(h.ctx, s[0]))
		h.ok(p.Discard(h.ctx, s[2]))
		third := must(p.Acquire(h.ctx, "third"))
		h.ok(p.Release(h.ctx, third))
		h.boot()
		assert.Equal(t, []string{s[0].Instance, "i-000003", "i-000004"}, h.alive())
		assert.Equal(t, 4, h.status().Pool.Available, "the spent one's free slot is made up for, and nobody may take it")
		h.ok(p.Release(h.ctx, s[1]))
		h.settle()
		assert.Equal(t, []string{"i-000003", "i-000004"}, h.alive())
	})
}

func TestASpentInstanceThatPowersItselfOffIsNoFailure(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 6, Max: 6, Warmup: time.Hour}, fleet.Sessions{ReplaceAfter: 1})
		h.fill(p, 6)
		h.Compute.PowerOff(h.alive()...)
		h.advance(17 * time.Second)
		assert.Equal(t, map[string]int{"booting": 6}, h.count(byState))
		assert.Empty(t, h.status().Backoffs)
		assert.True(t, eventsOf[fleetkit.SessionEnded](h)[0].Spent)
	})
}

func TestAPoolsLaunchedInstancesAreNotProtected(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Max: 8}, fleet.Sessions{SessionsPerInstance: 4})
		result := must(p.Launch(h.ctx, fleet.LaunchRequest{Capacity: 5}))
		assert.Equal(t, []int{2, 8}, []int{len(result.Instances), h.status().Desired})
		h.ok(p.SetDesired(h.ctx, 0))
		h.settle()
		assert.Empty(t, h.alive())
	})
}

func TestAPoolGivesUpItsNewestBootingInstanceFirst(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 3, Max: 9, Zones: abc[:1]}, fleet.Sessions{})
		for desired := 4; desired <= 5; desired++ {
			must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Desired: desired, Max: 9, Zones: abc[:2]}}))
			h.advance(10 * time.Second)
		}
		h.ok(p.SetDesired(h.ctx, 4))
		h.settle()
		assert.Equal(t, []string{"i-000005"}, h.Calls(memory.OpTerminate)[0].Subjects)
	})
}

// hiding is a provider that leaves some instances out of its listings.
type hiding struct {
	backend.Compute
	hides func(backend.Instance) bool
}

func (c hiding) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := c.Compute.List(ctx, filter)
	return slices.DeleteFunc(found, c.hides), err
}

func TestAVanishedInstanceIsAvoidedAtOnceAndReplacedAfterAMinute(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) {
			c.Compute = hiding{h.Compute, func(in backend.Instance) bool { return in.State == backend.Terminated }}
		})
		p := h.pool(fleet.Spec{Min: 4, Max: 4}, fleet.Sessions{SessionsPerInstance: 2})
		first := must(p.Acquire(h.ctx, "first"))
		h.Compute.Kill(first.Instance)
		h.advance(20 * time.Second)
		assert.NotEqual(t, first.Instance, must(p.Acquire(h.ctx, "second")).Instance)
		assert.Empty(t, eventsOf[fleetkit.SessionEnded](h))
		h.boot()
		assert.Len(t, eventsOf[fleetkit.SessionEnded](h), 1)
		assert.Len(t, h.alive(), 2)

		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}))
		h.settle()
		assert.Empty(t, must(h.manager.List(h.ctx)))
	})
}

func TestAnImpairedInstanceIsReplacedOnlyOnceItsSessionHasEnded(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 6, Max: 6}, fleet.Sessions{})
		sick, s := h.alive()[:3], must(p.Acquire(h.ctx, "s"))
		h.Compute.Impair(sick...)
		h.advance(time.Hour)
		assert.Equal(t, []string{s.Instance}, common(sick, h.alive()))
		h.ok(p.Release(h.ctx, s))
		h.advance(time.Hour)
		assert.Empty(t, common(sick, h.alive()))
		assert.Equal(t, []int{6, 6}, []int{h.Compute.Peak(), h.status().Pool.Available})
	})
}
