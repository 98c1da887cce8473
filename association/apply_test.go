package association_test

import (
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

func TestApplyWaitsForTheNodeAndCountsAsItsRun(t *testing.T) {
	eachInventory(t, 0, func(r *rig) {
		r.put()
		c := r.apply("new", name)
		r.advance(2 * time.Second)
		r.Inventory.Put(prod("new"))
		r.advance(time.Minute - time.Second)
		require.False(r, c.done)
		r.advance(5 * time.Second)
		c.requireSuccess(r)

		r.apply("new", name).requireSuccess(r)
		r.advance(time.Hour)
		require.Equal(r, []string{"new"}, r.ran())
	})
}

func TestApplyBeforeTheFirstExecutionDoesNotRunTheNodeTwice(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		require.NoError(r, r.manager.Put(r.ctx, spec()))
		c := r.apply(id(1), name)
		r.advance(time.Hour)
		c.requireSuccess(r)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
		require.Len(r, r.ran(), 2)
	}, polled)
}

func TestApplyQueuesForTheCapAheadOfTheRollout(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.Inventory.Put(target.Node{ID: "untargeted"})
		r.put(concurrency(1))
		calls := []*call{r.apply(id(3), name), r.apply("untargeted", name), r.apply(id(0), name)}
		r.advance(time.Hour)
		for _, c := range calls {
			c.requireSuccess(r)
		}
		require.Equal(r, []string{id(0), id(3), "untargeted", id(1), id(2)}, r.ran())
		require.Equal(r, 1, r.Executor.Peak())
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 4})
	})
}

func TestApplyStandsOutsideTheScheduleAndTheBudget(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.Inject(memory.FailCommand(7).On(id(0)))
		r.put(onlyAt(daily), concurrency(1), maxErrors(0))
		c := r.apply(id(0), name)
		r.advance(time.Minute)
		var failure *association.NodeError
		require.ErrorAs(r, c.err, &failure)
		require.Equal(r, 7, failure.Result.ExitCode)

		r.advance(3 * time.Hour) // the scheduled run fails there too, and stops
		r.requireLatest(association.ExecutionFailed, association.Counts{Failed: 1, Dropped: 2})
		c = r.apply(id(2), name)
		r.advance(time.Minute)
		c.requireSuccess(r)
	})
}

func TestAFailedApplyDoesNotSpendTheBudget(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.Inject(memory.FailCommand(1).On(id(3)))
		r.put(concurrency(1), maxErrors(0))
		r.apply(id(3), name)
		r.advance(time.Hour)
		require.False(r, r.requireLatest(association.ExecutionFailed, association.Counts{Succeeded: 3, Failed: 1}).OverBudget)
	})
}

func TestApplyRunsAssociationsInOrderUntilOneFails(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.Executor.Script(func(c backend.Command) memory.Outcome {
			return memory.Outcome{Result: backend.Result{ExitCode: strings.Count(c.Document.Parameters["commands"][0], "bad")}}
		})
		for _, n := range []string{"good", "bad", "never"} {
			r.put(onlyAt(daily), document(n), func(s *association.Spec) { s.Name = n })
		}
		require.EqualError(r, r.apply(id(0), "good", "bad", "never").err, "association bad on node n000: failed: exit code 1")
		require.Equal(r, []string{"good n000", "bad n000"}, r.lines())
		require.ErrorIs(r, r.apply(id(0), "unknown").err, fleetkit.ErrNotFound)
	})
}

func TestApplyRepeatedAfterACrashRunsOnce(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(onlyAt(daily))
		r.apply(id(0), name)
		r.restart()
		c := r.apply(id(0), name)
		r.advance(time.Minute)
		c.requireSuccess(r)
		require.Len(r, r.ran(), 1)
	})
}

func TestApplyRetriesUntilTheNodeAnswers(t *testing.T) {
	eachExecutor(t, 1, func(r *rig) {
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).For(20 * time.Second))
		r.put()
		c := r.apply(id(0), name)
		r.advance(2 * time.Minute)
		c.requireSuccess(r)
		require.Len(r, r.ran(), 1)
	})
}

func TestApplyGivesUpOnANodeThatNeverComes(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(func(s *association.Spec) { s.Timeout = 10 * time.Minute })
		c := r.apply("ghost", name)
		r.advance(10 * time.Minute)
		require.ErrorContains(r, c.err, "unreachable: it is not in the inventory")
		require.Less(r, len(r.Calls(memory.OpInventory)), 60)
	}, polled)
}

func TestApplyObeysGates(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(gated, onlyAt(daily))
		require.ErrorContains(r, r.apply(id(0), name).err, `gate "calendar" is closed`)
		require.Empty(r, r.ran())
	}, withGate(func() (bool, error) { return false, nil }))
}

func TestApplyFollowsAnUpdate(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(onlyAt(daily), document("v1"))
		c := r.apply(id(0), name)
		r.put(onlyAt(daily), document("v2"))
		r.advance(5 * time.Minute)
		c.requireSuccess(r)
		require.Equal(r, []string{"v1 n000", "v2 n000"}, r.lines())
	})
}
