package memory

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

// Inventory is a [backend.InventoryWatcher] whose nodes and groups a test
// sets. Watchers have seen a change by the time that the method which made it
// returns. To test polling, use backend.InventoryFunc(w.Inventory.Inventory).
type Inventory struct {
	w       *World
	nodes   map[string]target.Node
	groups  map[string]target.Group
	ended   map[string]backend.Termination
	listing *backend.Listing // nil after a change

	// delivering is held from a change until its watchers have seen it. It is
	// taken before the world's lock.
	delivering sync.Mutex
	watchers   []*watcher
}

var _ backend.InventoryWatcher = (*Inventory)(nil)

type watcher struct {
	changed func(backend.InventoryChange)
	dropped signal
}

func newInventory(w *World) *Inventory {
	return &Inventory{w: w, nodes: map[string]target.Node{}, groups: map[string]target.Group{}, ended: map[string]backend.Termination{}}
}

// Put adds nodes, or replaces those with the same IDs.
func (v *Inventory) Put(nodes ...target.Node) {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Tags = maps.Clone(nodes[i].Tags)
	}
	v.apply(backend.InventoryChange{Listing: backend.Listing{Nodes: nodes}})
}

// Remove removes nodes.
func (v *Inventory) Remove(ids ...string) {
	v.apply(backend.InventoryChange{RemovedNodes: slices.Clone(ids)})
}

// Terminate removes a node and confirms that it has ended. Listings report that
// until a node with the same ID is put.
func (v *Inventory) Terminate(t backend.Termination) {
	v.apply(backend.InventoryChange{Listing: backend.Listing{Terminated: []backend.Termination{t}}, RemovedNodes: []string{t.ID}})
}

// PutGroup adds a resource group, or replaces the one with the same name.
func (v *Inventory) PutGroup(g target.Group) {
	g.Members, g.Types, g.Tags = slices.Clone(g.Members), slices.Clone(g.Types), maps.Clone(g.Tags)
	for key, values := range g.Tags {
		g.Tags[key] = slices.Clone(values)
	}
	v.apply(backend.InventoryChange{Listing: backend.Listing{Groups: []target.Group{g}}})
}

// RemoveGroup removes a resource group.
func (v *Inventory) RemoveGroup(name string) {
	v.apply(backend.InventoryChange{RemovedGroups: []string{name}})
}

func (v *Inventory) apply(change backend.InventoryChange) {
	v.delivering.Lock()
	defer v.delivering.Unlock()

	unlock := v.w.lock()
	for _, n := range change.Nodes {
		v.nodes[n.ID] = n
		delete(v.ended, n.ID)
	}
	for _, t := range change.Terminated {
		v.ended[t.ID] = t
	}
	for _, g := range change.Groups {
		v.groups[g.Name] = g
	}
	for _, id := range change.RemovedNodes {
		delete(v.nodes, id)
	}
	for _, name := range change.RemovedGroups {
		delete(v.groups, name)
	}
	v.listing = nil
	unlock()

	for _, watcher := range v.watchers {
		watcher.changed(change)
	}
}

// Inventory implements [backend.Inventory], in order of ID and of name.
func (v *Inventory) Inventory(ctx context.Context) (backend.Listing, error) {
	call := &Call{Op: OpInventory}
	return serve(ctx, v.w, call, func() (backend.Listing, error) { return v.snapshot(call), nil })
}

func (v *Inventory) snapshot(call *Call) backend.Listing {
	if v.listing == nil {
		v.listing = &backend.Listing{Nodes: sortedValues(v.nodes), Groups: sortedValues(v.groups)}
		if len(v.ended) > 0 {
			v.listing.Terminated = sortedValues(v.ended)
		}
	}
	return backend.Listing{Nodes: truncate(v.w, call, v.listing.Nodes), Groups: v.listing.Groups, Terminated: v.listing.Terminated}
}

// WatchInventory implements [backend.InventoryWatcher]. Faults on [OpWatch]
// strike as it begins; [Inventory.DropWatches] ends it later.
func (v *Inventory) WatchInventory(ctx context.Context, changed func(backend.InventoryChange)) error {
	// A fault may hold this call up, so it is made before changes are held up.
	call := &Call{Op: OpWatch}
	if err := perform(ctx, v.w, call, func() error { return nil }); err != nil {
		return err
	}

	me := &watcher{changed: changed, dropped: newSignal()}
	v.subscribe(me, call)
	defer func() {
		v.delivering.Lock()
		defer v.delivering.Unlock()
		v.watchers = slices.DeleteFunc(v.watchers, func(other *watcher) bool { return other == me })
	}()
	if err := idle.Wait(ctx, nil, me.dropped, time.Time{}); err != nil {
		return err
	}
	return ErrNoReply
}

func (v *Inventory) subscribe(me *watcher, call *Call) {
	v.delivering.Lock()
	defer v.delivering.Unlock()
	unlock := v.w.lock()
	all := v.snapshot(call)
	unlock()
	me.changed(backend.InventoryChange{Listing: all, Reset: true})
	v.watchers = append(v.watchers, me)
}

// DropWatches ends every watch with [ErrNoReply], as a broken connection would.
func (v *Inventory) DropWatches() {
	v.delivering.Lock()
	defer v.delivering.Unlock()
	for _, watcher := range v.watchers {
		watcher.dropped.fire()
	}
	v.watchers = nil
}

func sortedValues[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
