package plan

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// admitJoiners finds the changed nodes that have not had their run in this
// round, and adds them to the live execution or starts one for them.
func (d *Decision) admitJoiners() {
	if d.Round.Version != d.def.Version || d.def.OnlyOnSchedule && !d.now.Before(d.Round.JoinBy) {
		return
	}
	changed := d.Changed
	if d.AllChanged {
		found, _ := d.Inventory.Select(d.def.Target) // a missing group has no joiners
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
	case d.Queued != nil || d.Live.Stop != "" || d.Live.Trigger == TriggerRetry:
		d.postpone(d.now, due...)
	case d.Live.ID == 0:
		d.startJoin(due)
	case d.Live.Trigger == TriggerJoin:
		targets := d.followTarget()
		d.Live.Limits = LimitsOf(d.Admission, targets)
		// A steady stream of joiners never lets it end, so a node that missed its
		// turn in it gets another.
		for _, id := range due {
			if n, _ := d.records.Nodes.Get(id); n.Turn == d.Live.ID {
				n.Turn = 0
				d.records.Nodes.Put(id, n)
			}
		}
		d.enqueueNodes(due)
	case d.def.Timetable.Next(d.now).IsZero():
		d.enqueueNodes(due)
	default:
		free := min(len(due), max(0, d.Admission.Free()-d.Live.Counts.Pending))
		d.enqueueNodes(due[:free:free])
		for _, id := range due[free:] {
			d.addSkipped(id, CauseDeferred, "it joined when no slot was free, and waits for the next scheduled time")
		}
	}
}

// due reports whether a node should be given a turn now.
func (d *Decision) due(id string) bool {
	n := d.records.Nodes.Ref(id)
	seen := n != nil && n.Round >= d.Round.ID && n.Version == d.def.Version
	switch {
	case seen && !n.Retryable(), n != nil && n.Command != nil, d.pending(id):
		return false
	case !seen && d.def.JoinersWait:
		return false
	}
	// A node over the limit gets a turn once, to record why it does not run.
	switch _, s := d.Inventory.Check(id); {
	case s == OverLimit && seen && n.Cause == CauseNodeLimit, s != Ready && s != OverLimit:
		return false
	case d.Live.overAll() && n != nil && n.Turn == d.Live.ID:
		d.postpone(d.now, id)
		return false
	case n.retryAt(d.now).After(d.now):
		d.postpone(n.retryAt(d.now), id)
		return false
	}
	return true
}

func (d *Decision) postpone(until time.Time, ids ...string) {
	d.Postponed, d.PostponedUntil = append(d.Postponed, ids...), times.Earliest(d.PostponedUntil, until)
}

// startJoin starts an execution that carries on the round's errors and ramp.
func (d *Decision) startJoin(ids []string) {
	targets := d.followTarget()
	d.open(d.newExecution(TriggerJoin), targets)
	if d.def.Window > 0 {
		d.Live.Until = d.Round.JoinBy
	}
	if d.Round.Empty { // No canary has run, so these nodes go through the waves.
		d.Round.Empty = false
		d.enqueueWaves(d.order().waves(ids, nil))
	} else {
		d.enqueueNodes(ids)
	}
	d.announce()
}

// followTarget takes the round's percentages of the target as it is now, and
// returns its size. A spent budget stays spent, and only a failure spends one.
func (d *Decision) followTarget() int {
	limits, targets := d.currentLimits()
	if a := &d.Admission; !a.Tripped() {
		a.Cap, a.Budget = limits.Cap, max(a.Budget, limits.Budget)
	}
	return targets
}

// currentLimits resolves the rate controls against the target as it is now.
func (d *Decision) currentLimits() (limits ratecontrol.Admission, targets int) {
	targets = d.Inventory.Count(d.def.Target)
	limits.Begin(d.def.Limits, targets)
	limits.Cap = cmp.Or(d.Round.Concurrency, limits.Cap)
	return limits, targets
}
