package association_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
)

// withGate gives the manager a gate "calendar" that says what answer does, and
// a gate "alarm" that is always open.
func withGate(answer func() (bool, error)) func(*rig) {
	return func(r *rig) {
		r.config.Gates = map[string]association.Gate{
			"alarm":    association.GateFunc(func(context.Context) (bool, error) { return true, nil }),
			"calendar": association.GateFunc(func(context.Context) (bool, error) { return answer() }),
		}
	}
}

func gated(s *association.Spec) { s.Gates = []association.GateRef{{Name: "alarm"}, {Name: "calendar"}} }

func TestAClosedGateSkipsAndNothingIsReplayed(t *testing.T) {
	var open atomic.Bool
	simulate(t, 2, func(r *rig) {
		r.put(gated)
		e := r.requireLatest(association.ExecutionSkipped, association.Counts{Skipped: 2})
		require.Equal(r, `gate "calendar" is closed`, e.Reason)
		r.Inventory.Put(prod("joiner"))
		r.advance(time.Hour)
		require.Equal(r, association.CauseGate, r.last("joiner").Cause)

		open.Store(true)
		r.restart()
		r.advance(time.Hour)
		require.Empty(r, r.ran())
		r.startByHand()
		require.Len(r, r.ran(), 3)
	}, withGate(func() (bool, error) { return open.Load(), nil }))
}

func TestAGateIsCheckedBeforeEachNodeAndRunningNodesFinish(t *testing.T) {
	simulate(t, 5, func(r *rig) {
		r.put(gated, concurrency(1))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 2, Skipped: 3})
	}, withGate(func() (bool, error) { return time.Since(start) < 90*time.Second, nil }))
}

func TestAnUnreadableGateIsClosedUnlessErrorsAreIgnored(t *testing.T) {
	for _, answer := range []func() (bool, error){
		func() (bool, error) { return true, errors.New("down") },
		func() (bool, error) { panic("down") },
	} {
		simulate(t, 1, func(r *rig) {
			r.put(gated)
			require.Contains(r, r.requireLatest(association.ExecutionSkipped, association.Counts{Skipped: 1}).Reason, "down")
			r.put(gated, func(s *association.Spec) { s.Gates[1].IgnoreErrors = true })
			require.Len(r, r.ran(), 1)
		}, withGate(answer))
	}
}

func TestAReplicaWithoutTheGateSaysWhyAndRunsNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		require.NoError(r, r.manager.Put(r.ctx, spec(gated)))
		r.config.Gates = nil
		r.restart()
		require.ErrorContains(r, r.Advance(r.ctx, time.Minute, r.manager), `"alarm" is not in Config.Gates`)
		require.Empty(r, r.ran())
	}, withGate(func() (bool, error) { return true, nil }))
}
