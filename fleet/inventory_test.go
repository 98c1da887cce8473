package fleet_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestTheInventoryOfEveryReplicaConfirmsTerminationsButNotLosses(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) {
			c.Store = memory.NewSharedStore()
			c.Compute = hiding{h.Compute, func(in backend.Instance) bool { return in.ID == "i-000004" && h.Compute.Launched() > 4 }}
		})
		g := h.running(fleet.Spec{Min: 4, Max: 4})
		var (
			mu      sync.Mutex
			watched []backend.Termination
		)
		h.Go(h.ctx, func(ctx context.Context) {
			_ = g.WatchInventory(ctx, func(c backend.InventoryChange) {
				mu.Lock()
				defer mu.Unlock()
				watched = append(watched, c.Terminated...)
			})
		})
		h.settle()
		h.ok(g.Terminate(h.ctx, "i-000001", fleet.TerminateOptions{}))
		h.Compute.Kill("i-000002")
		h.Compute.PowerOff("i-000003")
		h.advance(5 * time.Minute)
		require.Equal(t, "i-000004", must(g.InstancePage(h.ctx, fleet.InstanceFilter{State: fleet.Lost}, "")).Items[0].ID)

		planned := func(all []backend.Termination) map[string]bool {
			byID := map[string]bool{}
			for _, end := range all {
				byID[end.ID] = end.Planned
			}
			return byID
		}
		want := map[string]bool{"i-000001": true, "i-000002": false, "i-000003": false}
		assert.Equal(t, want, planned(must(must(fleet.New(h.config)).Inventory(h.ctx)).Terminated))
		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}))
		h.advance(time.Minute)
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		assert.Subset(t, planned(watched), want)
		assert.Subset(t, planned(watched), map[string]bool{"i-000005": true}, "a deleted group's last instances are reported too")
	})
}

func TestInstancesComeInPagesAndCanBeFiltered(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 240, Max: 240, Zones: abc[:2]})
		list := func(filter fleet.InstanceFilter) (all []fleet.Instance) {
			for in, err := range fleetkit.All(func(c fleetkit.Cursor) (fleetkit.Page[fleet.Instance], error) {
				return g.InstancePage(h.ctx, filter, c)
			}) {
				h.ok(err)
				all = append(all, in)
			}
			return all
		}
		assert.Equal(t, h.instances(), list(fleet.InstanceFilter{}))
		assert.Len(t, list(fleet.InstanceFilter{Zone: "b", State: fleet.InService}), 120)
		assert.Empty(t, list(fleet.InstanceFilter{State: fleet.Pending}))
		_, err := g.InstancePage(h.ctx, fleet.InstanceFilter{State: "running"}, "")
		require.ErrorIs(t, err, fleetkit.ErrInvalid)
	})
}

func TestTheRetentionOfActivitiesCanBeSet(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Retention = fleet.Retention{Activities: 3, Age: time.Hour} })
		g := h.running(fleet.Spec{Min: 5, Max: 5})
		page := must(g.Activities(h.ctx, ""))
		assert.Equal(t, []any{3, true}, []any{len(page.Items), page.Pruned})
		time.Sleep(2 * time.Hour)
		assert.Empty(t, h.activities())

		h.config.Retention.Activities = -1
		_, err := fleet.New(h.config)
		require.ErrorContains(t, err, "Retention.Activities")
	})
}
