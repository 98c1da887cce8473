package backendtest

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// InventoryFixture is a [backend.Inventory] and the means to change what it
// lists. It may list other nodes too.
type InventoryFixture struct {
	Inventory backend.Inventory
	// Add makes a node that has the tags, and returns its ID.
	Add func(tags map[string]string) (id string)
	// Remove does away with a node.
	Remove func(id string)
	// Break makes some part of every later listing fail. Without it, failures
	// go unchecked.
	Break func()
	// Sleep lets time pass for a backend on a mock clock. The default is
	// [time.Sleep].
	Sleep func(time.Duration)
}

// Inventory checks the contract of [backend.Inventory] and, if the backend is
// one, of [backend.InventoryWatcher]. It calls open for each subtest.
func Inventory(t *testing.T, open func(*testing.T) InventoryFixture) {
	t.Helper()
	runChecks(t, open, []check[InventoryFixture]{
		{"ListsChanges", func(t *testing.T, f InventoryFixture) {
			followsChanges(t, f, f.add(), func() map[string]target.Node { return f.nodes(t) })
		}},
		{"LeavesEarlierListingsAlone", leavesListingsAlone},
		{"FailsRatherThanListingPart", failsWhole},
		{"Watcher", watchesChanges},
	})
}

// add makes a node with a tag of its own.
func (f InventoryFixture) add() target.Node {
	tags := map[string]string{ownerTag: unique(), "role": "web"}
	return target.Node{ID: f.Add(maps.Clone(tags)), Tags: tags}
}

func (f InventoryFixture) nodes(t *testing.T) map[string]target.Node {
	t.Helper()
	listing, err := f.Inventory.Inventory(t.Context())
	require.NoError(t, err)
	return byID(t, listing.Nodes)
}

func byID(t *testing.T, nodes []target.Node) map[string]target.Node {
	t.Helper()
	indexed := map[string]target.Node{}
	for _, n := range nodes {
		assert.NotContains(t, indexed, n.ID, "a node is listed once")
		n.Tags = maps.Clone(n.Tags)
		indexed[n.ID] = n
	}
	return indexed
}

// followsChanges checks a view of the inventory, which has the first node or
// is about to, as a second comes and the first goes.
func followsChanges(t *testing.T, f InventoryFixture, first target.Node, view func() map[string]target.Node) {
	t.Helper()
	second := f.add()
	for _, n := range []target.Node{first, second} {
		eventually(t, patience, f.Sleep, "a node to appear", func() bool { _, ok := view()[n.ID]; return ok })
		require.Subset(t, view()[n.ID].Tags, n.Tags)
	}
	f.Remove(first.ID)
	eventually(t, patience, f.Sleep, "a node to go", func() bool { _, ok := view()[first.ID]; return !ok })
	require.Contains(t, view(), second.ID)
}

func leavesListingsAlone(t *testing.T, f InventoryFixture) {
	first := f.add()
	eventually(t, patience, f.Sleep, "a node to appear", func() bool { _, ok := f.nodes(t)[first.ID]; return ok })
	kept, err := f.Inventory.Inventory(t.Context())
	require.NoError(t, err)
	before := byID(t, kept.Nodes)
	followsChanges(t, f, first, func() map[string]target.Node { return f.nodes(t) })
	require.Equal(t, before, byID(t, kept.Nodes))
}

func failsWhole(t *testing.T, f InventoryFixture) {
	if f.Break == nil {
		t.Skip("the fixture has no Break")
	}
	for range 3 {
		f.add()
	}
	f.Break()
	_, err := f.Inventory.Inventory(t.Context())
	require.Error(t, err)
}

func watchesChanges(t *testing.T, f InventoryFixture) {
	watcher := extra[backend.InventoryWatcher](t, f.Inventory)
	first := f.add()
	var (
		mu       sync.Mutex
		nodes    map[string]target.Node // nil until the first change
		watching sync.WaitGroup
		inside   atomic.Bool
	)
	changed := func(change backend.InventoryChange) {
		assert.False(t, inside.Swap(true), "changes are never concurrent")
		defer inside.Store(false)
		mu.Lock()
		defer mu.Unlock()
		assert.True(t, change.Reset || nodes != nil, "the first change is a reset")
		if change.Reset || nodes == nil {
			nodes = map[string]target.Node{}
		}
		maps.Copy(nodes, byID(t, change.Nodes))
		for _, id := range change.RemovedNodes {
			delete(nodes, id)
		}
	}
	view := func() map[string]target.Node {
		time.Sleep(time.Millisecond) // the watch runs in real time, whatever the clock
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(nodes)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		err := watcher.WatchInventory(ctx, changed)
		assert.Error(t, ctx.Err(), "the watch ended early, with: %v", err)
		assert.True(t, err == nil || errors.Is(err, context.Canceled), "the watch ended with: %v", err)
	})
	eventually(t, patience, nil, "the first change", func() bool { return view() != nil })
	followsChanges(t, f, first, view)
}
