package association_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func TestTheWindowStopsAReturningNode(t *testing.T) {
	eachExecutor(t, 0, func(r *rig) {
		r.Inventory.Put(offline("a"))
		r.put(onlyAt(daily), window(2*time.Hour))
		r.advance(4*time.Hour - 30*time.Second)
		r.Inventory.Put(prod("a"))
		r.advance(time.Hour)
		require.Equal(r, association.CauseWindow, r.last("a").Cause)
		require.Equal(r, start.Add(4*time.Hour), r.last("a").Finished)
	})
}

func TestTheWindowCancelsPendingAndRunningWork(t *testing.T) {
	eachExecutor(t, 5, func(r *rig) {
		r.put(onlyAt(daily), concurrency(1), window(150*time.Second))
		r.advance(5 * time.Hour)
		e := r.requireLatest(association.ExecutionCancelled, association.Counts{Succeeded: 2, Cancelled: 3})
		require.Equal(r, association.CauseWindow, e.Stop)
		require.Len(r, r.ran(), 3)
		require.Equal(r, start.Add(2*time.Hour+150*time.Second), r.Executor.Runs()[2].End.UTC())
	})
}

func TestTheWindowHoldsWithoutAManager(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inject(memory.HangCommand())
		r.put(onlyAt(daily), concurrency(1), window(10*time.Minute))
		r.advance(2 * time.Hour)
		r.sleep(10 * time.Minute)
		require.Zero(r, r.Executor.Running())
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionCancelled, association.Counts{Cancelled: 2})
		require.Len(r, r.ran(), 1)
	})
}

func TestRunningCommandsMayFinishAfterTheWindow(t *testing.T) {
	eachExecutor(t, 5, func(r *rig) {
		r.put(onlyAt(daily), concurrency(1), window(150*time.Second), func(s *association.Spec) { s.FinishAfterWindow = true })
		r.advance(5 * time.Hour)
		r.requireLatest(association.ExecutionCancelled, association.Counts{Succeeded: 3, Cancelled: 2})
	})
}

func TestAnUpdateDoesNotChangeHowARunningCommandMeetsItsWindow(t *testing.T) {
	for finish, want := range map[bool]association.NodeState{true: association.NodeSucceeded, false: association.NodeCancelled} {
		eachExecutor(t, 1, func(r *rig) {
			r.put(onlyAt(daily), window(30*time.Second), func(s *association.Spec) { s.FinishAfterWindow = finish })
			r.advance(2*time.Hour + 10*time.Second)
			r.put(onlyAt(daily), window(time.Hour), func(s *association.Spec) { s.FinishAfterWindow = !finish })
			r.advance(time.Hour)
			require.Equal(r, want, r.last(id(0)).State)
		})
	}
}

func TestAMissedWindowDoesNotLookHealthy(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(func(s *association.Spec) { s.Schedule, s.OnlyOnSchedule = "cron(0 2 * * ? *)", true })
		r.advance(3 * time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)

		r.restart()
		time.Sleep(3 * day)
		r.advance(time.Minute)
		require.Equal(r, association.Pending, r.status().State)
		r.advance(day)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}
