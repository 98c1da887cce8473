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

func TestAHandOverIsNotHeldUpByANodeThatWillNotForget(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inject(memory.Hang(memory.OpForget))
		r.put(concurrency(1))
		r.advance(0)
		replicas := []memory.Manager{r.manager}
		for range 8 { // One of them is preferred, and takes over when the first command ends.
			other, err := association.New(r.config)
			require.NoError(r, err)
			replicas = append(replicas, other)
		}
		require.NoError(r, r.Advance(r.ctx, 3*time.Minute, replicas...))
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
	}, sharedStore)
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

func TestARestoredCommandIsNotSentAgain(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		restore := r.Store.Backup()
		r.advance(5 * time.Minute)
		restore()
		r.advance(2 * time.Hour)
		r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1})
		r.requireEachRanOnce(1)
	}, plainExecutor)
}
