package association_test

import (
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

func TestAJoinerRunsAtOnceAndOnlyOnce(t *testing.T) {
	eachInventory(t, 1, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		r.Inventory.Put(prod("new"))
		r.advance(5 * time.Minute)
		require.Equal(r, association.TriggerJoin, r.execution(r.last("new").Execution).Trigger)

		r.Inventory.Remove("new")
		r.advance(5 * time.Minute)
		r.Inventory.Put(prod("new"))
		r.advance(5 * time.Minute)
		require.Equal(r, []string{id(0), "new"}, r.ran())
	})
}

func TestAJoinerThenRunsOnSchedule(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put(every("rate(1 hour)"))
		r.requireLatest(association.ExecutionNoTargets, association.Counts{})
		r.advance(10 * time.Minute)
		r.Inventory.Put(prod("new"))
		r.advance(time.Hour)
		require.Equal(r, []time.Duration{10 * time.Minute, time.Hour}, r.starts())
	})
}

func TestAnAutomationUnderTagsWaitsForItsSchedule(t *testing.T) {
	for want, selector := range map[time.Duration]target.Selector{time.Hour: target.Tag("env"), 0: target.All()} {
		simulate(t, 0, func(r *rig) {
			r.put(every("rate(1 hour)"), targeting(selector), func(s *association.Spec) { s.Document.Kind = backend.KindAutomation })
			r.Inventory.Put(prod("new"))
			r.advance(time.Hour)
			require.Equal(r, want, r.starts()[0])
		})
	}
}

func TestAMidRunJoinerTakesAFreeSlotOrIsDeferred(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(concurrency(2), every("rate(1 hour)"))
		r.Inventory.Put(prod("x"), prod("y"))
		r.advance(30 * time.Minute)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 2, Skipped: 1})
		require.Equal(r, association.CauseDeferred, r.last("y").Cause)
		require.Equal(r, []string{id(0), "x"}, r.ran())
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3})
		require.Equal(r, 2, r.Executor.Peak())
	})
}

func TestAMidRunJoinerQueuesWhenThereIsNoNextTime(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.Inventory.Put(prod("a"))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3})
		require.Equal(r, []string{id(0), id(1), "a"}, r.ran())
		require.Equal(r, 1, r.Executor.Peak())
	})
}

func TestJoinersShareTheErrorBudget(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.Inject(memory.FailCommand(1))
		r.put(maxErrors(1))
		for _, node := range []string{"a", "b"} {
			r.advance(time.Hour)
			r.Inventory.Put(prod(node))
		}
		r.advance(time.Hour)
		require.Equal(r, []string{id(0), "a"}, r.ran())
		require.Equal(r, association.NodeDropped, r.last("b").State)
	})
}

func TestASpentPercentBudgetStaysSpentAsTheTargetGrows(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.Inject(memory.FailCommand(1))
		r.put(func(s *association.Spec) { s.MaxErrors = ratecontrol.Percent(50) })
		r.advance(time.Hour)
		r.Inventory.Put(prod("a"), prod("b"), prod("c"))
		r.advance(time.Hour)
		require.Len(r, r.ran(), 1)
	})
}

func TestAPercentCapFollowsATargetThatBeganEmpty(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put(func(s *association.Spec) { s.MaxConcurrency = ratecontrol.Percent(10) })
		for i := range 50 {
			r.Inventory.Put(prod(id(i)))
		}
		r.advance(time.Hour)
		require.Equal(r, 5, r.Executor.Peak())
	})
}

func TestAPercentCapFollowsJoinersThatComeOneByOne(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put(func(s *association.Spec) { s.MaxConcurrency = ratecontrol.Percent(10) })
		for i := range 50 {
			r.Inventory.Put(prod(id(i)))
			r.advance(time.Second)
		}
		require.Equal(r, 5, r.status().Running.Limits.MaxConcurrency)
		r.advance(time.Hour)
		require.Equal(r, 5, r.Executor.Peak())
	})
}

func TestATargetThatShrinksDoesNotSpendAPercentBudget(t *testing.T) {
	simulate(t, 10, func(r *rig) {
		r.Inject(memory.FailCommand(1).On(id(0)))
		r.put(func(s *association.Spec) { s.MaxErrors = ratecontrol.Percent(10) })
		r.advance(time.Hour)
		r.Inventory.Remove(id(0), id(1))
		r.Inventory.Put(prod("new"))
		r.advance(time.Hour)
		require.Equal(r, association.NodeSucceeded, r.last("new").State)
	})
}

func TestANodeThatReturnsMidRunGoesAfterwards(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.Inventory.Put(offline(id(0)))
		r.put(concurrency(1))
		r.Inventory.Put(prod(id(0)))
		r.advance(time.Hour)
		require.Equal(r, []string{id(1), id(2), id(0)}, r.ran())
	})
}

func TestAJoinerDoesNotCostEveryoneAScheduledRun(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(every("rate(1 hour)"))
		r.advance(time.Hour - time.Second)
		r.Inventory.Put(prod("new"))
		r.advance(10 * time.Minute)
		e := r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
		require.Equal(r, association.TriggerSchedule, e.Trigger)
	})
}

func TestNodesThatAreLongGoneAreForgotten(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		r.Inventory.Remove(id(0))
		r.advance(29 * day)
		require.Equal(r, association.NodeSucceeded, r.last(id(0)).State)
		r.advance(6 * day)
		_, err := r.manager.LastResult(r.ctx, name, id(0))
		require.ErrorIs(r, err, fleetkit.ErrNotFound)
		require.Equal(r, association.NodeSucceeded, r.last(id(1)).State)
	})
}

func TestJoinersAreHeldIfWhatReplacedThemIsCancelled(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put(concurrency(1))
		r.Inventory.Put(prod("a"), prod("b"))
		r.advance(0)
		require.NoError(r, r.manager.Cancel(r.ctx, name, r.startByHand()))
		r.advance(time.Hour)
		require.Equal(r, []string{"a"}, r.ran())
		require.Equal(r, association.CauseCancel, r.last("b").Cause)
	})
}

func TestAHostThatRunsOnlyNowAndThenAlsoForgetsNodes(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		r.Inventory.Remove(id(0))
		for range 10 {
			r.sleep(7 * day)
			r.advance(time.Minute)
		}
		_, err := r.manager.LastResult(r.ctx, name, id(0))
		require.ErrorIs(r, err, fleetkit.ErrNotFound)
	}, func(r *rig) { r.Inject(memory.Delay(memory.OpWatch, time.Second)) })
}

func TestAStreamOfJoinersHoldsBackNoNodeThatWasUnreachable(t *testing.T) {
	eachExecutor(t, 0, func(r *rig) {
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).On(id(1)).For(time.Minute))
		r.put()
		for i := range 10 { // Each joins before the last has finished, so their execution never ends.
			r.Inventory.Put(prod(id(i)))
			r.advance(25 * time.Second)
		}
		require.EqualValues(r, 2, r.status().Running.ID)
		require.Equal(r, association.NodeSucceeded, r.last(id(1)).State)
		r.advance(time.Hour)
		r.requireEachRanOnce(10)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}
