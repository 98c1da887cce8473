package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
)

// maxExtensions is how often disruptions may put off one deadline.
const maxExtensions = 3

// Extension is the time that a deadline has been given because of a takeover, a
// store outage or a clock jump.
type Extension struct {
	Until Nanos
	Count int
}

// apply returns when a deadline really expires, and the extension to store. One
// that has passed gets, from the last disruption, the whole period and the grace
// the first time, and then only the grace.
func (e Extension) apply(deadline time.Time, f *Facts, period time.Duration) (time.Time, Extension) {
	deadline = times.Latest(deadline, e.Until.Time())
	if e.Count > 0 {
		period = 0
	}
	until := f.Since.Add(period).Add(f.Grace)
	if deadline.After(f.Now) || !until.After(f.Now) || e.Count == maxExtensions {
		return deadline, e
	}
	return until, Extension{nanosOf(until), e.Count + 1}
}

// review looks for what has happened to commands that have not returned.
func (d *Decision) review() {
	ids := d.Review
	if d.ReviewAll || d.Live.Interrupt != "" && !d.Live.Interrupted {
		ids = slices.Collect(maps.Keys(d.records.commands))
		d.Live.Interrupted = d.Live.Interrupt != ""
	}
	var affected []string
	for _, id := range ids {
		if _, ok := d.nextEvent(id); ok {
			affected = append(affected, id)
		}
	}
	slices.Sort(affected)
	for _, id := range affected {
		for e, ok := d.nextEvent(id); ok; e, ok = d.nextEvent(id) {
			d.handle(id, e, d.resultOf(id, e))
		}
	}
}

// nextEvent returns an event that a node's command has yet to be told of.
func (d *Decision) nextEvent(id string) (event, bool) {
	n := d.records.commands[id]
	if n == nil {
		return 0, false
	}
	cmd, phase := n.Command, n.Command.Phase
	onHost := n.State == NodeRunning && phase != Waiting && d.def.step(n).Kind == Call
	_, gone := d.Inventory.Termination(id)
	switch {
	case gone && !onHost:
		return terminated, true
	case phase.accepts(lost) && (onHost || !d.Resumable) && !d.Awaits(cmd.CommandID) && !cmd.Unsent(d.Sent):
		return lost, true
	case phase.accepts(interrupted) && d.Live.Interrupt != "" && d.interruptible(n):
		return interrupted, true
	case phase.accepts(expired) && d.expired(id, n):
		return expired, true
	}
	return 0, false
}

// interruptible reports whether a cancel, or the end of the window, stops the
// step that a node is at.
func (d *Decision) interruptible(n *Node) bool {
	if n.State != NodeRunning || n.Command.Requested || n.Command.Progress.AfterLoss || n.Command.Progress.Index == len(d.def.stepsOf(n)) {
		return false
	}
	step := d.def.step(n)
	rebooting := n.Command.Phase != Waiting && (step.Kind == Reboot || n.Command.Progress.Rebooting)
	return !step.cleansUp() && !rebooting
}

// expired reports whether a command's time is up. After a disruption our clock
// may not be the one that set the deadline, so the command gets its whole time
// again. Only one that a restart orphaned on this same machine does not: most
// likely its time has really passed.
func (d *Decision) expired(id string, n *Node) bool {
	cmd := *n.Command
	deadline, period := cmd.Deadline.Time(), time.Duration(cmd.Deadline-cmp.Or(cmd.Issued, n.Started))
	switch {
	case cmd.Phase != Waiting || cmd.Progress.AfterLoss:
		if !d.Resumable && !d.Replicated && !d.Awaits(cmd.CommandID) {
			period = 0
		}
		deadline, cmd.Extension = cmd.Extension.apply(deadline.Add(d.Grace), d.Facts, period)
	case deadline.After(d.now.Add(period)): // the clock went back
		return true
	}
	if cmd.Extension != n.Command.Extension {
		d.putCommand(id, *n, cmd)
	}
	if deadline.After(d.now) {
		d.ReviewAt = times.Earliest(d.ReviewAt, deadline)
		return false
	}
	return true
}

// resultOf returns what an event that review found means for the present step.
func (d *Decision) resultOf(id string, e event) *Outcome {
	switch e {
	case terminated:
		return &Outcome{Result: d.terminationResult(id)}
	case lost:
		return &Outcome{Result: Result{State: NodeUnknown, Reason: "its manager was lost, and the executor cannot resume a command"}}
	default:
		return &Outcome{Result: Result{State: NodeUnknown, Reason: "it had not returned " + d.Grace.String() + " after its deadline"}}
	}
}

// terminationResult returns the result of a step on a node that has ended. It
// has no state if the node has not.
func (d *Decision) terminationResult(id string) Result {
	switch end, gone := d.Inventory.Termination(id); {
	case !gone:
		return Result{}
	case end.Planned:
		return Result{State: NodeSkipped, Cause: CauseTerminated, Reason: Because("it was removed while it ran", end.Reason)}
	default:
		return Result{State: NodeFailed, Cause: CauseTerminated, Reason: Because("it died while it ran", end.Reason)}
	}
}
