package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func drainHook(onTimeout fleet.HookResult) []fleet.Hook {
	return []fleet.Hook{{Name: "drain", On: fleet.OnTerminate, Func: "f", Timeout: 10 * time.Minute, OnTimeout: onTimeout}}
}

func TestAFailedTerminateHookIsCalledAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var calls atomic.Int64
		h.restart(withHook("f", func(context.Context, fleet.Instance, fleet.Hook) error {
			if calls.Add(1) <= 3 {
				return errors.New("registry is down")
			}
			return nil
		}))
		h.ok(h.running(fleet.Spec{Desired: 1, Max: 1, Hooks: drainHook("")}).SetDesired(h.ctx, 0))
		h.advance(2 * time.Second)
		assert.Contains(t, h.activities()[0].Message, "registry is down")
		h.restart()
		h.advance(time.Minute)
		assert.Empty(t, h.alive())
		assert.Equal(t, []any{int64(4), fleet.ActivitySucceeded}, []any{calls.Load(), h.activity("Terminating instance i-000001").State})
	})
}

func TestATerminateHookThatFailsUntilItsTimeoutIsRecordedAsAFailure(t *testing.T) {
	for _, onTimeout := range []fleet.HookResult{fleet.Abandon, fleet.Continue} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.restart(withHook("f", func(context.Context, fleet.Instance, fleet.Hook) error { return errors.New("registry is down") }))
			h.ok(h.running(fleet.Spec{Desired: 1, Max: 1, Hooks: drainHook(onTimeout)}).SetDesired(h.ctx, 0))
			h.advance(9 * time.Minute)
			assert.Len(t, h.alive(), 1)
			assert.Contains(t, fmt.Sprint(h.status().Problems), "registry is down")
			h.advance(2 * time.Minute)
			assert.Empty(t, h.alive())
			a := h.activity("Terminating instance i-000001")
			assert.Equal(t, []any{fleet.ActivityFailed, "it was terminated, but hook drain timed out: registry is down"}, []any{a.State, a.Message})
		})
	}
}

func TestATerminateHookCanRefuseWhileItsMachineIsBusy(t *testing.T) {
	for name, c := range map[string]struct {
		begin           func(*host, *fleet.Pool)
		meanwhile, then int // instances
	}{
		"scale-in": {func(h *host, p *fleet.Pool) { h.ok(p.SetDesired(h.ctx, 0)) }, 1, 0},
		"refresh":  {func(h *host, p *fleet.Pool) { h.ok(p.StartRefresh(h.ctx, fleet.Refresh{})) }, 2, 1},
		"spent":    {func(h *host, p *fleet.Pool) { h.ok(p.Discard(h.ctx, must(p.Acquire(h.ctx, "s")))) }, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				var idle atomic.Bool
				h.restart(withHook("f", func(_ context.Context, in fleet.Instance, _ fleet.Hook) error {
					if in.ID == "i-000001" && !idle.Load() {
						return fmt.Errorf("the runner has a job: %w", fleet.ErrBusy)
					}
					return nil
				}))
				p := h.pool(fleet.Spec{Desired: 1, Max: 5, Hooks: drainHook("")}, fleet.Sessions{})
				c.begin(h, p)
				h.advance(30 * time.Minute)
				assert.Equal(t, fleet.InService, h.stateOf("i-000001"))
				assert.Equal(t, []int{c.meanwhile, c.meanwhile, c.meanwhile - 1}, []int{len(h.alive()), h.Compute.Launched(), h.status().Pool.Available})
				assert.Equal(t, fleet.ActivityCancelled, h.activity("Terminating instance i-000001").State)
				require.ErrorIs(t, p.Terminate(h.ctx, "i-000001", fleet.TerminateOptions{}), fleet.ErrBusy)

				idle.Store(true)
				h.advance(11 * time.Minute)
				assert.NotContains(t, h.alive(), "i-000001")
				assert.Len(t, h.alive(), c.then)
				if refresh := h.status().Refresh; refresh != nil {
					assert.Equal(t, []any{fleet.RefreshSucceeded, 1}, []any{refresh.State, refresh.Replaced})
				}
			})
		})
	}
}

func TestOnlyARemovalThatTheGroupChoseCanBeRefused(t *testing.T) {
	for name, insist := range map[string]func(*host, *fleet.Group) error{
		"nobody insists": nil,
		"terminated":     func(h *host, g *fleet.Group) error { return g.Terminate(h.ctx, "i-000001", fleet.TerminateOptions{}) },
		"deleted":        func(h *host, _ *fleet.Group) error { return h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				g := h.running(fleet.Spec{Desired: 1, Max: 1, Hooks: []fleet.Hook{{Name: "drain", On: fleet.OnTerminate}}})
				h.ok(g.SetDesired(h.ctx, 0))
				h.settle()
				if insist == nil {
					h.ok(g.CompleteHook(h.ctx, "i-000001", "drain", fleet.Refuse))
					assert.Equal(t, fleet.InService, h.stateOf("i-000001"))
					return
				}
				h.ok(insist(h, g))
				require.ErrorIs(t, g.CompleteHook(h.ctx, "i-000001", "drain", fleet.Refuse), fleetkit.ErrConflict)
				assert.Equal(t, fleet.AwaitingTerminateHooks, h.stateOf("i-000001"))
			})
		})
	}
}

func TestASingleUseInstanceWhoseRemovalWasRefusedGetsNoSession(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 1, Max: 2, Hooks: []fleet.Hook{{Name: "drain", On: fleet.OnTerminate}}}, fleet.Sessions{ReplaceAfter: 1})
		h.ok(p.SetDesired(h.ctx, 0))
		h.settle()
		h.ok(p.CompleteHook(h.ctx, "i-000001", "drain", fleet.Refuse))
		h.ok(p.SetDesired(h.ctx, 1))
		h.advance(5 * time.Minute)
		assert.NotEqual(t, "i-000001", must(p.Acquire(h.ctx, "s")).Instance)
	})
}
