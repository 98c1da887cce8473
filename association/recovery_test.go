package association_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

func sharedStore(r *rig) {
	r.Store = memory.NewSharedStore()
	r.config.Store = r.Store
}

// flakyStore asks before each commit whether to fail it, and if so whether it
// lands all the same. It hides the store's watch, and fails the read that would
// tell the writer what became of the commit.
type flakyStore struct {
	backend.Store
	fault func() (fail, land bool)
	blind atomic.Bool
}

var errStore = errors.New("connection lost")

func (s *flakyStore) Read(ctx context.Context, name string, since backend.Revision) (backend.Changes, error) {
	if s.blind.Swap(false) {
		return backend.Changes{}, errStore
	}
	return s.Store.Read(ctx, name, since)
}

func (s *flakyStore) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	var fail, land bool
	err := s.Store.Update(ctx, name, since, func(changes backend.Changes) (*backend.Commit, error) {
		commit, err := decide(changes)
		if commit != nil {
			if fail, land = s.fault(); fail && !land {
				return nil, errStore
			}
		}
		return commit, err
	})
	if fail {
		s.blind.Store(true)
		return errStore
	}
	return err
}

func (r *rig) requireEachRanOnce(nodes int) {
	r.Helper()
	require.Len(r, r.ran(), nodes)
	require.Len(r, slices.Compact(slices.Sorted(slices.Values(r.ran()))), nodes)
}

func TestACrashAtAnyCommitRunsEveryNodeOnce(t *testing.T) {
	for _, land := range []bool{false, true} {
		for at, crashed := 1, true; crashed; at++ {
			commits := 0
			simulate(t, 7, func(r *rig) {
				for range 2 {
					_ = r.manager.Put(r.ctx, spec(concurrency(3)))
					_ = r.Advance(r.ctx, time.Hour, r.manager)
					crashed = commits >= at
					r.restart()
				}
				r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 7})
				r.requireEachRanOnce(7)
				require.Equal(r, 3, r.Executor.Peak())
			}, func(r *rig) {
				r.config.Store = &flakyStore{Store: r.Store, fault: func() (bool, bool) {
					if commits++; commits == at {
						r.crash()
					}
					return commits == at, land
				}}
			})
		}
	}
}

func TestCommitsOfUnknownOutcomeLoseNothing(t *testing.T) {
	for _, land := range []bool{false, true} {
		commits := 0
		simulate(t, 20, func(r *rig) {
			for r.manager.Put(r.ctx, spec(concurrency(3))) != nil {
			}
			require.ErrorIs(r, r.Advance(r.ctx, time.Hour, r.manager), errStore)
			r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 20})
			r.requireEachRanOnce(20)
		}, plainExecutor, func(r *rig) {
			r.config.Store = &flakyStore{Store: r.Store, fault: func() (bool, bool) { commits++; return commits%2 == 0, land }}
		})
	}
}

func TestAStoreOutageAdmitsNothingAndTimesOutNothing(t *testing.T) {
	eachExecutor(t, 4, func(r *rig) {
		r.put(concurrency(2), func(s *association.Spec) { s.Timeout = 2 * time.Minute })
		r.Store.Fail(errStore)
		require.ErrorIs(r, r.Advance(r.ctx, 10*time.Minute, r.manager), errStore)
		require.Len(r, r.ran(), 2)
		r.Store.Fail(nil)
		r.advance(10 * time.Minute)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 4})
	})
}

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

func TestAnotherReplicaServesCallsAndTakesOver(t *testing.T) {
	simulate(t, 9, func(r *rig) {
		r.put(concurrency(2))
		owner, crash := r.manager, r.crash
		ownerCtx := r.ctx
		r.crash = nil
		r.restart()
		r.Inventory.Put(target.Node{ID: "hooked"})
		c := new(call)
		r.Go(r.ctx, func(ctx context.Context) { c.err, c.done = r.manager.Apply(ctx, "hooked", name), true })
		for range 130 {
			require.NoError(r, r.Advance(ownerCtx, time.Second, owner))
			r.advance(0)
		}
		c.requireSuccess(r)
		crash()
		r.advance(10 * time.Minute)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 9})
		r.requireEachRanOnce(10)
		require.Equal(r, 2, r.Executor.Peak())
	}, sharedStore)
}

func TestKeysAreNotReusedAfterARestore(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.put(concurrency(1))
		restore := r.Store.Backup()
		r.advance(150 * time.Second)
		restore()
		r.advance(time.Hour)
		require.True(r, r.execution(association.Latest).State.Final())
		require.Equal(r, association.NodeSucceeded, r.last(id(3)).State)
		keys := map[string]bool{}
		for _, run := range r.Executor.Runs() {
			require.False(r, keys[run.Key])
			keys[run.Key] = true
		}
	})
}

func TestRunHandsOverCleanly(t *testing.T) {
	eachExecutor(t, 4, func(r *rig) {
		run := func(d time.Duration) {
			ctx, cancel := context.WithTimeout(r.ctx, d)
			defer cancel()
			require.NoError(r, r.manager.Run(ctx))
			r.restart()
		}
		require.NoError(r, r.manager.Put(r.ctx, spec(concurrency(2))))
		run(30 * time.Second)
		run(5 * time.Minute)
		r.requireEachRanOnce(4)
		if r.config.Executor == r.Resumer {
			r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 4})
			require.Zero(r, r.Resumer.Unforgotten())
		} else {
			r.requireLatest(association.ExecutionFailed, association.Counts{Succeeded: 2, Unknown: 2})
		}
	})
}
