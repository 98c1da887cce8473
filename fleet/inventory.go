package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

// Inventory lists the running instances of every group, those held by hooks
// included. Each node has its group's present [Spec.Tags], [TagGroup] and
// [TagZone]. An unreadable group is left out, so that it blocks no other.
// Each group also lists the terminations of the last hour, up to about 500.
func (m *Manager) Inventory(ctx context.Context) (backend.Listing, error) {
	return m.inventory(ctx, "")
}

// WatchInventory reports the nodes of [Manager.Inventory], and then each change
// to them. It sees other replicas' changes only while this manager runs. When
// a group's Wait method returns, the watch has been told what it waited for.
func (m *Manager) WatchInventory(ctx context.Context, changed func(backend.InventoryChange)) error {
	return m.watchInventory(ctx, "", changed)
}

// Inventory is [Manager.Inventory] for this group alone.
func (g *Group) Inventory(ctx context.Context) (backend.Listing, error) {
	return g.m.inventory(ctx, g.name)
}

// WatchInventory is [Manager.WatchInventory] for this group alone.
func (g *Group) WatchInventory(ctx context.Context, changed func(backend.InventoryChange)) error {
	return g.m.watchInventory(ctx, g.name, changed)
}

func listed(m *plan.Member) bool { return m != nil && m.Reachable() }

// inventory lists the named group, or all if the name is empty.
func (m *Manager) inventory(ctx context.Context, only string) (listing backend.Listing, err error) {
	names := []string{only}
	if only == "" {
		if names, err = m.runner.List(ctx); err != nil {
			return listing, err
		}
	}
	for _, name := range names {
		var part backend.Listing
		switch err := m.runner.View(ctx, name, func(g *model) error {
			part = backend.Listing{Nodes: g.nodes(g.index.AllMembers()), Terminated: g.recentTerminations()}
			return nil
		}); {
		case err == nil:
			listing.Nodes = append(listing.Nodes, part.Nodes...)
			listing.Terminated = append(listing.Terminated, part.Terminated...)
		case only != "" || !errors.Is(err, fleetkit.ErrUnreadable):
			return backend.Listing{}, err
		}
	}
	return listing, nil
}

// nodes returns the members that are listed. Those of a zone share their tags,
// which an inventory's caller may not modify.
func (g *model) nodes(members []*plan.Member) []target.Node {
	g.index.Inventoried = true
	nodes, tags := make([]target.Node, 0, len(members)), map[string]map[string]string{}
	for _, member := range members {
		if !listed(member) {
			continue
		}
		zone := member.Location()
		if tags[zone] == nil {
			tags[zone] = g.spec().nodeTags(zone)
		}
		nodes = append(nodes, nodeOf(member, tags[zone]))
	}
	return nodes
}

func (g *model) recentTerminations() (all []backend.Termination) {
	for _, t := range g.index.RecentTerminations(g.manager.runner.Now()) {
		all = append(all, terminationOf(t))
	}
	return all
}

func terminationOf(t *plan.Termination) backend.Termination {
	return backend.Termination{ID: t.ID, Planned: !t.Died, Reason: t.Reason}
}

func (m *Manager) watchInventory(ctx context.Context, only string, changed func(backend.InventoryChange)) error {
	w := m.watchers.add(only)
	defer m.watchers.remove(w)
	listing, err := m.inventory(ctx, only)
	if err != nil {
		return err
	}
	groupOf := map[string]string{} // of each node that the watcher knows
	for _, node := range listing.Nodes {
		groupOf[node.ID] = node.Tags[TagGroup]
	}
	changed(backend.InventoryChange{Listing: listing, Reset: true})
	for {
		woken, touched := w.signal.Next(), m.watchers.take(w)
		for _, name := range slices.Sorted(maps.Keys(touched)) {
			var change backend.InventoryChange
			if err := m.runner.Peek(ctx, name, func(g *model) error {
				change = g.inventoryChange(*touched[name], groupOf)
				return nil
			}); err != nil && !errors.Is(err, fleetkit.ErrUnreadable) {
				return err
			}
			if len(change.Nodes)+len(change.RemovedNodes)+len(change.Terminated) > 0 {
				changed(change)
			}
		}
		m.watchers.delivered(w)
		if err := idle.Wait(ctx, nil, woken, time.Time{}); err != nil {
			return err
		}
	}
}

// inventoryChange describes the members that were touched, and updates groupOf.
func (g *model) inventoryChange(touched changeSet, groupOf map[string]string) (change backend.InventoryChange) {
	ids := slices.Collect(maps.Keys(touched.ids))
	if touched.all {
		for id, group := range groupOf {
			if group == g.name {
				ids = append(ids, id)
			}
		}
		for _, member := range g.index.AllMembers() {
			ids = append(ids, member.ID)
		}
		for _, t := range g.recentTerminations() {
			ids = append(ids, t.ID)
		}
	}
	slices.Sort(ids)
	var present []*plan.Member
	for _, id := range slices.Compact(ids) {
		if member := g.index.Member(id); listed(member) {
			present, groupOf[id] = append(present, member), g.name
		} else if groupOf[id] != "" {
			change.RemovedNodes = append(change.RemovedNodes, id)
			delete(groupOf, id)
		}
		if t := g.index.Termination(id); t != nil {
			change.Terminated = append(change.Terminated, terminationOf(t))
		}
	}
	change.Nodes = g.nodes(present)
	return change
}
