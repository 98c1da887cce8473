package association_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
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

func TestAQueuedManualRunOutlivesAnUpdateThatRunsOnlyOnSchedule(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(onlyAt(daily), document("v1"))
		r.startByHand()
		queued := r.startByHand()
		r.put(onlyAt(daily), document("v2"))
		r.advance(time.Hour)
		require.Equal(r, association.ExecutionSucceeded, r.execution(queued).State)
		require.Equal(r, []string{"v1 n000", "v2 n000"}, r.lines())
	})
}

func TestTheEndTimeBoundsTheRunAndNotItsMatch(t *testing.T) {
	runs, err := spec(onlyAt(daily), func(s *association.Spec) { s.OffsetDays, s.EndTime = 2, start.Add(3*day) }).NextRuns(start, 5)
	require.NoError(t, err)
	require.Equal(t, []time.Time{start.Add(2*day + 2*time.Hour)}, runs)
}
