package backendtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Scalable checks the contract of [backend.Scalable]. It calls open for each
// subtest, for a resource that has room to grow by four steps, and that nothing
// else resizes. It also checks the extras that the resource has.
func Scalable(t *testing.T, open func(*testing.T) backend.Scalable) {
	t.Helper()
	runChecks(t, open, []check[backend.Scalable]{
		{"GrowsAndShrinks", growsAndShrinks},
		{"StaleChangeConflicts", staleChangeConflicts},
		{"OneOfConcurrentChangesWins", oneChangeWins},
		{"KeepsItsBounds", keepsBounds},
		{"FollowsARuleUntilItIsEnded", followsARule},
		{"AnnouncesAChange", announcesCapacity},
	})
}

// desired returns the desired capacity, and the size of a step.
func desired(t *testing.T, s backend.Scalable) (now, step int) {
	t.Helper()
	c, err := s.Capacity(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, min(c.Desired, c.Ready, c.Pending, c.InUse, c.SlotsPerInstance), 0, "%+v", c)
	if c.Sessions {
		assert.GreaterOrEqual(t, c.Demand, c.InUse, "Demand includes InUse")
	}
	return c.Desired, max(c.SlotsPerInstance, 1)
}

func requireDesired(t *testing.T, s backend.Scalable, want int) {
	t.Helper()
	got, _ := desired(t, s)
	require.Equal(t, want, got, "desired capacity")
}

func growsAndShrinks(t *testing.T, s backend.Scalable) {
	start, step := desired(t, s)
	from := start
	for _, to := range []int{start + 2*step, start + 2*step, start} {
		require.NoError(t, s.SetCapacity(t.Context(), from, to))
		requireDesired(t, s, to)
		from = to
	}
}

func staleChangeConflicts(t *testing.T, s backend.Scalable) {
	start, step := desired(t, s)
	require.NoError(t, s.SetCapacity(t.Context(), start, start+step))
	require.ErrorIs(t, s.SetCapacity(t.Context(), start, start+2*step), fleetkit.ErrConflict)
	requireDesired(t, s, start+step)
}

func oneChangeWins(t *testing.T, s backend.Scalable) {
	start, step := desired(t, s)
	errs := make([]error, 4)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = s.SetCapacity(t.Context(), start, start+(i+1)*step) })
	}
	wg.Wait()
	var won []int
	for i, err := range errs {
		if err == nil {
			won = append(won, start+(i+1)*step)
		} else {
			require.ErrorIs(t, err, fleetkit.ErrConflict)
		}
	}
	require.Len(t, won, 1)
	requireDesired(t, s, won[0])
}

func keepsBounds(t *testing.T, s backend.Scalable) {
	c, err := s.Capacity(t.Context())
	require.NoError(t, err)
	if !c.Bounded {
		t.Skip("the resource has no bounds")
	}
	for _, to := range []int{c.Min - 1, c.Max + 1} {
		require.Error(t, s.SetCapacity(t.Context(), c.Desired, to), "%d is outside %d to %d", to, c.Min, c.Max)
		requireDesired(t, s, c.Desired)
	}
}

func followsARule(t *testing.T, s backend.Scalable) {
	c, err := s.Capacity(t.Context())
	require.NoError(t, err)
	follower, ok := s.(backend.DemandFollower)
	if !ok || !c.Sessions {
		t.Skip("the resource does not follow demand")
	}
	start, step := desired(t, s)
	requireRule := func(want backend.DemandRule, capacity int) {
		t.Helper()
		c, err := s.Capacity(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, c.Rule)
		require.Equal(t, capacity, c.Desired, "desired capacity")
	}
	rule := backend.DemandRule{Max: start + 2*step, Spare: start + 3*step, IdleTime: time.Minute}
	require.NoError(t, follower.FollowDemand(t.Context(), rule))
	requireRule(rule, rule.Max)
	require.NoError(t, follower.FollowDemand(t.Context(), backend.DemandRule{}))
	requireRule(backend.DemandRule{}, rule.Max)

	require.NoError(t, follower.FollowDemand(t.Context(), rule))
	require.NoError(t, s.SetCapacity(t.Context(), rule.Max, start+step))
	requireRule(backend.DemandRule{}, start+step)
}

func announcesCapacity(t *testing.T, s backend.Scalable) {
	watcher, ok := s.(backend.CapacityWatcher)
	if !ok {
		t.Skip("the resource announces nothing")
	}
	start, step := desired(t, s)
	ctx, cancel := context.WithCancel(t.Context())
	announced := make(chan struct{}, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		_ = watcher.WatchCapacity(ctx, func() {
			select {
			case announced <- struct{}{}:
			default:
			}
		})
	})

	// Watching may begin late, or with an announcement, so go on until two came.
	from, heard := start, 0
	for deadline := time.Now().Add(time.Minute); heard < 2 && time.Now().Before(deadline); {
		to := 2*start + step - from
		require.NoError(t, s.SetCapacity(ctx, from, to))
		from = to
		select {
		case <-announced:
			heard++
		case <-time.After(100 * time.Millisecond):
		}
	}
	assert.Equal(t, 2, heard, "announcements")
}
