package association_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func document(line string) func(*association.Spec) {
	return func(s *association.Spec) { s.Document = backend.Shell(line) }
}

// lines lists the script and the node of each command that started.
func (r *rig) lines() (lines []string) {
	for _, run := range r.Executor.Runs() {
		lines = append(lines, run.Document.Parameters["commands"][0]+" "+run.Node.ID)
	}
	return lines
}

func TestDeclaringAgainRunsNothing(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		r.restart()
		r.put()
		r.put(func(s *association.Spec) { s.Generation = 2 })
		r.put(document("older binary"), func(s *association.Spec) { s.Generation = 1 })
		require.Len(r, r.ran(), 2)
		require.Equal(r, spec(func(s *association.Spec) { s.Generation = 2 }), r.status().Spec)
		require.EqualValues(r, 1, r.status().Version)
	})
}

func TestUpdatesMidRunDrainAndCollapse(t *testing.T) {
	eachExecutor(t, 3, func(r *rig) {
		r.put(concurrency(2), document("v1"))
		r.put(concurrency(3), document("v2"))
		r.put(concurrency(3), document("v3"))
		r.advance(time.Hour)
		require.Equal(r, []string{"v1 n000", "v1 n001", "v3 n000", "v3 n001", "v3 n002"}, r.lines())
		require.Equal(r, time.Minute, r.starts()[2])
		first := r.execution(1)
		require.Equal(r, association.Counts{Succeeded: 2, Cancelled: 1}, first.Counts)
		require.Equal(r, association.CauseSuperseded, first.Stop)
		require.EqualValues(r, 3, r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 3}).Version)

		versions := all(r, r.manager.Versions)
		require.Len(r, versions, 3)
		require.Equal(r, association.Version{Number: 1, Created: start, Spec: spec(concurrency(2), document("v1"))}, versions[2])
	})
}

func TestTheVersionIsAnOptimisticLock(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		require.ErrorIs(r, r.manager.PutIfVersion(r.ctx, spec(), 1), fleetkit.ErrNotFound)
		require.NoError(r, r.manager.PutIfVersion(r.ctx, spec(), 0))
		require.ErrorIs(r, r.manager.PutIfVersion(r.ctx, spec(), 0), fleetkit.ErrExists)
		require.NoError(r, r.manager.PutIfVersion(r.ctx, spec(document("b")), 1))
		require.ErrorIs(r, r.manager.PutIfVersion(r.ctx, spec(document("c")), 1), fleetkit.ErrConflict)
	})
}

func TestTheStoredSpecSharesNothingWithTheCaller(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		s := spec()
		require.NoError(r, r.manager.Put(r.ctx, s))
		s.Document.Parameters["commands"][0] = "changed"
		r.status().Spec.Document.Parameters["commands"][0] = "changed"
		require.Equal(r, spec(), r.status().Spec)
	})
}

func TestAtMostOneManualRunQueuesAndTheScheduleStays(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1), every("rate(1 hour)"))
		queued := r.startByHand()
		require.Equal(r, queued, r.startByHand())
		r.advance(time.Hour)
		const m = time.Minute
		require.Equal(r, []time.Duration{0, m, 2 * m, 3 * m, 60 * m}, r.starts())
		require.Equal(r, association.TriggerManual, r.execution(queued).Trigger)
	})
}

func TestCancelInterrupts(t *testing.T) {
	eachExecutor(t, 5, func(r *rig) {
		r.put(concurrency(2))
		require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
		r.advance(0)
		require.Zero(r, r.Executor.Running())
		r.requireLatest(association.ExecutionCancelled, association.Counts{Cancelled: 5})
		require.Equal(r, association.CauseCancel, r.last(id(0)).Cause)
		r.restart()
		r.advance(time.Hour)
		require.Len(r, r.ran(), 2)
		require.NoError(r, r.manager.Cancel(r.ctx, name, 1))
		require.ErrorIs(r, r.manager.Cancel(r.ctx, name, 2), fleetkit.ErrNotFound)
	})
}

func TestCancellingAQueuedExecutionSparesTheRunningOne(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put()
		require.NoError(r, r.manager.Cancel(r.ctx, name, r.startByHand()))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionCancelled, association.Counts{})
		require.Equal(r, association.ExecutionSucceeded, r.execution(1).State)
		require.Len(r, r.ran(), 2)
	})
}

func TestDeleteLetsRunningWorkFinish(t *testing.T) {
	eachExecutor(t, 5, func(r *rig) {
		r.put(concurrency(2))
		require.NoError(r, r.manager.Delete(r.ctx, name))
		r.advance(time.Second)
		require.Equal(r, association.Deleting, r.status().State)
		require.Equal(r, 2, r.Executor.Running())
		r.advance(time.Hour)
		require.Len(r, r.ran(), 2)
		require.Zero(r, r.Resumer.Unforgotten())
		names, err := r.manager.List(r.ctx)
		require.NoError(r, err)
		require.Empty(r, names)
		require.ErrorIs(r, r.manager.Delete(r.ctx, name), fleetkit.ErrNotFound)
	})
}

func TestPutAfterDeleteStartsAfresh(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Hour} {
		simulate(t, 2, func(r *rig) {
			r.put(concurrency(1))
			require.NoError(r, r.manager.Delete(r.ctx, name))
			if wait == 0 {
				require.ErrorIs(r, r.manager.Put(r.ctx, spec()), fleetkit.ErrConflict)
			}
			r.advance(wait + time.Minute)
			r.put(concurrency(1))
			r.advance(time.Hour)
			require.Equal(r, []string{id(0), id(0), id(1)}, r.ran())
			require.Equal(r, 1, r.Executor.Peak())
		})
	}
}

func TestBadSpecsNameTheField(t *testing.T) {
	manyTags := target.Tag("a").And(target.Tag("b"), target.Tag("c"), target.Tag("d"), target.Tag("e"), target.Tag("f"))
	type edit = func(*association.Spec)
	simulate(t, 0, func(r *rig) {
		for _, c := range []struct {
			field string
			is    error
			edit  edit
		}{
			{"Name", fleetkit.ErrInvalid, func(s *association.Spec) { s.Name = "a\nb" }},
			{"Document.Name", fleetkit.ErrInvalid, func(s *association.Spec) { s.Document.Name = "" }},
			{"Document.Kind", fleetkit.ErrInvalid, func(s *association.Spec) { s.Document.Kind = "Command" }},
			{"Document.Parameters", fleetkit.ErrInvalid, document("echo \xff")},
			{"Target", fleetkit.ErrInvalidTarget, targeting(target.IDs("a\x00b"))},
			{"Severity", fleetkit.ErrInvalid, func(s *association.Spec) { s.Severity = "dire" }},
			{"Timeout", fleetkit.ErrInvalid, func(s *association.Spec) { s.Timeout = -1 }},
			{"WaveOrder", fleetkit.ErrInvalid, func(s *association.Spec) { s.WaveOrder = []string{"a"} }},
			{"Gates[0].Name", fleetkit.ErrInvalid, gated},
			{"MaxConcurrency", fleetkit.ErrInvalid, concurrency(0)},
			{"Target", fleetkit.ErrInvalidTarget, targeting(nil)},
			{"Target", fleetkit.ErrLimit, targeting(manyTags)},
			{"Schedule", fleetkit.ErrInvalidSchedule, every("cron(0 2 * * * *)")},
			{"TimeZone", fleetkit.ErrInvalidSchedule, func(s *association.Spec) { s.Schedule, s.TimeZone = daily, "Mars/Olympus" }},
			{"EndTime", fleetkit.ErrInvalidSchedule, func(s *association.Spec) { s.Schedule, s.StartTime, s.EndTime = daily, start.Add(day), start }},
			{"OnlyOnSchedule", fleetkit.ErrInvalidSchedule, onlyAt("")},
			{"OnlyOnSchedule", fleetkit.ErrInvalidSchedule, onlyAt("rate(1 day)")},
			{"OffsetDays", fleetkit.ErrInvalidSchedule, func(s *association.Spec) { s.Schedule, s.OffsetDays = daily, 1 }},
			{"OffsetDays", fleetkit.ErrInvalidSchedule, func(s *association.Spec) { onlyAt(daily)(s); s.OffsetDays = 7 }},
			{"Window", fleetkit.ErrInvalidSchedule, window(time.Hour)},
		} {
			err := r.manager.Put(r.ctx, spec(c.edit))
			var invalid *fleetkit.FieldError
			require.ErrorAs(r, err, &invalid, c.field)
			require.Equal(r, c.field, invalid.Field)
			require.ErrorIs(r, err, c.is)
		}
	})
}

func TestBadConfigsNameTheField(t *testing.T) {
	w := memory.New(memory.Config{})
	for field, c := range map[string]association.Config{
		"Store":     {Inventory: w.Inventory, Executor: w.Executor},
		"Inventory": {Store: w.Store, Executor: w.Executor},
		"Executor":  {Store: w.Store, Inventory: w.Inventory},
		"Grace":     {Store: w.Store, Inventory: w.Inventory, Executor: w.Executor, Grace: -1},
	} {
		_, err := association.New(c)
		var invalid *fleetkit.FieldError
		require.ErrorAs(t, err, &invalid)
		require.Equal(t, field, invalid.Field)
	}
}

func TestANewSeverityRunsNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		r.put(func(s *association.Spec) { s.Severity = association.SeverityHigh })
		r.advance(time.Hour)
		require.Len(r, r.ran(), 1)
		require.Equal(r, association.SeverityHigh, r.status().Spec.Severity)
	})
}

func TestADurationWithoutItsUnitIsRefused(t *testing.T) {
	require.ErrorContains(t, spec(func(s *association.Spec) { s.Timeout = 600 }).Validate(), "Timeout: is 600ns")
	require.ErrorContains(t, spec(func(s *association.Spec) {
		s.Schedule, s.OnlyOnSchedule, s.Window = "cron(0 2 * * ? *)", true, 2
	}).Validate(), "Window")
}

func TestWaitDeletedOutlastsTheRunningCommands(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		r.advance(0)
		require.NoError(r, r.manager.Delete(r.ctx, name))
		wait := r.call(func(ctx context.Context) error { return r.manager.WaitDeleted(ctx, name) })
		require.False(r, wait.done)
		r.advance(time.Minute)
		wait.requireSuccess(r)
	})
}

func TestTheSameSpecWrittenAnotherWayRunsNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(every(daily), func(s *association.Spec) { s.StartTime, s.EndTime = start.Add(day), start.Add(9*day) })
		r.put(every(daily), func(s *association.Spec) {
			zone := time.FixedZone("", 3600)
			s.StartTime, s.EndTime = start.Add(day).In(zone), start.Add(9*day).In(zone)
			s.Gates, s.WaveOrder = []association.GateRef{}, []string{}
		})
		require.EqualValues(r, 1, r.status().Version)
	})
}
