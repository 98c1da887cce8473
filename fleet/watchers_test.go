package fleet_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestAWaitEndsOnlyOnceWatchesHaveSeenItsInstances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, w := t.Context(), memory.New(memory.Config{Clock: clock.New(), BootTime: time.Minute})
		groups, err := fleet.New(fleet.Config{Store: w.Store, Compute: w.Compute})
		require.NoError(t, err)
		var seen atomic.Int64
		go func() { _ = groups.Run(ctx) }()
		go func() {
			_ = groups.WatchInventory(ctx, func(change backend.InventoryChange) {
				time.Sleep(time.Second)
				seen.Add(int64(len(change.Nodes)))
			})
		}()

		web, err := groups.Put(ctx, fleet.Spec{Name: "web", Min: 3, Max: 3})
		require.NoError(t, err)
		require.NoError(t, web.WaitSteady(ctx))
		assert.EqualValues(t, 3, seen.Load())
	})
}
