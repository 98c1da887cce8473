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
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

func canary(id string) target.Node {
	n := prod(id)
	n.Tags["ring"] = "canary"
	return n
}

func waves(list ...association.Wave) func(*association.Spec) {
	return func(s *association.Spec) {
		s.Waves = list
		if list[0].Value != "" {
			s.WaveTag = "ring"
		}
	}
}

var canaryFirst = waves(association.Wave{Value: "canary"})

// retry retries nodes, and returns the execution once it has ended.
func (r *rig) retry(nodes ...string) association.Execution {
	r.Helper()
	id, err := r.manager.Retry(r.ctx, name, nodes...)
	require.NoError(r, err)
	r.advance(time.Hour)
	return r.execution(id)
}

func TestACanaryThatDidNotSucceedHoldsBackTheRest(t *testing.T) {
	for title, fault := range map[string]memory.Fault{
		"fails":          memory.FailCommand(1),
		"is unreachable": memory.Fail(memory.OpExecute, backend.ErrUnreachable),
	} {
		t.Run(title, func(t *testing.T) {
			simulate(t, 2, func(r *rig) {
				r.Inventory.Put(canary("x"))
				lift := r.Inject(fault.On("x"))
				r.put(canaryFirst)
				r.advance(time.Hour)
				r.Inventory.Put(prod("late"))
				r.advance(time.Hour)
				require.Equal(r, 3, r.retry().Counts.Dropped, "a retry obeys the waves too")
				require.Subset(r, []string{"x"}, r.ran())
				require.Equal(r, association.CauseWave, r.execution(association.Latest).Stop)
				require.Equal(r, `no node of wave "ring=canary" succeeded`, r.status().Held)

				lift()
				require.Equal(r, association.Counts{Succeeded: 4}, r.retry().Counts)
				require.Equal(r, association.Succeeded, r.status().State)
				require.Empty(r, r.status().Held)
			})
		})
	}
}

func TestACanaryThatFailedInApplyHoldsBackTheRest(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inventory.Put(canary("x"))
		r.Inject(memory.FailCommand(1).On("x"))
		require.NoError(r, r.manager.Put(r.ctx, spec(canaryFirst)))
		r.apply("x", name)
		r.advance(time.Hour)
		require.Equal(r, []string{"x"}, r.ran())
	})
}

func TestWavesThatDoNotFitRunNothing(t *testing.T) {
	for _, order := range [][]string{{"Canary"}, {"staging", "canary"}, {"canary", "REST"}} {
		simulate(t, 2, func(r *rig) {
			rest := prod("y")
			rest.Tags["ring"] = "rest"
			r.Inventory.Put(canary("x"), rest)
			misfit := func(s *association.Spec) { s.WaveTag, s.WaveOrder = "ring", order }
			_, err := r.manager.Preview(r.ctx, spec(misfit))
			require.ErrorIs(r, err, fleetkit.ErrInvalidTarget)
			r.put(misfit)
			r.Inventory.Put(prod("late"))
			r.advance(time.Hour)
			require.Equal(r, association.CauseInvalidTarget, r.execution(association.Latest).Stop)
			require.Equal(r, association.Failed, r.status().State)
			require.Empty(r, r.ran())
		})
	}
}

func TestWavesBySizeBakeAndWaitForApproval(t *testing.T) {
	simulate(t, 10, func(r *rig) {
		r.Inventory.Put(offline(id(0)))
		r.put(waves(association.Wave{Size: ratecontrol.Count(1), Bake: 10 * time.Minute}, association.Wave{Size: ratecontrol.Percent(20), Approve: true}))
		r.advance(5 * time.Minute)
		require.Equal(r, []string{id(1)}, r.ran())
		require.Equal(r, start.Add(11*time.Minute), r.status().Running.BakeUntil)
		require.ErrorIs(r, r.manager.Approve(r.ctx, name, association.Latest, "wave 1"), fleetkit.ErrConflict)
		r.restart()
		r.advance(time.Hour)
		require.Equal(r, []time.Duration{0, 11 * time.Minute, 11 * time.Minute}, r.starts())
		require.True(r, r.status().Running.AwaitingApproval)

		shown, err := r.manager.Waves(r.ctx, name)
		require.NoError(r, err)
		require.Len(r, shown, 3)
		require.Equal(r, association.WaveStatus{
			Name: "wave 2", Counts: association.Counts{Succeeded: 2},
			Nodes: []association.NodeStatus{{ID: id(2), State: association.NodeSucceeded}, {ID: id(3), State: association.NodeSucceeded}},
		}, shown[1])
		require.Equal(r, association.Counts{Pending: 7}, shown[2].Counts)

		require.ErrorIs(r, r.manager.Approve(r.ctx, name, association.Latest, "wave 1"), fleetkit.ErrConflict)
		require.NoError(r, r.manager.Approve(fleetkit.WithActor(r.ctx, "ann"), name, association.Latest, "wave 2"))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 9, Unreachable: 1})
		require.Equal(r, []association.Action{{Time: start.Add(65 * time.Minute), Actor: "ann", Name: "Approve", Execution: 1, Detail: "wave 2"}},
			all(r, r.manager.Actions))
	})
}

func TestAWaveHasItsOwnErrorLimit(t *testing.T) {
	for failing, want := range map[string]association.Counts{
		id(1): {Succeeded: 1, Failed: 1, Dropped: 4},
		id(3): {Succeeded: 5, Failed: 1},
	} {
		simulate(t, 6, func(r *rig) {
			r.Inject(memory.FailCommand(1).On(failing))
			r.put(concurrency(1), waves(association.Wave{Size: ratecontrol.Count(3), MaxErrors: ratecontrol.Count(0)}))
			r.advance(time.Hour)
			r.requireLatest(association.ExecutionFailed, want)
		})
	}
}

func TestAGateIsToldWhatIsNext(t *testing.T) {
	var asked []string
	simulate(t, 3, func(r *rig) {
		r.Inventory.Put(canary("x"))
		r.put(canaryFirst, concurrency(2), func(s *association.Spec) { s.Gates = []association.GateRef{{Name: "quorum"}} })
		r.advance(time.Hour)
		require.Equal(r, []string{"ring=canary: x", ": n000 n001", ": n002"}, asked)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 3, Skipped: 1})
	}, func(r *rig) {
		r.config.Gates = map[string]association.Gate{"quorum": association.NodeGateFunc(func(_ context.Context, next association.Next) (bool, error) {
			words := []string{next.Wave + ":"}
			for _, n := range next.Nodes {
				words = append(words, n.ID)
			}
			asked = append(asked, strings.Join(words, " "))
			return next.Nodes[0].ID != id(2), nil
		})}
	})
}

func TestACancelHoldsUntilTheNextExecution(t *testing.T) {
	for _, at := range []time.Duration{time.Second, time.Hour} { // while it runs, and once it has ended
		simulate(t, 2, func(r *rig) {
			r.Inventory.Put(offline(id(0)))
			r.put()
			r.advance(at)
			require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
			r.advance(time.Hour)
			r.restart()
			r.Inventory.Put(prod(id(0)), prod("late"))
			r.advance(time.Hour)
			require.Equal(r, []string{id(1)}, r.ran())
			require.Equal(r, "execution 1 was cancelled", r.status().Held)
			r.startByHand()
			r.advance(time.Hour)
			r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3})
		})
	}
}

func TestPauseResumeAndConcurrency(t *testing.T) {
	simulate(t, 5, func(r *rig) {
		r.put(concurrency(1))
		require.NoError(r, r.manager.Pause(r.ctx, name, association.Latest))
		r.restart()
		r.advance(time.Hour)
		require.True(r, r.status().Running.Paused)
		require.ErrorIs(r, r.manager.SetConcurrency(r.ctx, name, 1, ratecontrol.Count(0)), fleetkit.ErrInvalid)
		require.NoError(r, r.manager.SetConcurrency(r.ctx, name, 1, ratecontrol.Percent(60)))
		require.NoError(r, r.manager.Resume(r.ctx, name, 1))
		r.advance(time.Hour)
		require.Equal(r, []time.Duration{0, time.Hour, time.Hour, time.Hour, time.Hour + time.Minute}, r.starts())
		require.EqualValues(r, 1, r.status().Version)
		require.ErrorIs(r, r.manager.Pause(r.ctx, name, association.Latest), fleetkit.ErrConflict)
		require.ErrorIs(r, r.manager.Pause(r.ctx, name, 9), fleetkit.ErrNotFound)
	})
}

func TestRetryRunsOnlyWhatDidNotSucceed(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.Inject(memory.FailCommand(1).On(id(1)).Once())
		r.put(concurrency(1), maxErrors(0))
		_, err := r.manager.Retry(r.ctx, name)
		require.ErrorIs(r, err, fleetkit.ErrConflict)
		r.advance(time.Hour)

		require.Equal(r, association.Counts{Succeeded: 1}, r.retry(id(1), id(1)).Counts)
		r.Inventory.Put(prod("late"))
		r.advance(time.Hour)
		require.Equal(r, []string{id(0), id(1), id(1)}, r.ran(), "the others stay held")

		require.Equal(r, association.Counts{Succeeded: 3}, r.retry().Counts)
		require.Equal(r, association.Succeeded, r.status().State)
		require.Empty(r, r.nonCompliant())
		require.Equal(r, association.ExecutionNoTargets, r.retry().State)
	})
}

func TestSummariesShowWhatNeedsAttention(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.put(func(s *association.Spec) { s.Name = "another" })
		require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
		r.advance(time.Hour)
		summaries, err := r.manager.Summaries(r.ctx)
		require.NoError(r, err)
		require.Len(r, summaries, 2)
		require.Equal(r, association.Succeeded, summaries[0].State)
		require.Equal(r, association.Summary{
			Name: name, State: association.Pending, Nodes: association.Counts{Cancelled: 2},
			Latest: r.status().Latest, Held: "execution 1 was cancelled",
		}, summaries[1])
	})
}

func TestCancellingLatestAgainStopsARetry(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inject(memory.FailCommand(1).Times(2))
		r.put(concurrency(1))
		require.NoError(r, r.manager.Cancel(r.ctx, name, r.startByHand()))
		r.advance(time.Hour)
		retry, err := r.manager.Retry(r.ctx, name)
		require.NoError(r, err)
		r.advance(time.Second)
		require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
		r.advance(time.Hour)
		require.Equal(r, association.Counts{Cancelled: 2}, r.execution(retry).Counts)
	})
}

func TestCancellingLatestStopsARetryAfterASuccess(t *testing.T) {
	for _, wait := range []bool{false, true} {
		simulate(t, 2, func(r *rig) {
			r.put(concurrency(1))
			r.advance(time.Hour)
			retry, err := r.manager.Retry(r.ctx, name, id(0), id(1))
			require.NoError(r, err)
			if wait {
				r.advance(time.Second)
			}
			require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
			r.advance(time.Hour)
			require.Equal(r, association.ExecutionCancelled, r.execution(retry).State)
		})
	}
}

func TestADeadNodeIsNotTheCanaryAgain(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		lift := r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).On(id(0)))
		one := association.Wave{Size: ratecontrol.Count(1)}
		r.put(waves(one, one))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Unreachable: 1, Dropped: 3})
		require.Equal(r, association.Counts{Succeeded: 3, Unreachable: 1}, r.retry().Counts)

		require.Equal(r, association.Counts{Unreachable: 1}, r.retry().Counts)
		require.Empty(r, r.status().Held, "the waves have passed")
		lift()
		r.advance(time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestAPauseHoldsANodeThatReturnsAfterTheLastHasEnded(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inventory.Put(offline(id(0)))
		r.put()
		require.NoError(r, r.manager.Pause(r.ctx, name, association.Latest))
		r.advance(time.Hour)
		r.Inventory.Put(prod(id(0)))
		r.advance(time.Hour)
		require.Equal(r, []string{id(1)}, r.ran())
		require.NoError(r, r.manager.Resume(r.ctx, name, association.Latest))
		r.advance(time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestRetryingAMistypedNodeLeavesTheAssociationCompliant(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		for range 2 {
			require.Equal(r, association.Counts{Succeeded: 1, Skipped: 1}, r.retry(id(0), "typo").Counts)
			require.Equal(r, association.Succeeded, r.status().State)
		}
	})
}
