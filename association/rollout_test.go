package association_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

func concurrency(n int) func(*association.Spec) {
	return func(s *association.Spec) { s.MaxConcurrency = ratecontrol.Count(n) }
}

func maxErrors(n int) func(*association.Spec) {
	return func(s *association.Spec) { s.MaxErrors = ratecontrol.Count(n) }
}

func TestConcurrencyIsReachedAndNeverPassed(t *testing.T) {
	for limit, want := range map[ratecontrol.Limit]int{{}: 50, ratecontrol.Percent(10): 20, ratecontrol.Count(7): 7} {
		simulate(t, 200, func(r *rig) {
			r.put(func(s *association.Spec) { s.MaxConcurrency = limit })
			r.advance(time.Hour)
			e := r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 200})
			require.Equal(r, association.Limits{Targets: 200, MaxConcurrency: want, MaxErrors: ratecontrol.Unlimited}, e.Limits)
			require.Equal(r, want, r.Executor.Peak())
			require.True(r, slices.IsSorted(r.ran()))
			require.Len(r, r.ran(), 200)
			require.Zero(r, r.Resumer.Unforgotten())
		})
	}
}

func TestTheWindowSlides(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.Inject(memory.HangCommand().On(id(0)))
		r.put(concurrency(2))
		r.advance(5 * time.Minute)
		require.Equal(r, []time.Duration{0, 0, time.Minute, 2 * time.Minute}, r.starts())
	})
}

func TestStopsWhenErrorsExceedTheLimit(t *testing.T) {
	for limit, want := range map[ratecontrol.Limit]int{
		ratecontrol.Count(0): 1, ratecontrol.Count(3): 4, ratecontrol.Percent(10): 6, ratecontrol.Percent(100): 50, {}: 50,
	} {
		simulate(t, 50, func(r *rig) {
			r.Inject(memory.FailCommand(2))
			r.put(concurrency(1), func(s *association.Spec) { s.MaxErrors = limit })
			r.advance(time.Hour)
			e := r.requireLatest(association.ExecutionFailed, association.Counts{Failed: want, Dropped: 50 - want})
			require.Len(r, r.ran(), want)
			require.Equal(r, want < 50, e.OverBudget)
			require.Equal(r, want < 50, e.Stop == association.CauseErrorLimit)
			require.Equal(r, association.Failed, r.status().State)
		})
	}
}

func TestStoppingDropsMoreNodesThanOneCommitHolds(t *testing.T) {
	simulate(t, 5000, func(r *rig) {
		r.Inject(memory.FailCommand(1))
		r.put(concurrency(5), maxErrors(3))
		r.advance(time.Minute)
		r.requireLatest(association.ExecutionFailed, association.Counts{Failed: 5, Dropped: 4995})
	})
}

func TestStoppingLetsRunningNodesFinish(t *testing.T) {
	eachExecutor(t, 10, func(r *rig) {
		r.Executor.Script(func(c backend.Command) memory.Outcome {
			if c.Node.ID == id(0) {
				return memory.Outcome{Duration: time.Second, Result: backend.Result{ExitCode: 1}}
			}
			return memory.Outcome{Duration: time.Minute}
		})
		r.put(concurrency(3), maxErrors(0))
		r.advance(30 * time.Second)
		r.requireLatest(association.ExecutionRunning, association.Counts{Failed: 1, Running: 2, Dropped: 7})
		r.advance(time.Minute)
		r.requireLatest(association.ExecutionFailed, association.Counts{Failed: 1, Succeeded: 2, Dropped: 7})
	})
}

func TestTheErrorCountResetsAtTheNextScheduledTime(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.Inject(memory.FailCommand(1).Once())
		r.put(concurrency(1), maxErrors(0), every("rate(1 hour)"))
		r.advance(59 * time.Minute)
		require.Len(r, r.ran(), 1)
		r.advance(10 * time.Minute)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3})
	})
}

func TestEveryKindOfFailureSpendsTheBudget(t *testing.T) {
	for kind, c := range map[string]struct {
		execute func(context.Context) (backend.Result, error)
		want    association.NodeState
	}{
		"exit code": {func(context.Context) (backend.Result, error) { return backend.Result{ExitCode: 3}, nil }, association.NodeFailed},
		"step": {func(context.Context) (backend.Result, error) {
			return backend.Result{Steps: []backend.Step{{Name: "a", Error: "no disk"}}}, nil
		}, association.NodeFailed},
		"panic":   {func(context.Context) (backend.Result, error) { panic("boom") }, association.NodeFailed},
		"refusal": {func(context.Context) (backend.Result, error) { return backend.Result{}, backend.ErrPermanent }, association.NodeFailed},
		"timeout": {func(context.Context) (backend.Result, error) { return backend.Result{TimedOut: true}, nil }, association.NodeTimedOut},
		"unknown": {func(context.Context) (backend.Result, error) { return backend.Result{}, errors.New("reset") }, association.NodeUnknown},
	} {
		t.Run(kind, func(t *testing.T) {
			simulate(t, 3, func(r *rig) {
				r.put(concurrency(1), maxErrors(0))
				require.Equal(r, c.want, r.last(id(0)).State)
				require.NotEmpty(r, r.last(id(0)).Reason)
				require.Equal(r, 2, r.execution(association.Latest).Counts.Dropped)
			}, func(r *rig) {
				r.config.Executor = backend.ExecutorFunc(func(ctx context.Context, _ backend.Command) (backend.Result, error) { return c.execute(ctx) })
			})
		})
	}
}

func TestCommandsTimeOutAfterAnHourByDefault(t *testing.T) {
	eachExecutor(t, 1, func(r *rig) {
		r.Inject(memory.HangCommand())
		r.put()
		r.advance(time.Hour - time.Second)
		r.requireLatest(association.ExecutionRunning, association.Counts{Running: 1})
		r.advance(time.Second)
		r.requireLatest(association.ExecutionFailed, association.Counts{TimedOut: 1})
	})
}

func TestAnOfflineNodeNeitherHangsNorCounts(t *testing.T) {
	eachInventory(t, 3, func(r *rig) {
		r.Inventory.Put(offline(id(0)))
		r.put(concurrency(1), maxErrors(0))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 2, Unreachable: 1})
		require.Equal(r, association.Pending, r.status().State)

		r.Inventory.Put(prod(id(0)))
		r.advance(time.Hour)
		require.Equal(r, []string{id(1), id(2), id(0)}, r.ran())
		require.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestANodeThatTheExecutorCannotReachIsTriedAgainWithBackoff(t *testing.T) {
	eachExecutor(t, 2, func(r *rig) {
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).On(id(0)).For(time.Hour))
		r.put(maxErrors(0))
		r.advance(2 * time.Hour)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 1, Unreachable: 1})
		require.Equal(r, []string{id(1), id(0)}, r.ran())
		require.Less(r, len(r.Calls(memory.OpExecute)), 20)
	})
}

func TestAThrottledCommandIsSentAgain(t *testing.T) {
	eachExecutor(t, 3, func(r *rig) {
		r.Inject(memory.Throttle(memory.OpExecute).For(time.Minute))
		r.put(maxErrors(0))
		r.advance(5 * time.Minute)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3})
	})
}

func TestTheRampDoubles(t *testing.T) {
	simulate(t, 20, func(r *rig) {
		r.put(concurrency(6), func(s *association.Spec) { s.Ramp = true })
		var running []int
		for range 5 {
			running = append(running, r.Executor.Running())
			r.advance(time.Minute)
		}
		require.Equal(r, []int{1, 2, 4, 6, 6}, running)
	})
}

func TestPauseSeparatesNodes(t *testing.T) {
	for limit, want := range map[int][]time.Duration{1: {0, 70 * time.Second, 140 * time.Second}, 3: {0, 10 * time.Second, 20 * time.Second}} {
		simulate(t, 3, func(r *rig) {
			r.put(concurrency(limit), func(s *association.Spec) { s.Pause = 10 * time.Second })
			r.advance(time.Hour)
			require.Equal(r, want, r.starts())
		})
	}
}

func TestEveryKindOfDocumentReachesTheExecutor(t *testing.T) {
	for _, kind := range []backend.DocumentKind{backend.KindCommand, backend.KindPolicy, backend.KindAutomation} {
		simulate(t, 1, func(r *rig) {
			doc := backend.Document{Name: "d", Version: "3", Kind: kind, Parameters: map[string][]string{"p": {"1"}}}
			r.put(func(s *association.Spec) { s.Document = doc })
			run := r.Executor.Runs()[0]
			require.Equal(r, doc, run.Document)
			require.Equal(r, prod(id(0)), run.Node)
			require.Regexp(r, `^[a-z0-9-]{1,63}$`, run.Key)
		})
	}
}
