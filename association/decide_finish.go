package association

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

// maxTimeout keeps a deadline within what a stored time can hold.
const maxTimeout = 100 * 365 * 24 * time.Hour

// outcome is how a command ended, as far as the worker can tell.
type outcome struct {
	*run
	// NodeResult has no State if the command carries on without this worker.
	NodeResult
}

// collect records the commands that have ended.
func (d *decision) collect() {
	d.results = slices.Grow(d.results, len(d.ended))
	for _, o := range d.ended {
		id := o.command.Node.ID
		if n := d.m.commands[id]; n != nil && n.Command.commandID == o.id && o.State != "" {
			d.end(id, *n, o.NodeResult, nil)
		}
	}
}

// end frees a command's slot, if it still has one, and gives its attempt a
// final state, if it has none yet. Every kind of failure comes this way, so it
// is counted before the slot can be refilled. What remains of the command is
// left on the node.
func (c *change) end(id string, n node, result NodeResult, remains *command) {
	cmd := n.Command
	switch {
	case cmd.Overdue:
	case cmd.Exempt:
		c.Admission.FinishExempt()
	case result.State == NodeSucceeded:
		c.Admission.Finish(ratecontrol.Succeeded)
	case result.State.isError():
		c.Admission.Finish(ratecontrol.Failed)
	default:
		c.Admission.Finish(ratecontrol.NotRun)
	}
	if !cmd.Requested && !cmd.Overdue && result.State != NodeUnreachable {
		c.pause()
	}
	if n.Command = remains; n.State != NodeRunning {
		c.m.nodes.Put(id, n)
		return
	}
	switch result.State {
	case NodeUnreachable:
		n.Tries++
	case NodeCancelled:
		if result.Cause == "" {
			result.Cause = c.Live.Interrupt
		}
		if result.Cause == CauseWindow {
			c.stop(CauseWindow, "its window ended")
		}
	}
	c.finish(id, n, result)
}

// enforceDeadlines deals with commands that nobody is waiting for, and with
// those that outlast their deadline.
func (d *decision) enforceDeadlines() {
	var troubled []string
	for id, n := range d.m.commands {
		if !n.Command.Overdue && (d.overdue(n) || d.orphaned(n)) {
			troubled = append(troubled, id)
		}
	}
	slices.Sort(troubled)
	for _, id := range troubled {
		n := *d.m.commands[id]
		cmd := *n.Command
		switch {
		case d.orphaned(&n):
			if !cmd.Exempt {
				d.Admission.Abandon()
			}
			cmd.Exempt, n.Command = true, &cmd
			d.finish(id, n, NodeResult{State: NodeUnknown, Reason: "its manager was lost, and the executor cannot resume a command"})
			d.wakeAt(d.tx.Now)
		case n.State != NodeRunning: // orphaned earlier, and over by now
			d.end(id, n, NodeResult{}, nil)
		default:
			cmd.Overdue = true
			d.end(id, n, NodeResult{State: NodeUnknown, Reason: "it had not returned " + d.grace.String() + " after its deadline"}, &cmd)
		}
	}
}

// overdue reports whether a command has outlasted its deadline and the grace
// period. After a disturbance our clock may not be the one that set the
// deadline, so the command gets its whole time again. Only one that a restart
// orphaned on this same machine does not: most likely its time has really passed.
func (d *decision) overdue(n *node) bool {
	afresh := d.since
	if d.resumable || d.replicated || d.running[n.Command.commandID] != nil {
		afresh = afresh.Add(time.Duration(n.Command.Deadline - n.Started))
	}
	return d.reached(later(fromNanos(n.Command.Deadline), afresh).Add(d.grace))
}

// orphaned reports whether a command may be running with no way to hear of it.
func (d *decision) orphaned(n *node) bool {
	return !d.resumable && n.State == NodeRunning && d.running[n.Command.commandID] == nil && !unsent(n.Command, d.sent)
}

// unsent reports whether a worker admitted a command and has yet to send it, as
// when the commit seemed to fail.
func unsent(cmd *command, sent commandID) bool {
	return cmd.Worker == sent.Worker && cmd.Number > sent.Number
}
