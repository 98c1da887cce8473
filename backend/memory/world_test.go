package memory_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

type managerFunc func(context.Context) (time.Time, error)

func (f managerFunc) Reconcile(ctx context.Context) (time.Time, error) { return f(ctx) }

func TestAdvanceStopsWheneverWorkIsDueAndOutlastsErrors(t *testing.T) {
	check := func(t *testing.T, clk clock.Clock) {
		w := memory.New(memory.Config{Clock: clk})
		start := w.Clock.Now()
		var steps []time.Duration
		failing := managerFunc(func(context.Context) (time.Time, error) {
			steps = append(steps, w.Clock.Since(start))
			return w.Clock.Now().Add(time.Hour), assert.AnError
		})
		require.ErrorIs(t, w.Advance(t.Context(), 150*time.Minute, failing), assert.AnError)
		assert.Equal(t, []time.Duration{0, time.Hour, 2 * time.Hour, 150 * time.Minute}, steps)
	}
	check(t, nil)
	synctest.Test(t, func(t *testing.T) { check(t, clock.New()) })
}

func TestWatchSeesChangesAtOnceUntilItIsDropped(t *testing.T) {
	w := memory.New(memory.Config{})
	var (
		changes []backend.InventoryChange
		ended   error
	)
	w.Go(t.Context(), func(ctx context.Context) {
		ended = w.Inventory.WatchInventory(ctx, func(c backend.InventoryChange) { changes = append(changes, c) })
	})
	require.NoError(t, w.Settle(t.Context()))
	group := target.Group{Name: "g", Tags: map[string][]string{"env": {"prod"}}}
	w.Inventory.PutGroup(group)
	w.Inventory.RemoveGroup("g")
	w.Inventory.DropWatches()
	w.Inventory.Put(target.Node{ID: "unseen"})
	require.NoError(t, w.Settle(t.Context()))

	require.ErrorIs(t, ended, memory.ErrNoReply)
	require.Len(t, changes, 3)
	assert.Equal(t, []backend.InventoryChange{{Listing: backend.Listing{Groups: []target.Group{group}}}, {RemovedGroups: []string{"g"}}}, changes[1:])
}

func TestMetricsAreSampledAsTimePasses(t *testing.T) {
	w, load := memory.New(memory.Config{}), backend.Metric{Name: "load"}
	start := w.Clock.Now()
	w.Metrics.Set(load, 1)
	advance(t, w, 2*time.Minute)
	w.Metrics.Set(load, 2)
	advance(t, w, 90*time.Second)
	w.Metrics.Generate(load, 0, nil)
	advance(t, w, time.Hour)
	w.Metrics.Record(load, 3)
	w.Metrics.Add(load, backend.Sample{Time: w.Clock.Now().Add(time.Second), Value: 4})

	samples, err := w.Metrics.Samples(t.Context(), load, start.Add(-time.Second), start.Add(24*time.Hour))
	require.NoError(t, err)
	assert.Equal(t, []float64{1, 1, 2, 2, 3}, each(samples, func(s backend.Sample) float64 { return s.Value }))
}

func TestResourcesAreFoundByName(t *testing.T) {
	w := memory.New(memory.Config{})
	counter := w.Resources.Put("workers", 2)
	found, err := w.Resources.Scalable(t.Context(), "workers")
	require.NoError(t, err)
	require.NoError(t, found.SetCapacity(t.Context(), 2, 5))
	assert.Equal(t, 5, counter.Desired())
	w.Resources.Remove("workers")
	_, err = w.Resources.Scalable(t.Context(), "workers")
	require.ErrorIs(t, err, backend.ErrNotFound)
}

func TestAMonthOfChurnDoesNotGrowTheWorld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := memory.New(memory.Config{Clock: clock.New(), BootTime: time.Minute})
		heapAfter := func(days int) int64 {
			for range days * 24 * 6 {
				req := request("a", 10)
				req.Tags["launch"] = req.Token
				ids := launch(t, w, req)
				cmd := command(w, ids[0])
				_, err := w.Resumer.Resume(t.Context(), cmd)
				require.NoError(t, err)
				require.NoError(t, w.Resumer.Forget(t.Context(), cmd))
				advance(t, w, 10*time.Minute)
				require.NoError(t, w.Compute.Terminate(t.Context(), ids))
				w.ClearRecord()
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc) // far below the limit
		}
		early := heapAfter(2)
		assert.Less(t, heapAfter(28)-early, int64(200_000), "bytes gained over 40,000 instances")
		assert.Equal(t, 43_200, w.Compute.Launched())
	})
}
