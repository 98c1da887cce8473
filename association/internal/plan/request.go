package plan

import (
	"cmp"
	"slices"

	"github.com/fleetkit/fleetkit/internal/times"
)

// Request asks for a run on one node, unless it has had its run in the round.
func (c *Change) Request(id string) {
	if c.records.Nodes.Ref(id).ranIn(c.roundFor(c.def.Version), c.def.Version) {
		return
	}
	r := Request{Since: c.now, Expires: c.now.Add(c.def.Timeout)}
	if earlier := c.records.Requests.Ref(id); earlier != nil {
		r.Since = earlier.Since
	}
	c.records.Requests.Put(id, r)
}

// serveRequests runs the nodes that Apply asked for, oldest first. They go
// ahead of the live execution's own. A request is removed once its node has a
// result to give.
func (d *Decision) serveRequests() {
	requests := d.records.Requests
	if requests.Len() == 0 {
		return
	}
	var ids []string
	for id := range requests.All() {
		ids = append(ids, id)
	}
	slices.SortFunc(ids, func(a, b string) int {
		return cmp.Or(requests.Ref(a).Since.Compare(requests.Ref(b).Since), cmp.Compare(a, b))
	})
	mayStart := !d.draining()
	if mayStart && d.Listed && d.Live.ID == 0 {
		limits, _ := d.currentLimits()
		d.Admission.Cap = limits.Cap
	}
	var question GateQuestion
	for _, id := range ids {
		if d.serve(id, mayStart, &question) {
			requests.Delete(id)
		}
	}
	if len(question.Nodes) > 0 {
		d.ask(question)
	}
}

// serve reports whether a node's request has been answered. If the gates must
// be asked first, it adds the node to the question.
func (d *Decision) serve(id string, mayStart bool, question *GateQuestion) bool {
	n := d.records.Nodes.Ref(id)
	end, gone := d.Inventory.Termination(id)
	switch {
	case n.ranIn(d.roundFor(d.def.Version), d.def.Version):
		return true
	case n != nil && n.holdsSlot(), !mayStart:
		return false
	case n != nil && n.Command != nil:
		d.skipNode(id, NodeSkipped, CauseStuck, stuckReason)
		return true
	case gone:
		if n == nil || n.Cause != CauseTerminated {
			d.skipNode(id, NodeSkipped, CauseTerminated, Because("it was terminated", end.Reason))
		}
		return true
	}

	machine, s := d.Inventory.LookUp(id)
	if s != Ready || !d.reached(n.retryAt(d.now)) {
		return d.await(id, s)
	}
	switch closed, asked := d.gate(id); {
	case d.Admission.FreeExempt() <= len(question.Nodes):
	case !asked:
		question.Nodes = append(question.Nodes, id)
	case closed != "":
		d.skipNode(id, NodeSkipped, CauseGate, closed)
		return true
	default:
		d.Admission.AdmitExempt()
		d.admit(machine, true)
	}
	return false
}

// await reports whether the request for a node that cannot be reached has expired.
func (d *Decision) await(id string, s Availability) bool {
	r, _ := d.records.Requests.Get(id)
	if s != Ready {
		d.Awaited = times.Latest(d.Awaited, r.Since)
	}
	expires, extension := r.Extension.apply(r.Expires, d.Facts, 0)
	if extension != r.Extension {
		r.Extension = extension
		d.records.Requests.Put(id, r)
	}
	if !d.reached(expires) {
		return false
	}
	if s != Ready {
		d.skipNode(id, NodeUnreachable, "", s.String())
	}
	return true
}
