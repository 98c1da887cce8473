package association

import (
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

// facts is what a step has learned of the world outside the store.
type facts struct {
	inventory *inventory
	// listed means that the inventory has been read, and fresh is the queued
	// execution for which it has been read since that was asked for.
	listed bool
	fresh  ExecutionID
	gates  verdict
	// ended holds how this worker's commands ended.
	ended []outcome
	// changed holds nodes that may have become due. If all is set, any may.
	changed []string
	all     bool

	// sent is the last command that this worker sent, and running holds those
	// that it is waiting for.
	sent      commandID
	running   map[commandID]*run
	resumable bool
	// replicated means that another replica's clock may have set a deadline.
	replicated bool
	// since is the last takeover, outage or clock jump.
	since time.Time

	grace, forgetAfter time.Duration
}

// decision is one step's change to an association. It is a pure function of
// the model, the facts and the time: the worker acts once it is stored.
type decision struct {
	*change
	*facts

	// next is when the step must run again, or zero.
	next time.Time
	// postponed holds changed nodes to look at again once the association takes
	// joiners, from postponedUntil on.
	postponed      []string
	postponedUntil time.Time
	// awaited is when Apply last asked for a node that is not online yet.
	awaited time.Time
	// admitted holds the nodes that it admitted, as the inventory had them.
	admitted map[string]target.Node
}

func (d *decision) decide() {
	d.admitted = make(map[string]target.Node, len(d.ended))
	d.collect()
	d.enforceDeadlines()
	d.advance(false)
	if d.def.Deleting {
		if d.Live.ID == 0 && !d.m.holdsSlot(anyNode) {
			d.tx.Drop()
		}
		return
	}
	d.followSchedule()
	d.startQueued()
	d.admitJoiners()
	d.serveRequests()
	d.advance(true)
	d.sweep()
}

func (d *decision) wakeAt(t time.Time) { d.next = idle.Earliest(d.next, t) }

// reached reports whether t has come. If not, the step runs again when it does.
func (d *decision) reached(t time.Time) bool {
	if t.After(d.tx.Now) {
		d.wakeAt(t)
		return false
	}
	return true
}

// draining reports whether an older version still runs anywhere. The present
// one waits for it.
func (d *decision) draining() bool {
	return d.Live.ID != 0 && d.Live.Version != d.def.Version ||
		d.def.Previous != nil && d.m.holdsSlot(func(n *node) bool { return n.Version != d.def.Version })
}

// sweeps is how many in a row must miss a node before it is forgotten. They
// are counted, not timed, so that a clock jump or one bad listing loses nothing.
const sweeps = 8

// sweep forgets nodes that have long been gone from the inventory.
func (d *decision) sweep() {
	period := d.forgetAfter / sweeps
	if !d.listed || d.m.nodes.Len() == 0 || !d.reached(d.Swept.Add(period)) {
		return
	}
	d.Swept = d.tx.Now
	d.wakeAt(d.Swept.Add(period))
	if !d.inventory.credible() {
		return
	}
	for id, stored := range d.m.nodes.Sorted() {
		n := *stored
		if n.Absent++; d.inventory.has(id) {
			n.Absent = 0
		}
		switch {
		case n.Absent == stored.Absent, n.Command != nil && !n.Command.Overdue, d.m.queued[id] > 0:
		case n.Absent > sweeps:
			d.m.nodes.Delete(id)
		default:
			d.m.nodes.Put(id, n)
		}
	}
}
