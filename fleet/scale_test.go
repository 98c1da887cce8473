package fleet_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestSettingTheCapacityReturnsAtOnceAndZonesStayBalanced(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 10, Zones: abc})
		h.ok(g.SetDesired(h.ctx, 7))
		assert.Empty(t, h.alive())
		h.settle()
		assert.Equal(t, 7, h.status().Pending)
		h.boot()
		assert.Equal(t, map[string]int{"a": 3, "b": 2, "c": 2}, h.count(byZone))
		assert.Equal(t, fleetkit.CapacityChanged{Desired: 7, Ready: 7}, last(eventsOf[fleetkit.CapacityChanged](h)))

		h.ok(g.SetDesired(h.ctx, 3))
		h.settle()
		assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 1}, h.status().Zones)
		assert.True(t, h.status().Steady)
		assert.Len(t, h.alive(), 3)
	})
}

func last[T any](s []T) T { return s[len(s)-1] }

func TestAFailingZoneIsAvoidedAndRebalancedOnceItRecovers(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		lift := h.Inject(memory.NoCapacity().In("b"))
		h.running(fleet.Spec{Min: 2, Max: 2, Zones: abc[:2]})
		assert.Equal(t, 2, h.watch(time.Hour), "trying the other zone costs nothing")
		assert.Equal(t, map[string]int{"a": 2}, h.count(byZone))
		assert.Equal(t, 2, h.Compute.Launched())

		lift()
		assert.Equal(t, 2, h.watch(10*time.Minute))
		assert.Equal(t, map[string]int{"a": 1, "b": 1}, h.count(byZone))
		assert.Equal(t, 3, h.Compute.Peak(), "it launched first, one past the maximum")
	})
}

func TestRebalancingPassesTheMaximumByATenthAtMost(t *testing.T) {
	for size, peak := range map[int]int{5: 6, 10: 11, 100: 110} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.running(fleet.Spec{Min: size, Max: size, Zones: abc[:1]})
			h.put(fleet.Spec{Min: size, Max: size, Zones: abc[:2]})
			assert.Equal(t, size, h.watch(time.Hour))
			assert.Equal(t, peak, h.Compute.Peak())
			assert.Equal(t, size/2, h.count(byZone)["b"])
			assert.Equal(t, size+size/2, h.Compute.Launched())
		})
	}
}

func TestAZoneThatLeavesTheSpecIsEmptied(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 3, Max: 3, Zones: abc})
		h.put(fleet.Spec{Min: 3, Max: 3, Zones: abc[1:]})
		assert.Equal(t, 3, h.watch(10*time.Minute))
		assert.Equal(t, map[string]int{"b": 2, "c": 1}, h.count(byZone))
	})
}

func TestStrictBalanceStaysInTheFailingZone(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.NoCapacity().In("b").For(time.Hour))
		h.running(fleet.Spec{Min: 4, Max: 4, Zones: abc[:2], Balance: fleet.BalanceStrict})
		h.advance(30 * time.Minute)
		assert.Equal(t, map[string]int{"a": 2}, h.count(byZone))
		h.advance(40 * time.Minute)
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, h.count(byZone))
	})
}

func TestFailedLaunchesBackOffFromTenSecondsToFiveMinutesAndSayWhy(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.NoCapacity())
		h.put(fleet.Spec{Min: 1, Max: 1, Zones: abc[:1]})
		h.advance(time.Hour)
		calls := h.Calls(memory.OpLaunch)
		tokens := map[string]bool{calls[0].Launch.Token: true}
		for i, call := range calls[1:] {
			gap := call.Time.Sub(calls[i].Time)
			assert.True(t, min(10*time.Second<<i, 200*time.Second) <= gap && gap <= 5*time.Minute, "gap %d is %v", i, gap)
			tokens[call.Launch.Token] = true
		}
		assert.Len(t, tokens, len(calls), "each distinct request has its own token")
		require.Len(t, h.status().Backoffs, 1)
		assert.Contains(t, h.status().Backoffs[0].Reason, "capacity")
		assert.Equal(t, fleet.ActivityFailed, h.activities()[0].State)
		assert.ErrorIs(t, last(eventsOf[fleetkit.LaunchFinished](h)).Err, backend.ErrNoCapacity)
	})
}

func TestOneStuckInstanceBlocksNoScaling(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 2, Max: 9, Hooks: []fleet.Hook{{Name: "drain", On: fleet.OnTerminate}}})
		h.ok(g.SetDesired(h.ctx, 1))
		h.Inject(memory.NeverBoot().Once())
		h.settle()
		h.ok(g.SetDesired(h.ctx, 5))
		h.boot()
		assert.Equal(t, 4, h.status().Ready)
		h.ok(g.SetDesired(h.ctx, 7))
		h.boot()
		assert.Equal(t, 6, h.status().Ready)
	})
}

func TestTheDesiredCapacityCanBeComparedAndSet(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 1, Max: 5, Suspended: []fleet.Process{fleet.ProcessSchedules}})
		scalable := must(h.manager.Scalable(h.ctx, "g"))
		require.ErrorIs(t, scalable.SetCapacity(h.ctx, 2, 3), fleetkit.ErrConflict)
		require.ErrorIs(t, scalable.SetCapacity(h.ctx, 1, 6), fleetkit.ErrInvalid)
		h.ok(scalable.SetCapacity(h.ctx, 1, 3))
		h.settle()
		assert.Equal(t, backend.Capacity{
			Desired: 3, SlotsPerInstance: 1, Ready: 1, Pending: 2, Booted: 1, Bounded: true, Min: 1, Max: 5, SchedulesSuspended: true,
		}, must(scalable.Capacity(h.ctx)))
		_, err := h.manager.Scalable(h.ctx, "other")
		require.ErrorIs(t, err, backend.ErrNotFound)
	})
}

func TestWithdrawingUnfilledCapacityTerminatesNothing(t *testing.T) {
	simulate(t, memory.Config{Quota: 3}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Desired: 8, Max: 8})
		h.Inject(memory.Delay(memory.OpLaunch, time.Second).Once())
		h.settle()
		assert.Zero(t, must(g.WithdrawUnfilled(h.ctx)), "a launch in flight may yet fill it")
		h.boot()
		assert.Equal(t, 5, must(g.WithdrawUnfilled(h.ctx)))
		h.advance(time.Hour)
		assert.Equal(t, 3, h.status().Desired)
		assert.Empty(t, h.Calls(memory.OpTerminate))
	})
}

func TestTerminatingByIDShrinksOnceOrReplaces(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 2, Desired: 3, Max: 5, ProtectNewInstances: true})
		ids, shrink := h.alive(), fleet.TerminateOptions{Shrink: true}
		h.ok(g.Terminate(h.ctx, ids[0], shrink))
		h.ok(g.Terminate(h.ctx, ids[0], shrink))
		h.settle()
		require.ErrorIs(t, g.Terminate(h.ctx, ids[0], shrink), fleetkit.ErrNotFound)
		assert.Equal(t, 2, h.status().Desired)

		require.ErrorIs(t, g.Terminate(h.ctx, ids[1], shrink), fleetkit.ErrInvalid, "that would pass the minimum")
		h.ok(g.Terminate(h.ctx, ids[1], fleet.TerminateOptions{}))
		h.boot()
		assert.Equal(t, 2, h.status().Ready)
		assert.Equal(t, ids[2:], common(ids, h.alive()))
	})
}

func TestActivitiesTellOfEachInstanceAndPageToTheEnd(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 130, Max: 300})
		h.ok(g.SetDesired(h.ctx, 251))
		h.settle()
		h.ok(g.SetDesired(h.ctx, 250))
		h.settle()
		statuses, ids := map[fleet.ActivityState]int{}, map[string]bool{}
		for cursor := fleetkit.Cursor(""); ; {
			page := must(g.Activities(h.ctx, cursor))
			assert.LessOrEqual(t, len(page.Items), 100)
			for _, a := range page.Items {
				statuses[a.State]++
				ids[a.ID] = true
				assert.Equal(t, a.State == fleet.ActivityInProgress, a.Finished.IsZero())
			}
			if cursor = page.Next; cursor == "" {
				break
			}
		}
		assert.Equal(t, map[fleet.ActivityState]int{
			fleet.ActivityInProgress: 120, fleet.ActivitySucceeded: 131, fleet.ActivityCancelled: 1,
		}, statuses)
		assert.Len(t, ids, 252)
		assert.Equal(t, "a request changed the desired capacity from 130 to 251", h.activities()[0].Reason)
		_, err := g.Activities(h.ctx, "nonsense")
		require.ErrorIs(t, err, fleetkit.ErrInvalid)

		h.boot()
		time.Sleep(43 * 24 * time.Hour)
		assert.Empty(t, h.activities())
	})
}

func TestWaitsEndWithTheirInstances(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 5})
		ids := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2})).IDs()
		var ready []fleet.Instance
		failure, steady := errors.New("still waiting"), false
		h.Go(h.ctx, func(ctx context.Context) { ready, _ = g.WaitInService(ctx, ids[0]) })
		h.Go(h.ctx, func(ctx context.Context) { _, failure = g.WaitInService(ctx, ids...) })
		h.Go(h.ctx, func(ctx context.Context) { steady = g.WaitSteady(ctx) == nil })
		h.advance(30 * time.Second)
		assert.Empty(t, ready)
		h.Compute.Kill(ids[1])
		h.advance(45 * time.Second)
		require.Len(t, ready, 1)
		assert.NotEmpty(t, ready[0].Address)
		require.ErrorIs(t, failure, fleetkit.ErrNotFound)
		assert.False(t, steady)
		h.boot()
		assert.True(t, steady)
	})
}
