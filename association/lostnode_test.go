package association_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func recordsOnNodes(r *rig) { r.Resumer.KeepRecordsOnNodes() }

func TestAConfirmedTerminationFreesTheSlot(t *testing.T) {
	for planned, want := range map[bool]association.Counts{true: {Skipped: 1, Succeeded: 2}, false: {Failed: 1, Dropped: 2}} {
		test := func(r *rig) {
			r.Inject(memory.HangCommand().On(id(0)))
			r.put(concurrency(1), maxErrors(0))
			r.Inventory.Terminate(backend.Termination{ID: id(0), Planned: planned, Reason: "spot"})
			r.advance(3 * time.Minute)
			require.Equal(r, want, r.execution(association.Latest).Counts)
			require.Equal(r, association.CauseTerminated, r.last(id(0)).Cause)
			require.Empty(r, r.status().Stuck)
			require.Equal(r, planned, r.status().State == association.Succeeded)
		}
		eachInventory(t, 3, test)
		simulate(t, 3, test, plainExecutor)
	}
}

func TestATerminatedNodeStillGetsItsHostCleanUp(t *testing.T) {
	var b balancer
	simulate(t, 1, func(r *rig) {
		r.put(patchNight)
		r.advance(90 * time.Second)
		r.Inventory.Terminate(backend.Termination{ID: id(0), Planned: true})
		r.advance(time.Minute)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Skipped: 1})
		require.False(r, b.drained[id(0)])
	}, b.install)
}

func TestACommandDoesNotStartAgainOnAReimagedNode(t *testing.T) {
	for _, work := range []func(*association.Spec){document("a"), steps(script("a"), script("b"))} {
		simulate(t, 2, func(r *rig) {
			r.put(work, concurrency(1))
			r.restart()
			r.Resumer.Reimage(id(0))
			r.advance(30 * time.Minute)
			require.Equal(r, association.NodeUnknown, r.last(id(0)).State)
			require.Equal(r, []string{id(0)}, r.ran(), "it may still be running on the old machine")
			r.advance(2 * time.Hour)
			require.Equal(r, []string{"a"}, r.did(id(0)))
			r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Succeeded: 1})
		}, recordsOnNodes)
	}
}

func TestALaterStepDoesNotRunOnAnotherMachine(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(steps(script("a"), step{Name: "swap", Call: "swap"}, script("b")))
		r.advance(2 * time.Hour)
		require.Equal(r, []string{"a"}, r.did(id(0)))
		require.Equal(r, association.NodeUnknown, r.last(id(0)).State)
	}, recordsOnNodes, func(r *rig) {
		r.config.Funcs = map[string]association.Func{"swap": func(context.Context, association.Call) error { r.Resumer.Reimage(id(0)); return nil }}
	})
}

func TestNothingIsSentToAnAddressThatAnotherNodeHasTaken(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		old := prod("old")
		old.Address = "10.0.0.7"
		r.Inventory.Put(old)
		r.put()
		r.restart()
		r.Inventory.Remove("old")
		r.Inventory.Put(target.Node{ID: "new", Address: old.Address})
		r.advance(3 * time.Hour)
		require.Equal(r, association.NodeUnknown, r.last("old").State, "its result must not come from that address")
	})
}

func TestAScriptThatSurvivesKeepsItsSlot(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Executor.Script(func(backend.Command) memory.Outcome {
			return memory.Outcome{Duration: time.Hour, Survives: 20 * time.Minute}
		})
		r.put(concurrency(1), func(s *association.Spec) { s.Timeout = time.Minute })
		r.advance(5 * time.Minute)
		r.restart()
		r.advance(10 * time.Minute)
		status := r.status()
		require.Equal(r, []string{id(0)}, status.Stuck)
		require.Len(r, status.Problems, 1)
		require.Equal(r, association.NodeRunning, r.last(id(0)).State)
		r.advance(10 * time.Minute)
		require.Equal(r, association.NodeTimedOut, r.last(id(0)).State)
		require.Equal(r, 1, r.Executor.Peak())

		require.NoError(r, r.manager.Clear(r.ctx, name, id(1)))
		r.advance(time.Second)
		r.requireLatest(association.ExecutionFailed, association.Counts{TimedOut: 2})
		require.Empty(r, r.status().Problems)
	})
}

func TestARefusedLoginIsAnErrorOnlyIfItLasts(t *testing.T) {
	eachExecutor(t, 2, func(r *rig) {
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrLoginRefused).On(id(0)).For(time.Minute))
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrLoginRefused).On(id(1)))
		r.put(maxErrors(0))
		r.advance(5 * time.Minute)
		require.Equal(r, association.NodeSucceeded, r.last(id(0)).State)
		require.Equal(r, association.NodeUnreachable, r.last(id(1)).State)
		require.Equal(r, association.NoExitCode, r.last(id(1)).ExitCode)
		r.advance(10 * time.Minute)
		require.Equal(r, association.NodeFailed, r.last(id(1)).State)
		require.Contains(r, r.last(id(1)).Reason, "login refused")
	})
}

func TestRestartsDoNotPutOffADeadlineForEver(t *testing.T) {
	for _, period := range []time.Duration{50 * time.Second, 9 * time.Minute} {
		simulate(t, 1, func(r *rig) {
			r.put(func(s *association.Spec) { s.Timeout = 10 * time.Minute })
			r.Inventory.Put(offline(id(0)))
			r.apply("ghost", name)
			for range 30 * time.Minute / period {
				r.restart()
				r.advance(period)
			}
			require.Equal(r, association.NodeUnknown, r.last(id(0)).State)
			require.Equal(r, association.NodeUnreachable, r.last("ghost").State)
		})
	}
}

func TestAResultThatACrashLeftOnItsNodeIsForgotten(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		lift := r.Inject(memory.Hang(memory.OpForget))
		r.put()
		r.advance(time.Minute + time.Second)
		r.restart()
		lift()
		r.advance(time.Minute)
		require.Zero(r, r.Resumer.Unforgotten())
		require.NotContains(r, r.stored(), "Deadline")
	}, recordsOnNodes)
}

func TestRetriesOfADeadNodeEvictNothing(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).On(id(0)))
		r.put()
		r.advance(day)
		require.Len(r, all(r, r.manager.Executions), 1)
		results, err := r.manager.Results(r.ctx, name, 1, "")
		require.NoError(r, err)
		require.Len(r, results.Items, 3)
		require.Less(r, time.Since(r.last(id(0)).Finished), 11*time.Minute)

		r.startByHand()
		r.advance(time.Hour)
		results, err = r.manager.Results(r.ctx, name, 1, "")
		require.NoError(r, err)
		require.True(r, results.Pruned)
		r.startByHand()
		r.advance(time.Hour)
		_, err = r.manager.Results(r.ctx, name, 1, "")
		require.ErrorIs(r, err, fleetkit.ErrPruned)
	}, func(r *rig) { r.config.Retention = association.Retention{Executions: 5, Results: 5} })
}

func TestBinaryOutputIsStoredCompactly(t *testing.T) {
	output := strings.Repeat("\x00", 60_000)
	simulate(t, 1, func(r *rig) {
		r.Executor.Script(func(backend.Command) memory.Outcome {
			return memory.Outcome{Result: backend.Result{ExitCode: 1, Output: output}}
		})
		r.put()
		require.Equal(r, output, r.last(id(0)).Output)
		require.Less(r, len(r.stored()), len(output)*3/2)
	})
}

func TestANodeThatMissedTheLatestExecutionIsNotCompliant(t *testing.T) {
	for title, c := range map[string]struct {
		miss func(*rig)
		want []string
	}{
		"dropped": {func(r *rig) {
			r.Inject(memory.FailCommand(1).Once())
			r.advance(day)
		}, []string{id(0), id(1)}},
		"out of the inventory": {func(r *rig) {
			r.Inventory.Remove(id(1))
			r.advance(day)
			r.Inventory.Put(prod(id(1)))
		}, []string{id(1)}},
		"the manager was down": {func(r *rig) {
			r.restart()
			time.Sleep(day)
		}, []string{id(0), id(1)}},
	} {
		t.Run(title, func(t *testing.T) {
			simulate(t, 2, func(r *rig) {
				r.put(onlyAt(daily), concurrency(1), maxErrors(0))
				r.advance(day)
				require.Empty(r, r.nonCompliant())
				c.miss(r)
				r.advance(time.Second)
				require.Equal(r, c.want, r.nonCompliant())
				r.retry()
				require.Empty(r, r.nonCompliant())
			})
		})
	}
}

func (r *rig) nonCompliant() (ids []string) {
	for _, f := range all(r, r.manager.NonCompliant) {
		ids = append(ids, f.Node)
	}
	return ids
}

func TestAnEmptyListingFailsNoNodeBetweenSteps(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(steps(script("a"), script("b")))
		r.Inject(memory.EmptyListing(memory.OpInventory))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 1})
	}, polled)
}

// slowToErase is a store whose reply to a deletion takes two seconds.
type slowToErase struct {
	backend.Store
	rig *rig
}

func (s slowToErase) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	err := s.Store.Update(ctx, name, since, decide)
	if left, _ := s.Partitions(ctx, name); err == nil && len(left) == 0 {
		return sleep(ctx, s.rig, 2*time.Second)
	}
	return err
}

func TestAResultThatArrivesAsItsAssociationIsErasedIsForgotten(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		require.NoError(r, r.manager.Delete(r.ctx, name))
		r.advance(time.Minute - time.Second)
		r.Inventory.Terminate(backend.Termination{ID: id(0), Planned: true})
		r.advance(time.Hour)
		require.Zero(r, r.Resumer.Unforgotten())
	}, func(r *rig) { r.config.Store = slowToErase{r.Store, r} })
}
