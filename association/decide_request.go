package association

import (
	"cmp"
	"slices"
)

// serveRequests runs the nodes that Apply asked for, oldest first. They go
// ahead of the live execution's own. A request is removed once its node has a
// result to give.
func (d *decision) serveRequests() {
	if d.m.requests.Len() == 0 {
		return
	}
	var ids []string
	for id := range d.m.requests.All() {
		ids = append(ids, id)
	}
	slices.SortFunc(ids, func(a, b string) int {
		return cmp.Or(d.m.requests.Ref(a).Since.Compare(d.m.requests.Ref(b).Since), cmp.Compare(a, b))
	})
	mayStart := !d.draining()
	if mayStart && d.listed && d.Live.ID == 0 {
		limits, _ := d.currentLimits()
		d.Admission.Cap = limits.Cap
	}
	for _, id := range ids {
		if d.serve(id, d.m.requests.Ref(id), mayStart) {
			d.m.requests.Delete(id)
		}
	}
}

// serve reports whether the request has been answered.
func (d *decision) serve(id string, r *request, mayStart bool) bool {
	n := d.m.nodes.Ref(id)
	switch {
	case n.ranIn(d.round(d.def.Version), d.def.Version):
		return true
	case n != nil && n.Command != nil && !n.Command.Overdue, !mayStart:
		return false
	case n != nil && n.Command != nil:
		d.pass(id, NodeSkipped, CauseStuck, stuckReason)
		return true
	}

	machine, s := d.inventory.lookUp(id)
	if s != ready || !d.reached(n.retryAt(d.tx.Now)) {
		if s != ready {
			d.awaited = later(d.awaited, r.Since)
		}
		if !d.reached(later(r.Expires, d.since.Add(d.grace))) {
			return false
		}
		if s != ready {
			d.pass(id, NodeUnreachable, "", s.String())
		}
		return true
	}
	switch {
	case d.Admission.FreeExempt() == 0 || !d.gatesRead():
	case d.gates.closed != "":
		d.pass(id, NodeSkipped, CauseGate, d.gates.closed)
		return true
	default:
		d.Admission.AdmitExempt()
		d.admit(machine, true)
	}
	return false
}
