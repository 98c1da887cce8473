package association

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/target"
)

// maxInbox is how many changed nodes are remembered one by one.
const maxInbox = 10_000

// inbox holds the inventory's news for one association's worker.
type inbox struct {
	changed map[string]bool
	all     bool
	// crowded means that the limit per node has kept a node from running.
	crowded atomic.Bool
}

// news is what a worker finds in its inbox.
type news struct {
	changed []string
	all     bool
	// listed means that the inventory has been read, and tried that it has at
	// least been asked.
	listed, tried bool
}

// take empties the association's inbox, which it makes if need be. With anyNews
// set, the association is woken by the next change to any node.
func (v *inventory) take(name string, anyNews bool) news {
	v.mu.Lock()
	defer v.mu.Unlock()
	if anyNews || !v.listed {
		v.waiting[name] = true
	}
	if !v.listed {
		return news{tried: v.failing}
	}
	in := v.inboxes[name]
	if in == nil {
		in = &inbox{all: true}
		v.inboxes[name] = in
	}
	n := news{changed: slices.Collect(maps.Keys(in.changed)), all: in.all, listed: true, tried: true}
	in.changed, in.all = nil, false
	return n
}

// touch tells an association that a node may have become due.
func (v *inventory) touch(name, id string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.deliver(name, id)
}

func (v *inventory) deliver(name, id string) {
	switch in := v.inboxes[name]; {
	case in == nil || in.all:
	case len(in.changed) == maxInbox:
		v.touchAll(name)
	case in.changed == nil:
		in.changed = map[string]bool{id: true}
		v.wake(name)
	default:
		in.changed[id] = true
	}
}

func (v *inventory) touchAll(name string) {
	if in := v.inboxes[name]; in != nil {
		in.changed, in.all = nil, true
		v.wake(name)
	}
}

// apply takes in a change, and tells only the associations that it concerns.
// The caller holds the mutex.
func (v *inventory) apply(change backend.InventoryChange) {
	if groups := v.applyGroups(change); len(groups) > 0 {
		clear(v.suspects)
		for name, d := range v.declared {
			// A change of members can also make room under the limit per node.
			in := v.inboxes[name]
			if in != nil && (in.crowded.Load() || slices.ContainsFunc(d.Spec.Target.Groups(), func(g string) bool { return groups[g] })) {
				v.touchAll(name)
			}
		}
	}
	for _, n := range change.Nodes {
		if err := control.CheckName("ID", n.ID); err != nil {
			v.log.Warn("a node whose ID cannot be stored is left out", "error", err)
		} else if v.index.Put(n) && len(v.inboxes)+len(v.suspects) > 0 {
			for _, name := range v.matcher.Match(n) {
				if v.suspect(name, n.ID); !n.Offline {
					v.deliver(name, n.ID)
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
		v.listed, v.failing = true, false
	}
	v.wakeWaiting()
}

// applyGroups returns the names of the groups that changed.
func (v *inventory) applyGroups(change backend.InventoryChange) map[string]bool {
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

func (v *inventory) wakeWaiting() {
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
