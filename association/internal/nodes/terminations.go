package nodes

import (
	"slices"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// maxTerminations is how many a watch may add before the older ones are dropped.
const maxTerminations = 50_000

// applyTerminations follows a change to the nodes. The caller holds both mutexes.
func (v *Inventory) applyTerminations(change backend.InventoryChange) {
	if change.Reset || len(v.terminated) > maxTerminations && len(change.Terminated) > 0 {
		clear(v.terminated)
	}
	for _, n := range change.Nodes {
		if !n.Offline {
			delete(v.terminated, n.ID)
		}
	}
	for _, t := range change.Terminated {
		v.terminated[t.ID] = t
	}
	ended := func(id string) bool { _, ok := v.terminated[id]; return ok }
	if len(change.Terminated) == 0 && !slices.ContainsFunc(change.RemovedNodes, ended) &&
		!slices.ContainsFunc(change.Nodes, func(n target.Node) bool { return ended(n.ID) }) {
		return
	}
	v.terminations++
	for name := range v.running {
		v.wake(name)
	}
	clear(v.running)
}

// WakeAtTermination has the association woken once [View.Terminations] is past seen.
func (v *Inventory) WakeAtTermination(name string, seen int64) {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	if v.terminations != seen {
		v.wake(name)
	} else {
		v.running[name] = true
	}
}

func (v *Inventory) online(id string) bool {
	n, ok := v.index.Get(id)
	return ok && !n.Offline
}
