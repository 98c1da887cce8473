package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit"
)

const (
	// defaultCatchUp is how late a run may be made up under OnlyOnSchedule,
	// when the spec has no Window.
	defaultCatchUp = time.Hour
	// maxRewind is how far the clock may go back before the schedule follows
	// it. Up to that, scheduled times that come round again are not rerun.
	maxRewind = 24 * time.Hour
	batchSize = 1000
)

// followSchedule serves the last scheduled time that has come. Any before it
// were missed, and fold into it.
func (d *Decision) followSchedule() {
	if d.Tick.Sub(d.now) > maxRewind {
		d.Tick = d.now
	}
	if next := d.def.Timetable.Next(d.Tick); next.IsZero() || !d.reached(next) {
		return
	}
	at := d.def.Timetable.latest(d.now).UTC()
	d.Tick = d.now
	d.wakeAt(d.def.Timetable.Next(d.Tick))
	switch {
	case d.Live.overAll():
		e := d.newExecution(TriggerSchedule)
		e.State, e.Scheduled = ExecutionSkipped, at
		e.Stop, e.Reason = CauseOverlap, fmt.Sprintf("execution %d was still running", d.Live.ID)
		d.archive(d.records.Executions, PastExecution{Execution: e})
	case d.Queued == nil || d.Queued.Trigger == TriggerSchedule || d.Queued.Trigger == TriggerRetry:
		d.enqueue(Execution{Trigger: TriggerSchedule, Scheduled: at})
		d.wakeAt(d.now)
	}
}

// startQueued starts the queued execution, once nothing is in its way.
func (d *Decision) startQueued() {
	if d.Queued == nil {
		return
	}
	e := *d.Queued
	round := Round{ID: e.ID, Version: e.Version}
	free := d.Live.ID == 0 && !d.draining()
	d.QueueBlocked = !free
	if d.def.OnlyOnSchedule && e.Trigger == TriggerSchedule {
		round.JoinBy = e.Scheduled.Add(cmp.Or(d.def.Window, defaultCatchUp))
		if d.reached(round.JoinBy) {
			if free { // so that every node has missed it
				d.Round = round
				d.Admission.Begin(d.def.Limits, 0)
			}
			d.withdraw(ExecutionSkipped, CauseWindow, "it could not start within its window")
			return
		}
	}
	switch {
	case !free || d.ListedFor != e.ID:
	case e.Trigger == TriggerRetry:
		d.startRetry(e)
	default:
		d.startRound(e, round)
	}
}

// startRound resolves the targets of an execution over all of them.
func (d *Decision) startRound(e Execution, round Round) {
	found, err := d.Inventory.Select(d.def.Target)
	targets := slices.Concat(found.IDs, found.Missing)
	// If the lookup fails the round still opens, for nodes that appear later.
	round.Empty = len(targets) == 0
	d.Round = round
	d.Admission.Begin(d.def.Limits, len(targets))
	if wrong := CheckWaves(d.def, d.Inventory, found.IDs); wrong != nil {
		err = cmp.Or(err, wrong)
		d.hold(CauseInvalidTarget, err.Error())
	}
	if err != nil {
		d.withdraw(ExecutionFailed, CauseInvalidTarget, err.Error())
		return
	}
	d.Queued, d.Changed, d.AllChanged = nil, nil, false
	d.open(e, len(targets))
	if d.def.Window > 0 {
		d.Live.Until = cmp.Or(round.JoinBy, d.now.Add(d.def.Window))
	}
	all := Batch{Nodes: targets}
	adopted := split(&all, d.adopt)
	d.enqueueWaves(d.order().waves(all.Nodes, adopted.Nodes))
	d.announce()
}

// startRetry starts an execution within the round, with a new error budget.
func (d *Decision) startRetry(e Execution) {
	found, err := d.Inventory.Select(d.def.Target)
	if err == nil && d.RetryNodes == nil {
		err = CheckWaves(d.def, d.Inventory, found.IDs)
	}
	if err != nil {
		d.withdraw(ExecutionFailed, CauseInvalidTarget, err.Error())
		return
	}
	named, targets := d.RetryNodes, Batch{Nodes: slices.Concat(found.IDs, found.Missing)}
	switch {
	case named == nil:
		d.Round.Hold, d.Round.HoldReason = "", ""
	case d.Admission.Tripped(): // The new budget is not for the other nodes.
		d.hold(CauseErrorLimit, d.errorLimitReason())
	}
	d.Queued, d.RetryNodes = nil, nil
	d.Admission.Begin(d.def.Limits, len(targets.Nodes))
	d.Admission.Cap = cmp.Or(d.Round.Concurrency, d.Admission.Cap)
	d.open(e, len(targets.Nodes))
	if d.def.Window > 0 {
		d.Live.Until = d.now.Add(d.def.Window)
	}
	running := func(id string) bool { n := d.records.commands[id]; return n != nil && n.State == NodeRunning }
	var untargeted Batch
	if named != nil {
		// A mistyped ID must not count as a target that has yet to run.
		chosen := Batch{Nodes: slices.DeleteFunc(slices.Clone(*named), running)}
		slices.Sort(targets.Nodes)
		untargeted = split(&chosen, func(id string) bool {
			_, targeted := slices.BinarySearch(targets.Nodes, id)
			n := d.records.Nodes.Ref(id)
			return !targeted && (n == nil || n.Cause == CauseUntargeted)
		})
		d.enqueueNodes(chosen.Nodes)
	} else {
		done := split(&targets, func(id string) bool { return running(id) || d.Compliant(d.records.Nodes.Ref(id), d.def.Version) })
		d.enqueueWaves(d.order().waves(targets.Nodes, done.Nodes))
	}
	d.announce()
	for _, id := range untargeted.Nodes {
		d.addSkipped(id, CauseUntargeted, "it is not a target")
	}
}

// adopt counts a node's run for Apply as its run in the execution that is
// starting, and reports whether there was one.
func (d *Decision) adopt(id string) bool {
	stored := d.records.Nodes.Ref(id)
	switch {
	case stored == nil:
		return false
	case stored.State == NodeRunning:
		n := *stored
		n.Round, n.Turn, n.Outside = d.Round.ID, d.Live.ID, false
		d.records.Nodes.Put(id, n)
	case !stored.ranIn(d.Round.ID, d.def.Version):
		return false
	}
	d.Live.Counts.add(stored.State, 1)
	return true
}

func (d *Decision) open(e Execution, targets int) {
	e.State, e.Started, e.Limits = ExecutionRunning, d.now, LimitsOf(d.Admission, targets)
	d.Live = Live{Execution: e, First: d.lastResult() + 1}
}

func (d *Decision) order() order { return order{d.def, d.Inventory, d.records.Nodes.Ref} }

// enqueueNodes adds nodes to the live execution, one value of the wave tag at a
// time, but outside the waves' rules.
func (d *Decision) enqueueNodes(ids []string) {
	named, rest := d.order().byValue(ids)
	for i := range named {
		named[i].Rule = 0
	}
	d.enqueueWaves(slices.Concat(named, rest))
}

// enqueueWaves adds waves to the end of the live execution's queue.
func (d *Decision) enqueueWaves(waves []Batch) {
	for _, wave := range waves {
		d.Live.Counts.Pending += len(wave.Nodes)
		for rest := wave.Nodes; len(rest)+len(wave.Others) > 0; wave.Others = nil {
			size := min(len(rest), batchSize)
			wave.Nodes, rest = rest[:size:size], rest[size:]
			d.records.Queue.Put(strconv.Itoa(d.Live.Tail), wave)
			d.Live.Tail++
		}
	}
}

func (d *Decision) announce() {
	e := &d.Live.Execution
	p := e.Counts.Progress()
	d.emit(
		fmt.Sprintf("execution %d (%s) started; nodes: %d, at most %d at a time", e.ID, e.Trigger, p.Total, e.Limits.MaxConcurrency),
		fleetkit.ExecutionStarted{Execution: e.ID, Version: e.Version, Trigger: string(e.Trigger), Progress: p},
	)
}
