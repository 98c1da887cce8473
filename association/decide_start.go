package association

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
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
func (d *decision) followSchedule() {
	if d.Tick.Sub(d.tx.Now) > maxRewind {
		d.Tick = d.tx.Now
	}
	if next := d.m.timetable.next(d.Tick); next.IsZero() || !d.reached(next) {
		return
	}
	at := d.m.timetable.latest(d.tx.Now).UTC()
	d.Tick = d.tx.Now
	d.wakeAt(d.m.timetable.next(d.Tick))
	switch {
	case d.Live.overAll():
		e := d.newExecution(TriggerSchedule)
		e.State, e.Scheduled = ExecutionSkipped, at
		e.Stop, e.Reason = CauseOverlap, fmt.Sprintf("execution %d was still running", d.Live.ID)
		d.archive(pastExecution{Execution: e})
	case d.Queued == nil || d.Queued.Trigger == TriggerSchedule:
		d.enqueue(Execution{Trigger: TriggerSchedule, Scheduled: at})
		d.wakeAt(d.tx.Now)
	}
}

// startQueued resolves the queued execution's targets and opens a new round.
func (d *decision) startQueued() {
	if d.Queued == nil {
		return
	}
	e, spec := *d.Queued, &d.def.Spec
	next := round{ID: e.ID, Version: e.Version}
	if spec.OnlyOnSchedule && e.Trigger == TriggerSchedule {
		next.JoinBy = e.Scheduled.Add(cmp.Or(spec.Window, defaultCatchUp))
		if d.reached(next.JoinBy) {
			d.withdraw(ExecutionSkipped, CauseWindow, "it could not start within its window")
			return
		}
	}
	if d.Live.ID != 0 || d.fresh != e.ID || d.draining() {
		return
	}

	found, err := d.inventory.resolve(spec.Target)
	if err := d.inventory.checkWaves(spec, found.IDs); err != nil {
		d.withdraw(ExecutionFailed, CauseInvalidTarget, err.Error())
		return
	}
	// If the lookup fails the round still opens, for nodes that appear later.
	targets := slices.Concat(found.IDs, found.Missing)
	d.Round = next
	d.Admission.Begin(spec.limits(), len(targets))
	if err != nil {
		d.withdraw(ExecutionFailed, CauseInvalidTarget, err.Error())
		return
	}
	d.Queued, d.changed, d.all = nil, nil, false
	d.open(e, len(targets))
	if spec.Window > 0 {
		d.Live.Until = cmp.Or(next.JoinBy, d.tx.Now.Add(spec.Window))
	}
	d.plan(slices.DeleteFunc(targets, d.adopt))
	d.announce()
}

// adopt counts a node's run for Apply as its run in the execution that is
// starting, and reports whether there was one.
func (d *decision) adopt(id string) bool {
	stored := d.m.nodes.Ref(id)
	switch {
	case stored == nil:
		return false
	case stored.State == NodeRunning:
		n := *stored
		n.Round, n.Turn, n.Outside = d.Round.ID, d.Live.ID, false
		d.m.nodes.Put(id, n)
	case !stored.ranIn(d.Round.ID, d.def.Version):
		return false
	}
	d.Live.Counts.add(stored.State, 1)
	return true
}

func (d *decision) open(e Execution, targets int) {
	e.State, e.Started, e.Limits = ExecutionRunning, d.tx.Now, resolved(d.Admission, targets)
	d.Live = live{Execution: e, First: d.lastResult() + 1}
}

func resolved(a ratecontrol.Admission, targets int) Limits {
	return Limits{Targets: targets, MaxConcurrency: a.Cap, MaxErrors: a.Budget}
}

// plan adds nodes to the end of the live execution's queue.
func (d *decision) plan(ids []string) {
	d.Live.Counts.Pending += len(ids)
	spec := &d.def.Spec
	waves := d.inventory.waves(spec, ids)
	if chosen := len(spec.WaveOrder); spec.Window > 0 {
		waves = append(waves[:chosen:chosen], d.m.resume(waves[chosen:])...)
	}
	for _, wave := range waves {
		for nodes := range slices.Chunk(wave.Nodes, batchSize) {
			d.m.queue.Put(strconv.Itoa(d.Live.Tail), batch{Wave: wave.Wave, Nodes: nodes})
			d.Live.Tail++
		}
	}
}

func (d *decision) announce() {
	e := &d.Live.Execution
	p := e.Counts.Progress()
	d.tell(
		fmt.Sprintf("execution %d (%s) started on %d nodes, at most %d at a time", e.ID, e.Trigger, p.Total, e.Limits.MaxConcurrency),
		fleetkit.ExecutionStarted{Execution: e.ID, Version: e.Version, Trigger: string(e.Trigger), Progress: p},
	)
}
