package nodes

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// A watch never withdraws a termination, so they are kept in two generations.
// The older is dropped when the newer has reached this age or size.
const (
	generationAge  = 24 * time.Hour
	generationSize = 50_000
)

// terminationCache holds the terminations of the last day or two, by node.
type terminationCache struct {
	newer, older map[string]backend.Termination
	began        time.Time
}

func (c *terminationCache) get(id string) (backend.Termination, bool) {
	t, ok := c.newer[id]
	if !ok {
		t, ok = c.older[id]
	}
	return t, ok
}

func (c *terminationCache) add(all []backend.Termination, now time.Time) {
	if c.newer == nil || now.Sub(c.began) >= generationAge || len(c.newer) >= generationSize {
		*c = terminationCache{newer: map[string]backend.Termination{}, older: c.newer, began: now}
	}
	for _, t := range all {
		c.newer[t.ID] = t
	}
}

func (c *terminationCache) remove(id string) {
	delete(c.newer, id)
	delete(c.older, id)
}

// applyTerminations follows a change to the nodes. The caller holds both mutexes.
func (v *Inventory) applyTerminations(change backend.InventoryChange) {
	if change.Reset {
		v.terminated = terminationCache{}
	}
	for _, n := range change.Nodes {
		if !n.Offline {
			v.terminated.remove(n.ID)
		}
	}
	v.terminated.add(change.Terminated, v.now())
	ended := func(id string) bool { _, ok := v.terminated.get(id); return ok }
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
