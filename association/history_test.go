package association_test

import (
	"context"
	"errors"
	"slices"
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

func (r *rig) wait(id association.ExecutionID) (*call, *association.Execution) {
	e := new(association.Execution)
	return r.call(func(ctx context.Context) (err error) {
		*e, err = r.manager.Wait(ctx, name, id)
		return err
	}), e
}

func TestWaitIsForOneExecution(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(document("v1"))
		r.advance(time.Hour)
		require.NoError(r, r.manager.Put(r.ctx, spec(document("v2"))))
		c, e := r.wait(association.Latest)
		require.False(r, c.done)
		r.advance(time.Minute)
		c.requireSuccess(r)
		require.EqualValues(r, 2, e.Version)

		c, e = r.wait(1)
		c.requireSuccess(r)
		require.EqualValues(r, 1, e.Version)
		c, _ = r.wait(9)
		require.ErrorIs(r, c.err, fleetkit.ErrNotFound)
	})
}

func TestWaitingForTheFirstScheduledRun(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put(onlyAt(daily))
		c, e := r.wait(association.Latest)
		r.advance(time.Hour)
		require.False(r, c.done)
		r.advance(time.Hour)
		c.requireSuccess(r)
		require.Equal(r, association.ExecutionNoTargets, e.State)
	})
}

func TestEventsAgreeWithHistory(t *testing.T) {
	simulate(t, 250, func(r *rig) {
		r.Inventory.Put(offline(id(3)))
		r.Inject(memory.FailCommand(1).On(id(7), id(120)))
		r.put(maxErrors(1))
		r.advance(time.Hour)
		results := all(r, func(ctx context.Context, name string, c fleetkit.Cursor) (fleetkit.Page[association.NodeResult], error) {
			return r.manager.Results(ctx, name, association.Latest, c)
		})
		slices.Reverse(results)
		events := details[fleetkit.NodeFinished](r)
		require.Len(r, results, 250)
		require.Len(r, events, 250)
		for i, result := range results {
			require.Equal(r, result.Node+string(result.State)+result.Reason, events[i].Node+events[i].State+events[i].Reason)
			require.Equal(r, i+1, events[i].Progress.Done())
		}
		e := r.execution(1)
		require.Equal(r, []fleetkit.ExecutionStarted{{Execution: 1, Version: 1, Trigger: "create", Progress: fleetkit.Progress{Total: 250, Pending: 250}}},
			details[fleetkit.ExecutionStarted](r))
		require.Equal(r, []fleetkit.ExecutionFinished{{Execution: 1, Version: 1, Trigger: "create", State: "failed", Reason: e.Reason, Progress: e.Counts.Progress()}},
			details[fleetkit.ExecutionFinished](r))
		require.Equal(r, e.Counts, r.status().Nodes)
	})
}

func TestHistoryKeepsStepsAndIsBoundedButTheLastResultStays(t *testing.T) {
	steps := []backend.Step{{Name: "fetch", Output: "ok"}, {Name: "install", Error: "no disk"}}
	simulate(t, 1, func(r *rig) {
		r.Executor.Script(func(backend.Command) memory.Outcome {
			return memory.Outcome{Result: backend.Result{Output: strings.Repeat("é", association.MaxOutput) + "end", Steps: steps}}
		})
		r.put()
		for range 9 {
			r.startByHand()
		}
		require.Len(r, all(r, r.manager.Executions), 3)
		require.Len(r, all(r, r.manager.History), 5)
		last := r.last(id(0))
		require.Equal(r, []association.StepResult{{Name: "fetch", Output: "ok"}, {Name: "install", Error: "no disk"}}, last.Steps)
		require.Len(r, last.Output, association.MaxOutput)
		_, err := r.manager.Execution(r.ctx, name, 1)
		require.ErrorIs(r, err, fleetkit.ErrNotFound)

		r.advance(2 * day)
		require.Empty(r, all(r, r.manager.History))
		require.Empty(r, all(r, r.manager.Executions))
		last = r.last(id(0))
		require.Equal(r, `step "install": no disk`, last.Reason)
		require.True(r, strings.HasSuffix(last.Output, "éend"))
		r.requireLatest(association.ExecutionFailed, association.Counts{Failed: 1})
	}, func(r *rig) { r.config.Retention = association.Retention{Age: day, Executions: 3, Results: 5} })
}

func TestNonCompliantSaysWhy(t *testing.T) {
	critical := func(s *association.Spec) { s.Severity = association.SeverityCritical }
	simulate(t, 150, func(r *rig) {
		r.Inventory.Put(offline(id(1)))
		r.Inject(memory.FailCommand(4).On(id(0), id(5)))
		r.put(critical)
		r.advance(time.Hour)
		r.Inventory.Remove(id(5))
		r.Inventory.Put(offline(id(2))) // it misses a run, but its last one succeeded
		r.startByHand()
		r.advance(time.Hour)
		r.Inventory.Put(offline("new"))
		var why []string
		for _, f := range all(r, r.manager.NonCompliant) {
			require.Equal(r, association.SeverityCritical, f.Severity)
			why = append(why, f.Node+": "+f.Reason)
		}
		require.Equal(r, []string{
			"n000: failed: exit code 4",
			"n001: unreachable: it is offline",
			"n002: unreachable: it is offline",
			"new: it has not run the present version: it is offline",
		}, why)

		r.put(critical, onlyAt(daily))
		r.restart() // and nothing is running
		require.Len(r, all(r, r.manager.NonCompliant), 150)
	})
}

func TestPreviewStoresAndRunsNothing(t *testing.T) {
	simulate(t, 4, func(r *rig) {
		r.Inventory.Put(offline(id(1)), target.Node{ID: id(3), Tags: map[string]string{"zone": "a"}})
		preview, err := r.manager.Preview(r.ctx, spec(targeting(target.IDs(id(0), id(1), id(3), "ghost")), func(s *association.Spec) {
			s.MaxConcurrency, s.MaxErrors, s.WaveTag = ratecontrol.Percent(50), ratecontrol.Percent(30), "zone"
		}))
		require.NoError(r, err)
		require.Equal(r, association.Preview{
			Nodes: []string{id(3), id(0)}, Offline: []string{id(1)}, Missing: []string{"ghost"},
			Limits: association.Limits{Targets: 4, MaxConcurrency: 2, MaxErrors: 1},
		}, preview)
		_, err = r.manager.Preview(r.ctx, spec(targeting(target.InGroup("none"))))
		require.ErrorIs(r, err, fleetkit.ErrInvalidTarget)
		_, err = r.manager.Get(r.ctx, name)
		require.ErrorIs(r, err, fleetkit.ErrNotFound)
	})
}

func TestEventsCountTheNodesThatAreRunning(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.put(concurrency(1))
		r.advance(time.Minute)
		require.Equal(r, fleetkit.Progress{Total: 3, Pending: 2, Running: 1}, details[fleetkit.ExecutionStarted](r)[0].Progress)
		require.Equal(r, fleetkit.Progress{Total: 3, Pending: 1, Running: 1, Succeeded: 1}, details[fleetkit.NodeFinished](r)[0].Progress)
	})
}

func TestALongErrorKeepsItsBeginningAndHistoryKeepsItWhole(t *testing.T) {
	message := "connection reset: " + strings.Repeat("detail ", 200)
	simulate(t, 1, func(r *rig) {
		r.put()
		require.Equal(r, message, r.last(id(0)).Reason)
		require.Equal(r, message[:512], all(r, r.manager.NonCompliant)[0].Last.Reason)
	}, func(r *rig) {
		r.config.Executor = backend.ExecutorFunc(func(context.Context, backend.Command) (backend.Result, error) {
			return backend.Result{}, errors.New(message)
		})
	})
}
