package backendtest_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func newGroups(t *testing.T) (*memory.World, *fleet.Manager) {
	w := memory.New(memory.Config{})
	groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock})
	require.NoError(t, err)
	return w, groups
}

func TestGroupIsAScalable(t *testing.T) {
	backendtest.Scalable(t, func(t *testing.T) backend.Scalable {
		_, groups := newGroups(t)
		group, err := groups.Put(t.Context(), fleet.Spec{Name: "web", Min: 1, Max: 10})
		require.NoError(t, err)
		return group
	})
}

func TestPoolIsAScalable(t *testing.T) {
	backendtest.Scalable(t, func(t *testing.T) backend.Scalable {
		_, groups := newGroups(t)
		pool, err := groups.PutPool(t.Context(), fleet.PoolSpec{
			Spec: fleet.Spec{Name: "desktops", Min: 4, Max: 40}, Sessions: fleet.Sessions{SessionsPerInstance: 4},
		})
		require.NoError(t, err)
		return pool
	})
}

func TestGroupsAreAnInventory(t *testing.T) {
	backendtest.Inventory(t, func(t *testing.T) backendtest.InventoryFixture {
		w, groups := newGroups(t)
		return backendtest.InventoryFixture{
			Inventory: groups,
			Add: func(tags map[string]string) string {
				group, err := groups.Put(t.Context(), fleet.Spec{Name: rand.Text(), Max: 1, Tags: tags})
				require.NoError(t, err)
				launched, err := group.Launch(t.Context(), fleet.LaunchRequest{Capacity: 1})
				require.NoError(t, err)
				return launched.Instances[0].ID
			},
			Remove: func(id string) { w.Compute.Kill(id) },
			Break:  func() { w.Store.Fail(backend.ErrUnreachable) },
			Sleep:  func(d time.Duration) { require.NoError(t, w.Advance(t.Context(), d, groups)) },
		}
	})
}
