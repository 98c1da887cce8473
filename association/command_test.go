package association_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/idle"
)

func TestACommandThatCannotBeResumedIsUnknownAndHoldsItsSlot(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.restart()
		r.advance(59 * time.Minute)
		r.requireLatest(association.ExecutionRunning, association.Counts{Unknown: 1, Pending: 1})
		require.Equal(r, []string{id(0)}, r.status().Stuck)
		r.advance(5 * time.Minute)
		r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Succeeded: 1})
		require.Empty(r, r.status().Stuck)
	}, plainExecutor)
}

func TestClearFreesAHeldSlot(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.restart()
		r.advance(0)
		require.NoError(r, r.manager.Clear(r.ctx, name, id(0)))
		r.advance(time.Minute)
		r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Succeeded: 1})
	}, plainExecutor)
}

func TestAnUnknownOutcomeAfterACrashSpendsTheBudget(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.put(concurrency(1), maxErrors(0))
		r.restart()
		r.advance(2 * time.Hour)
		r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Dropped: 2})
	}, plainExecutor)
}

func TestWorkThatOutlastsItsDeadline(t *testing.T) {
	for _, release := range []string{"returns", "cleared"} {
		var returns idle.Signal
		var sent []string
		simulate(t, 2, func(r *rig) {
			defer returns.Fire()
			r.put(concurrency(1), func(s *association.Spec) { s.Timeout = time.Minute })
			r.advance(119 * time.Second)
			require.Equal(r, []string{id(0)}, sent, "the slot is held through the grace period")
			r.advance(time.Second)
			r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Succeeded: 1})

			r.startByHand()
			require.Equal(r, association.CauseStuck, r.last(id(0)).Cause)
			require.ErrorContains(r, r.apply(id(0), name).err, "has not returned")
			if release == "returns" {
				returns.Fire()
			} else {
				require.NoError(r, r.manager.Clear(r.ctx, name, id(0)))
			}
			r.advance(0)
			require.Equal(r, []string{id(0), id(1), id(1), id(0)}, sent)
		}, func(r *rig) {
			r.config.Executor = backend.ExecutorFunc(func(ctx context.Context, c backend.Command) (backend.Result, error) {
				if sent = append(sent, c.Node.ID); len(sent) == 1 {
					return backend.Result{}, idle.Wait(context.WithoutCancel(ctx), nil, returns.Next(), time.Time{})
				}
				return backend.Result{}, nil
			})
		})
	}
}

func TestALostReplyIsResumed(t *testing.T) {
	for _, fault := range []memory.Fault{memory.LoseReply(memory.OpExecute), memory.LandLate(memory.OpExecute, time.Minute)} {
		simulate(t, 3, func(r *rig) {
			r.Inject(fault.Times(4))
			r.put(concurrency(1))
			r.advance(time.Hour)
			r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3})
			r.requireEachRanOnce(3)
		})
	}
}

func TestANodeLostAfterItsCommandWasSentCounts(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1), maxErrors(0))
		r.Inventory.Put(offline(id(0)))
		r.restart()
		r.advance(2 * time.Hour)
		r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Dropped: 1})
		require.Empty(r, r.status().Stuck)
	})
}

func TestAResumedCommandKeepsTheDocumentThatItWasAdmittedWith(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		lift := r.Inject(memory.Hang(memory.OpExecute))
		r.put(document("v1"))
		r.put(document("v2"))
		r.put(document("v3"))
		r.restart()
		lift()
		r.advance(time.Hour)
		require.Equal(r, []string{"v1 n000", "v3 n000"}, r.lines())
	})
}

func TestACancelledCommandIsNotStartedByItsResumption(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		lift := r.Inject(memory.Hang(memory.OpExecute))
		r.put()
		r.restart()
		lift()
		require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
		r.advance(time.Minute)
		r.requireLatest(association.ExecutionCancelled, association.Counts{Cancelled: 1})
		require.Empty(r, r.ran())
	})
}

// panicky is a resumer that starts a command and then panics.
type panicky struct{ *memory.Resumer }

func (p panicky) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	gone, cancel := idle.WithTimeout(ctx, clock.New(), time.Second)
	defer cancel()
	_, _ = p.Resumer.Resume(gone, cmd)
	panic("boom")
}

func TestAResumerThatPanicsHasItsCommandStopped(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.advance(5 * time.Second)
		r.requireLatest(association.ExecutionFailed, association.Counts{Failed: 2})
		require.Equal(r, 1, r.Executor.Peak())
	}, func(r *rig) { r.config.Executor = panicky{r.Resumer} })
}

func TestARefusalFailsACommandOnlyIfItNeverStarted(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrPermanent).On(id(0)).For(10*time.Minute), memory.Fail(memory.OpExecute, backend.ErrPermanent).On(id(1)))
		r.restart()
		r.advance(time.Hour)
		require.Equal(r, association.NodeSucceeded, r.last(id(0)).State)
		require.Equal(r, association.NodeFailed, r.last(id(1)).State)
	})
}

func TestADeleteJustAfterARolloutLeavesNothingOnTheNodes(t *testing.T) {
	for _, staysUp := range []time.Duration{0, time.Minute} {
		simulate(t, 2, func(r *rig) {
			r.Inject(memory.Delay(memory.OpForget, time.Second))
			require.NoError(r, r.manager.Put(r.ctx, spec()))
			ctx, stop := context.WithCancel(r.ctx)
			var running errgroup.Group
			running.Go(func() error { return r.manager.Run(ctx) })
			_, err := r.manager.Wait(ctx, name, association.Latest)
			require.NoError(r, err)
			require.NoError(r, r.manager.Delete(ctx, name))
			synctest.Wait()
			time.Sleep(staysUp)
			stop()
			require.NoError(r, running.Wait())
			require.Zero(r, r.Resumer.Unforgotten())
		})
	}
}

func TestShutdownForgetsWhatIsStored(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inject(memory.Hang(memory.OpForget).Times(2))
		require.NoError(r, r.manager.Put(r.ctx, spec()))
		ctx, cancel := context.WithTimeout(r.ctx, 61*time.Second)
		defer cancel()
		require.NoError(r, r.manager.Run(ctx))
		require.Len(r, r.Calls(memory.OpForget), 4)
		require.Zero(r, r.Resumer.Unforgotten())
	})
}
