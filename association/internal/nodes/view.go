package nodes

import (
	"cmp"
	"slices"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// View is the inventory as one association sees it, and is a [plan.Inventory].
// Changes wait until it is closed, so it is held only while computing.
type View struct {
	v         *Inventory
	name      string
	overLimit bool
}

// View opens a view for an association, which need not exist.
func (v *Inventory) View(name string) *View {
	v.mu.RLock()
	return &View{v: v, name: name}
}

// Close ends the view. If it showed a node to be over its limit, the association
// is told when there may be room.
func (w *View) Close() {
	defer w.v.mu.RUnlock()
	if !w.overLimit {
		return
	}
	w.v.newsMu.Lock()
	defer w.v.newsMu.Unlock()
	if in := w.v.inboxes[w.name]; in != nil {
		in.overLimit = true
	}
}

// LookUp says whether a node can run anything.
func (w *View) LookUp(id string) (target.Node, plan.Availability) {
	n, ok := w.v.index.Get(id)
	switch {
	case !ok:
		return n, plan.Absent
	case n.Offline:
		return n, plan.Offline
	}
	return n, plan.Ready
}

// Check says whether a node can run the association.
func (w *View) Check(id string) (target.Node, plan.Availability) {
	n, s := w.LookUp(id)
	if s != plan.Ready {
		return n, s
	}
	names := w.v.matcher.Match(n)
	if _, ok := slices.BinarySearch(names, w.name); !ok {
		return n, plan.Untargeted
	}
	if w.outranked(names) {
		w.overLimit = true
		return n, plan.OverLimit
	}
	return n, plan.Ready
}

// Full reports whether the node has no room for the association.
func (w *View) Full(n target.Node) bool { return w.outranked(w.v.matcher.Match(n)) }

// outranked reports whether a node's limit is filled by those of its
// associations that are older than this one.
func (w *View) outranked(names []string) bool {
	if len(names) < w.v.maxPerNode {
		return false
	}
	older, mine := 0, w.v.declared[w.name]
	for _, other := range names {
		if mine == nil || cmp.Or(cmp.Compare(w.v.declared[other].Rank, mine.Rank), cmp.Compare(other, w.name)) < 0 {
			older++
		}
	}
	return older >= w.v.maxPerNode
}

// Termination returns the confirmation that a node has ended, if there is one.
func (w *View) Termination(id string) (backend.Termination, bool) {
	t, ok := w.v.terminated.get(id)
	return t, ok && !w.v.online(id)
}

// Terminations returns a number that grows when a node is found to have ended.
func (w *View) Terminations() int64 { return w.v.terminations }

// Credible reports whether a node's absence means anything.
func (w *View) Credible() bool { return w.v.credible() }

// Select returns the nodes that a selector picks.
func (w *View) Select(s target.Selector) (target.Selection, error) { return w.v.index.Select(s) }

// Count returns the number of targets. A missing group has none.
func (w *View) Count(s target.Selector) int {
	n, _ := w.v.index.Count(s)
	return n
}
