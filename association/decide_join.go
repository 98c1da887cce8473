package association

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// admitJoiners finds the changed nodes that have not had their run in this
// round, and adds them to the live execution or starts one for them.
func (d *decision) admitJoiners() {
	spec := &d.def.Spec
	if d.Round.Version != d.def.Version || spec.OnlyOnSchedule && !d.tx.Now.Before(d.Round.JoinBy) {
		return
	}
	changed := d.changed
	if d.all {
		found, _ := d.inventory.resolve(spec.Target) // a missing group has no joiners
		changed = found.IDs
	}
	var due []string
	for _, id := range changed {
		if d.due(id) {
			due = append(due, id)
		}
	}
	switch {
	case len(due) == 0:
	case d.Queued != nil || d.Live.Stop != "":
		d.postpone(d.tx.Now, due...)
	case d.Live.ID == 0:
		d.startJoin(due)
	case d.Live.Trigger == TriggerJoin:
		targets := d.followTarget()
		d.Live.Limits = resolved(d.Admission, targets)
		// A steady stream of joiners never lets it end, so a node that missed its
		// turn in it gets another.
		for _, id := range due {
			if n, _ := d.m.nodes.Get(id); n.Turn == d.Live.ID {
				n.Turn = 0
				d.m.nodes.Put(id, n)
			}
		}
		d.plan(due)
	case d.m.timetable.next(d.tx.Now).IsZero():
		d.plan(due)
	default:
		free := min(len(due), max(0, d.Admission.Free()-d.Live.Counts.Pending))
		d.plan(due[:free:free])
		for _, id := range due[free:] {
			n := d.attempt(id)
			n.Turn, n.Outside = d.Live.ID, false
			d.Live.Counts.Pending++
			d.finish(id, n, NodeResult{State: NodeSkipped, Cause: CauseDeferred, Reason: "it joined when no slot was free, and waits for the next scheduled time"})
		}
	}
}

// due reports whether a node should be given a turn now.
func (d *decision) due(id string) bool {
	n := d.m.nodes.Ref(id)
	seen := n != nil && n.Round >= d.Round.ID && n.Version == d.def.Version
	switch {
	case seen && !n.owed(), n != nil && n.Command != nil, d.pending(id):
		return false
	case !seen && d.waitsForSchedule():
		return false
	}
	// A node over the limit gets a turn once, to record why it does not run.
	switch _, s := d.inventory.standing(d.m.name, id); {
	case s == crowded && seen && n.Cause == CauseNodeLimit, s != ready && s != crowded:
		return false
	case d.Live.overAll() && n != nil && n.Turn == d.Live.ID:
		d.postpone(d.tx.Now, id)
		return false
	case n.retryAt(d.tx.Now).After(d.tx.Now):
		d.postpone(n.retryAt(d.tx.Now), id)
		return false
	}
	return true
}

// waitsForSchedule reports whether a node that this round has not seen stays
// out of it.
func (d *decision) waitsForSchedule() bool {
	spec := &d.def.Spec
	if spec.OnlyOnSchedule {
		return true
	}
	byTag := func(t target.Term) bool { return t.Kind == target.KindTag || t.Kind == target.KindTagKey }
	return spec.Document.Kind == backend.KindAutomation && spec.Schedule != "" && slices.ContainsFunc(spec.Target, byTag)
}

func (d *decision) postpone(until time.Time, ids ...string) {
	d.postponed, d.postponedUntil = append(d.postponed, ids...), idle.Earliest(d.postponedUntil, until)
}

// startJoin starts an execution that carries on the round's errors and ramp.
func (d *decision) startJoin(ids []string) {
	targets := d.followTarget()
	d.open(d.newExecution(TriggerJoin), targets)
	if d.def.Spec.Window > 0 {
		d.Live.Until = d.Round.JoinBy
	}
	d.plan(ids)
	d.announce()
}

// followTarget takes the round's percentages of the target as it is now, and
// returns its size. A spent budget stays spent, and only a failure spends one.
func (d *decision) followTarget() int {
	limits, targets := d.currentLimits()
	if a := &d.Admission; !a.Tripped() {
		a.Cap, a.Budget = limits.Cap, max(a.Budget, limits.Budget)
	}
	return targets
}

// currentLimits resolves the rate controls against the target as it is now.
func (d *decision) currentLimits() (limits ratecontrol.Admission, targets int) {
	targets = d.inventory.count(d.def.Spec.Target)
	limits.Begin(d.def.Spec.limits(), targets)
	return limits, targets
}
