package fleet_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestDeletingMidLaunchLeavesNothingToTheNextGroup(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Delay(memory.OpLaunch, 100*time.Second).Once())
		p := h.pool(fleet.Spec{Min: 2, Max: 4}, fleet.Sessions{})
		h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
		var waited error
		h.Go(h.ctx, func(ctx context.Context) { _, waited = p.AcquireWith(ctx, "waiter", fleet.AcquireOptions{Wait: true}) })
		h.settle()
		require.Equal(t, 1, h.status().Pool.Waiting)
		assert.Len(t, h.activities(), 2, "the launch and the refresh are in progress")

		for range 2 {
			h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}))
		}
		h.settle()
		require.ErrorIs(t, waited, fleetkit.ErrConflict)
		_, err := p.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})
		require.ErrorIs(t, err, fleetkit.ErrConflict)
		assert.Equal(t, fleet.RefreshCancelled, h.status().Refresh.State)
		h.advance(30 * time.Second)
		assert.Equal(t, 2, h.Compute.Launched())
		assert.Empty(t, h.alive())

		must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Max: 4}}))
		assert.Zero(t, h.status().Pool.Demand)
		assert.Nil(t, h.status().Refresh)
	})
}

func TestARefreshCatchesALaunchThatBeganBeforeTheEdit(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.Delay(memory.OpLaunch, 100*time.Second).Once())
		h.pool(fleet.Spec{Min: 4, Max: 4, Template: backend.Template{Version: "1"}}, fleet.Sessions{SessionsPerInstance: 2})
		p := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{
			Spec:     fleet.Spec{Name: "g", Min: 4, Max: 4, Template: backend.Template{Version: "2"}},
			Sessions: fleet.Sessions{SessionsPerInstance: 4},
		}))
		h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
		h.advance(10 * time.Minute)
		assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
		require.Len(t, h.instances(), 1)
		assert.Equal(t, "2", h.instances()[0].Template.Version)
		assert.Equal(t, 4, h.status().Pool.Available)
	})
}

func TestWaitersOnTwoReplicasShareOneLine(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Store = memory.NewSharedStore() })
		pass := func(d time.Duration) { time.Sleep(d); synctest.Wait() }
		go func() { assert.NoError(t, h.manager.Run(h.ctx)) }()
		here := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Min: 1, Max: 1}}))
		h.ok(here.WaitSteady(h.ctx))
		there := must(must(fleet.New(h.config)).Pool(h.ctx, "g")) // It serves calls, but does not run.
		holder := must(here.Acquire(h.ctx, "holder"))
		for i, p := range []*fleet.Pool{there, here, there} {
			go func() { _, _ = p.AcquireWith(h.ctx, abc[i], fleet.AcquireOptions{Wait: true}) }()
			pass(time.Second)
		}
		pass(3 * time.Minute)
		assert.Equal(t, 4, h.status().Pool.Demand)
		for _, next := range abc {
			h.ok(here.Release(h.ctx, holder))
			pass(3 * time.Second)
			var err error
			holder, err = here.Session(h.ctx, next)
			require.NoError(t, err)
		}
	})
}

// throttledInReply reports throttling beside a successful reply, as EC2 can.
type throttledInReply struct{ backend.Compute }

func (throttledInReply) Launch(context.Context, backend.LaunchRequest) (backend.LaunchResult, error) {
	return backend.LaunchResult{Failures: []backend.LaunchFailure{{Err: backend.ErrThrottled}}}, nil
}

func TestThrottlingInsideAReplyIsNoSignOfCapacity(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Compute = throttledInReply{c.Compute} })
		h.running(fleet.Spec{Min: 1, Max: 1})
		assert.Empty(t, h.status().Backoffs)
		assert.InDelta(t, 7, len(eventsOf[fleetkit.LaunchFinished](h)), 4, "it retries, with growing pauses")
	})
}

func TestASynchronousLaunchCannotTakeAPoolPastItsInstances(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 1, Max: 4}, fleet.Sessions{SessionsPerInstance: 4})
		_, err := p.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1})
		require.ErrorIs(t, err, fleetkit.ErrLimit)
		assert.Equal(t, 1, h.Compute.Launched())
	})
}

// afterCommit calls a function after each commit, and reports its error as the
// store's.
type afterCommit struct {
	backend.Store
	then func() error
}

func (s afterCommit) Update(ctx context.Context, partition string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	if err := s.Store.Update(ctx, partition, since, decide); err != nil {
		return err
	}
	return s.then()
}

func TestAWaiterWhoseGrantIsInDoubtIsNotToldThatThereWasNoSlot(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		down, granting := errors.New("connection reset"), false
		var giveUp context.CancelFunc
		h.restart(func(c *fleet.Config) {
			c.Store = afterCommit{h.Store, func() error {
				if !granting {
					return nil
				}
				giveUp()
				h.Store.Fail(down)
				return down
			}}
		})
		p := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{})
		holder := must(p.Acquire(h.ctx, "holder"))
		var err error
		h.Go(h.ctx, func(ctx context.Context) {
			ctx, giveUp = context.WithCancel(ctx)
			_, err = p.AcquireWith(ctx, "waiter", fleet.AcquireOptions{Wait: true})
		})
		h.settle()
		h.ok(p.Release(h.ctx, holder))
		granting = true
		h.ok(h.Settle(h.ctx)) // Only the waiter runs.
		require.ErrorIs(t, err, down)
		require.NotErrorIs(t, err, backend.ErrNoCapacity)
		h.Heal()
		must(p.Session(h.ctx, "waiter"))
	})
}
