package memory_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func launchOne(t *testing.T, w *memory.World, token string) string {
	t.Helper()
	result, err := w.Compute.Launch(t.Context(), backend.LaunchRequest{
		Token: token, Capacity: 1, Types: []backend.TypeChoice{{Weight: 1}}, Tags: map[string]string{"team": "a"},
	})
	require.NoError(t, err)
	return result.Instances[0].ID
}

func listedIDs(t *testing.T, w *memory.World, tags map[string]string) (ids []string) {
	t.Helper()
	found, err := w.Compute.List(t.Context(), backend.Filter{Tags: tags})
	require.NoError(t, err)
	for _, in := range found {
		ids = append(ids, in.ID)
	}
	return ids
}

func TestChangesAreAnnouncedOnceListingsShowThem(t *testing.T) {
	w := memory.New(memory.Config{BootTime: time.Minute, Staleness: 5 * time.Second})
	w.Inject(memory.PowerOffAfter(20*time.Second), memory.ReclaimAfter(time.Minute, time.Minute))
	start := w.Clock.Now()
	var seconds []float64
	w.Go(t.Context(), func(ctx context.Context) {
		_ = w.Compute.WatchInstances(ctx, func(string) { seconds = append(seconds, w.Clock.Since(start).Seconds()) })
	})
	require.NoError(t, w.Settle(t.Context()))
	launchOne(t, w, "a")
	require.NoError(t, w.Advance(t.Context(), time.Hour))
	assert.Equal(t, []float64{5, 65, 85, 185}, seconds, "booting, running, stopped, terminated")
}

func TestAnotherIdentitySeesOtherInstances(t *testing.T) {
	w := memory.New(memory.Config{})
	first := launchOne(t, w, "a")
	w.Compute.SetIdentity("other")
	second := launchOne(t, w, "b")
	require.NoError(t, w.Compute.Terminate(t.Context(), []string{first}))
	assert.Equal(t, []string{second}, listedIDs(t, w, nil))
	assert.Len(t, w.Compute.Instances(), 2)

	w.Compute.SetIdentity("memory")
	assert.Equal(t, []string{first}, listedIDs(t, w, nil))
}

func TestRetaggedInstancesAreListedByTheirNewTags(t *testing.T) {
	w := memory.New(memory.Config{})
	first, second := launchOne(t, w, "a"), launchOne(t, w, "b")
	for _, id := range []string{second, first} {
		require.NoError(t, w.Compute.Retag(t.Context(), []string{id, "unknown"}, map[string]string{"owner": "x"}, []string{"team"}))
	}
	assert.Empty(t, listedIDs(t, w, map[string]string{"team": "a"}))
	assert.Equal(t, []string{first, second}, listedIDs(t, w, map[string]string{"owner": "x"}))

	w.Compute.Kill(first, second)
	require.NoError(t, w.Advance(t.Context(), 2*time.Hour))
	assert.Empty(t, listedIDs(t, w, nil))
}
