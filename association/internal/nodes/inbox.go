package nodes

import (
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/target"
)

// maxInbox is how many changed nodes are remembered one by one.
const maxInbox = 10_000

// inbox holds the inventory's news for one association's worker.
type inbox struct {
	changed map[string]bool
	all     bool
	// overLimit means that the limit per node has kept a node from running.
	overLimit bool
}

// News is what a worker finds in its inbox.
type News struct {
	// Changed holds nodes that may have become due. With All, any may.
	Changed []string
	All     bool
	// Listed means that the inventory has been read, and Tried that it has at
	// least been asked.
	Listed, Tried bool
}

// Take empties the association's inbox, which it makes if need be. With anyNews
// set, the association is woken by the next change to any node.
func (v *Inventory) Take(name string, anyNews bool) News {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	if anyNews || !v.feed.Listed {
		v.waiting[name] = true
	}
	if !v.feed.Listed {
		return News{Tried: v.feed.Failing}
	}
	in := v.inboxes[name]
	if in == nil {
		in = &inbox{all: true}
		v.inboxes[name] = in
	}
	n := News{Changed: slices.Collect(maps.Keys(in.changed)), All: in.all, Listed: true, Tried: true}
	in.changed, in.all = nil, false
	return n
}

// Notify tells an association that a node may have become due.
func (v *Inventory) Notify(name, id string) {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	v.notify(name, id)
}

func (v *Inventory) notify(name, id string) {
	switch in := v.inboxes[name]; {
	case in == nil || in.all:
	case len(in.changed) == maxInbox:
		v.notifyAll(name)
	case in.changed == nil:
		in.changed = map[string]bool{id: true}
		v.wake(name)
	default:
		in.changed[id] = true
	}
}

func (v *Inventory) notifyAll(name string) {
	if in := v.inboxes[name]; in != nil {
		in.changed, in.all = nil, true
		v.wake(name)
	}
}

// apply takes in a change, and tells only the associations that it concerns.
// The caller holds both mutexes.
func (v *Inventory) apply(change backend.InventoryChange) {
	if groups := v.applyGroups(change); len(groups) > 0 {
		clear(v.candidates)
		for name, d := range v.declared {
			// A change of members can also make room under the limit per node.
			in := v.inboxes[name]
			if in != nil && (in.overLimit || slices.ContainsFunc(d.Target.Groups(), func(g string) bool { return groups[g] })) {
				v.notifyAll(name)
			}
		}
	}
	for _, n := range change.Nodes {
		if err := check.Name("ID", n.ID); err != nil {
			v.log.Warn("a node whose ID cannot be stored is left out", "error", err)
		} else if v.index.Put(n) && len(v.inboxes)+len(v.candidates) > 0 {
			for _, name := range v.matcher.Match(n) {
				v.addCandidate(name, n.ID)
				if !n.Offline {
					v.notify(name, n.ID)
				}
			}
		}
	}
	for _, id := range change.RemovedNodes {
		v.index.Remove(id)
	}
	if change.Reset {
		listed := setOf(change.Nodes, func(n target.Node) string { return n.ID })
		for id := range v.index.IDs() {
			if !listed[id] {
				v.index.Remove(id)
			}
		}
		v.feed.Listed, v.feed.Failing = true, false
	}
	v.applyTerminations(change)
	v.addresses.Store(nil)
	v.wakeWaiting()
}

// applyGroups returns the names of the groups that changed.
func (v *Inventory) applyGroups(change backend.InventoryChange) map[string]bool {
	changed := map[string]bool{}
	for _, g := range change.Groups {
		if v.index.PutGroup(g) {
			v.matcher.PutGroup(g)
			changed[g.Name] = true
		}
	}
	removed := slices.Clip(change.RemovedGroups)
	if change.Reset {
		listed := setOf(change.Groups, func(g target.Group) string { return g.Name })
		removed = slices.DeleteFunc(slices.Collect(v.index.Groups()), func(name string) bool { return listed[name] })
	}
	for _, name := range removed {
		if v.index.RemoveGroup(name) {
			v.matcher.RemoveGroup(name)
			changed[name] = true
		}
	}
	return changed
}

func (v *Inventory) wakeWaiting() {
	for name := range v.waiting {
		v.wake(name)
	}
	if len(v.waiting) > 0 {
		v.waiting = map[string]bool{}
	}
}

func setOf[T any](items []T, key func(T) string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[key(item)] = true
	}
	return set
}
