package fleet_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func (h *host) stateOf(id string) fleet.State {
	h.t.Helper()
	in, err := h.group().Instance(h.ctx, id)
	if errors.Is(err, fleetkit.ErrNotFound) {
		return fleet.Terminated
	}
	h.ok(err)
	return in.State
}

func TestAnInstancePassesThroughEveryHookInBothDirections(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 1, Max: 1, Hooks: []fleet.Hook{
			{Name: "a"}, {Name: "b"}, {Name: "c", On: fleet.OnTerminate}, {Name: "d", On: fleet.OnTerminate},
		}})
		id := h.alive()[0]
		assert.Equal(t, []string{"a", "b"}, h.instances()[0].Hooks)
		h.ok(g.CompleteHook(h.ctx, id, "b", fleet.Continue))
		require.ErrorIs(t, g.CompleteHook(h.ctx, id, "b", fleet.Continue), fleetkit.ErrNotFound)
		require.ErrorIs(t, g.CompleteHook(h.ctx, id, "a", "maybe"), fleetkit.ErrInvalid)
		assert.Equal(t, fleet.AwaitingLaunchHooks, h.stateOf(id))
		h.ok(g.CompleteHook(h.ctx, id, "a", fleet.Continue))
		h.ok(g.SetDesired(h.ctx, 0))
		h.boot()
		assert.Len(t, h.alive(), 1)
		h.ok(g.CompleteHook(h.ctx, id, "c", fleet.Abandon))
		h.settle()
		var states []string
		for _, e := range eventsOf[fleetkit.InstanceChanged](h) {
			states = append(states, e.To)
		}
		assert.Equal(t, []string{"pending", "awaiting-launch-hooks", "in-service", "awaiting-terminate-hooks", "terminating", "terminated"}, states)
	})
}

func TestAHeartbeatRestartsTheTimeoutAndExpiryAppliesTheDefault(t *testing.T) {
	for result, want := range map[fleet.HookResult]fleet.State{"": fleet.Terminated, fleet.Continue: fleet.InService} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			g := h.running(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "a", OnTimeout: result}}})
			id := h.alive()[0]
			h.advance(30 * time.Minute)
			h.ok(g.Heartbeat(h.ctx, id, "a"))
			h.advance(time.Hour - time.Second)
			assert.Equal(t, fleet.AwaitingLaunchHooks, h.stateOf(id))
			h.advance(time.Second)
			assert.Equal(t, want, h.stateOf(id))
			h.boot()
			assert.Len(t, h.alive(), 1)
		})
	}
}

func TestHeartbeatsCannotHoldAnInstanceForEver(t *testing.T) {
	for timeout, limit := range map[time.Duration]time.Duration{30 * time.Second: 3000 * time.Second, time.Hour: 48 * time.Hour} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.restart(func(c *fleet.Config) { c.PollInterval = timeout })
			g := h.running(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "a", Timeout: timeout, OnTimeout: fleet.Continue}}})
			waiting := h.instances()[0]
			for g.Heartbeat(h.ctx, waiting.ID, "a") == nil {
				h.advance(timeout / 2)
			}
			assert.Equal(t, limit, h.instances()[0].Since.Sub(waiting.Since))
		})
	}
}

func TestAHookFunctionSeesItsNodeAndAFailureIsReplacedWithBackoff(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		calls := 0
		h.restart(withHook("configure", func(ctx context.Context, in fleet.Instance, hook fleet.Hook) error {
			assert.Equal(t, []string{"base", "agent"}, hook.Args)
			assert.Contains(t, must(h.manager.Inventory(ctx)).Nodes, in.Node)
			switch calls++; calls {
			case 1:
				return errors.New("disk full")
			case 2:
				panic("a bug in the host")
			}
			return nil
		}))
		h.put(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "a", Func: "configure", Args: []string{"base", "agent"}}}})
		h.advance(70 * time.Second)
		assert.Empty(t, h.alive())
		assert.Contains(t, h.status().Backoffs[0].Reason, "hook a failed: disk full")
		h.advance(5 * time.Minute)
		assert.Equal(t, []int{3, 1}, []int{calls, h.status().Ready})
	})
}

func TestAHookFunctionRunsAgainAfterACrashUnlessItHadReturned(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var calls atomic.Int64
		h.restart(withHook("f", func(context.Context, fleet.Instance, fleet.Hook) error {
			if calls.Add(1) == 1 {
				h.crash()
			}
			return fleet.ErrAnswerLater
		}))
		h.put(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "a", Func: "f"}}})
		require.ErrorIs(t, h.Advance(h.ctx, 2*time.Minute, h.manager), context.Canceled)
		for range 2 {
			h.restart()
			h.advance(50 * time.Minute)
		}
		assert.EqualValues(t, 2, calls.Load())
		h.ok(h.group().CompleteHook(h.ctx, h.alive()[0], "a", fleet.Continue))
		assert.Equal(t, 1, h.Compute.Launched(), "each restart gave the wait a fresh period")
	})
}

func TestHookFunctionsRunInParallelAndAreCancelledWhenTheirWaitEnds(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var running atomic.Int64
		h.restart(withHook("f", func(ctx context.Context, _ fleet.Instance, _ fleet.Hook) error {
			running.Add(1)
			defer running.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		}))
		go func() { assert.NoError(t, h.manager.Run(h.ctx)) }()
		h.put(fleet.Spec{Min: 2, Max: 2, Hooks: []fleet.Hook{
			{Name: "a", Func: "f", Timeout: time.Minute, OnTimeout: fleet.Continue}, {Name: "b", Func: "f"},
		}})
		time.Sleep(90 * time.Second)
		assert.EqualValues(t, 4, running.Load())
		time.Sleep(time.Minute)
		assert.EqualValues(t, 2, running.Load())
		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}))
		h.ok(h.manager.WaitDeleted(h.ctx, "g"))
		synctest.Wait()
		assert.Zero(t, running.Load())
	})
}

func TestAHookThatLeavesTheSpecLetsGoOfItsInstances(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var cancelled error
		h.restart(withHook("f", func(ctx context.Context, _ fleet.Instance, _ fleet.Hook) error {
			cancelled = h.Sleep(ctx, 24*time.Hour)
			return cancelled
		}))
		hooks := []fleet.Hook{{Name: "out", On: fleet.OnTerminate}, {Name: "a"}, {Name: "b", Func: "f"}}
		g := h.running(fleet.Spec{Min: 1, Max: 1, Hooks: hooks})
		id := h.alive()[0]
		h.put(fleet.Spec{Min: 1, Max: 1, Hooks: hooks[:2]})
		h.settle()
		require.ErrorIs(t, cancelled, context.Canceled)
		assert.Equal(t, []string{"a"}, h.instances()[0].Hooks)
		h.put(fleet.Spec{Min: 1, Max: 1, Hooks: hooks[:1]})
		assert.Equal(t, fleet.InService, h.stateOf(id))

		h.ok(g.Terminate(h.ctx, id, fleet.TerminateOptions{}))
		assert.Equal(t, fleet.AwaitingTerminateHooks, h.stateOf(id))
		h.put(fleet.Spec{Min: 1, Max: 1})
		h.settle()
		assert.NotContains(t, h.alive(), id)
	})
}

func TestARenamedHookStillHoldsItsInstancesAndAnAnsweredOneIsNotAskedAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(withHook("f", func(context.Context, fleet.Instance, fleet.Hook) error { return nil }))
		g := h.running(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "answered"}, {Name: "old"}}})
		id := h.alive()[0]
		h.ok(g.CompleteHook(h.ctx, id, "answered", fleet.Continue))
		h.put(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "answered", Timeout: time.Minute}, {Name: "new"}}})
		assert.Equal(t, []string{"new"}, h.instances()[0].Hooks)

		h.put(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "answered"}, {Name: "new", Func: "f"}}})
		h.settle()
		assert.Equal(t, fleet.InService, h.stateOf(id), "the function that the hook was given has answered")
	})
}
