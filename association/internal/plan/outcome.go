package plan

import (
	"cmp"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Outcome is how a command ended, as far as the worker can tell.
type Outcome struct {
	ID CommandID
	// Result names the node. It has no State if the command carries on without
	// this worker.
	Result
	// NotSent means that the command certainly did not start, and Untried that its
	// time had gone by before the worker could try, as in a pause or an outage.
	NotSent, Untried bool
	// Lost means that it may still be running, with no way to hear of it.
	Lost bool
	// Receipt, if set, is for a result that the executor keeps on the node.
	Receipt *Receipt
}

// collect records how a command ended.
func (d *Decision) collect(o *Outcome) {
	n := d.records.commandOf(o.Node, o.ID)
	if n != nil && o.State == "" && o.NotSent && n.State == NodeRunning { // The next worker gives it a new key.
		unsent := *n
		unsent.Command = new(*n.Command)
		d.wait(o.Node, unsent, d.now)
	}
	if n == nil || o.State == "" {
		d.Review = append(d.Review, o.Node)
		return
	}
	if o.Receipt != nil && n.Command.Machine != "" {
		d.records.Receipts.Put(o.ID.Key(), *o.Receipt)
	}
	switch _, gone := d.Inventory.Termination(o.Node); {
	case gone && o.State != NodeSucceeded && n.State == NodeRunning && d.def.step(n).Kind != Call:
		d.handle(o.Node, terminated, d.resultOf(o.Node, terminated))
	case o.Lost && n.Command.Phase.accepts(lost):
		d.handle(o.Node, lost, o)
		d.Review = append(d.Review, o.Node)
	default:
		d.handle(o.Node, returned, o)
	}
}

// commandOf returns a node if the given command is its present one.
func (r *Records) commandOf(id string, cmd CommandID) *Node {
	if n := r.commands[id]; n != nil && n.Command.CommandID == cmd {
		return n
	}
	return nil
}

// handle moves a node's command to its next phase, and does what follows from
// that. o is what the event means for the step, should it end it.
func (d *Decision) handle(id string, e event, o *Outcome) {
	n := *d.records.commands[id]
	cmd := *n.Command
	n.Command = &cmd
	was := cmd.Phase
	if !was.accepts(e) {
		return
	}
	cmd.Phase = transitions[was][e]
	switch {
	case cmd.Phase == Stopping:
		d.records.Nodes.Put(id, n)
	case n.State != NodeRunning: // Its result was recorded when it was lost or overdue.
		d.settle(id, n, was)
	case was == Waiting:
		d.proceed(id, n)
	default:
		d.endCommand(id, n, o)
	}
}

// settle stores a node whose attempt has a final state, and frees its slot if
// its command's phase has just given that up.
func (c *Change) settle(id string, n Node, was Phase) {
	if phase := n.Command.Phase; was != Overdue && (phase == ended || phase == Overdue) {
		c.freeSlot(n.Command, n.State)
	}
	if n.Command.Phase == ended {
		n.Command = nil
	}
	c.records.Nodes.Put(id, n)
}

// endAttempt gives a running node its final state. Every kind of failure comes
// this way or through countFailure, so it is counted before its slot is refilled.
func (c *Change) endAttempt(id string, n Node, result Result) {
	cmd := n.Command
	if result.Cause == CauseLoginRefused {
		n.Refusals++
		if n.Refusals >= maxRefusals {
			result.State = NodeFailed
		}
	}
	if cmd.Phase == Orphaned {
		c.countFailure(cmd)
	} else {
		c.freeSlot(cmd, result.State)
	}
	cmd.Progress = StepProgress{Index: cmd.Progress.lastRun()}
	if cmd.Phase == ended {
		n.Command = nil
	}
	if result.State == NodeCancelled && result.Cause == CauseWindow {
		c.stop(CauseWindow, windowReason)
		n.Overruns++
		if c.now.Sub(n.Started.Time()) >= c.def.Window/2 {
			n.Overruns = slowOverruns
		}
	}
	c.finish(id, n, result)
}

func (c *Change) freeSlot(cmd *Command, s NodeState) {
	switch {
	case cmd.Exempt:
		c.Admission.FinishExempt()
	case s == NodeSucceeded:
		c.Admission.Finish(ratecontrol.Succeeded)
	case s.isError():
		c.Admission.Finish(ratecontrol.Failed)
	default:
		c.Admission.Finish(ratecontrol.NotRun)
	}
	if !cmd.Requested && s != NodeUnreachable {
		c.pause()
	}
}

// countFailure counts a node as failed while it still holds its slot.
func (c *Change) countFailure(cmd *Command) {
	if !cmd.Exempt {
		c.Admission.Abandon()
		cmd.Exempt = true
	}
}

func (c *Change) putCommand(id string, n Node, cmd Command) {
	n.Command = &cmd
	c.records.Nodes.Put(id, n)
}

// Bind ties a command to the machine that is about to start it.
func (c *Change) Bind(id string, command CommandID, machine string) error {
	n := c.records.commandOf(id, command)
	if n == nil || n.State != NodeRunning || cmp.Or(n.Command.Machine, machine) != machine {
		return fmt.Errorf("command %s has ended, or is bound to another machine: %w", command.Key(), fleetkit.ErrConflict)
	}
	cmd := *n.Command
	cmd.Machine = machine
	c.putCommand(id, *n, cmd)
	return nil
}

// Survive records that a command could not be stopped. If it was stopped for a
// failure, that is counted now.
func (c *Change) Survive(id string, command CommandID, stopped Result) {
	stored := c.records.commandOf(id, command)
	if stored == nil || !stored.Command.Phase.accepts(survived) {
		return
	}
	n, cmd := *stored, *stored.Command
	cmd.Phase, n.Reason = transitions[cmd.Phase][survived], "part of its script could not be stopped, and is still running"
	if stopped.State.isError() {
		c.countFailure(&cmd)
		cmd.Progress.record(c.def.step(&n), stopped)
	}
	c.putCommand(id, n, cmd)
}

// Clear ends a stuck command, on the host's word that it is not running, and
// reports whether there was one.
func (c *Change) Clear(id string) bool {
	stored := c.records.commands[id]
	if stored == nil || !stored.Stuck() {
		return false
	}
	n, cmd := *stored, *stored.Command
	was := cmd.Phase
	cmd.Phase, n.Command = cmp.Or(transitions[was][cleared], ended), &cmd
	if n.State != NodeRunning {
		c.settle(id, n, was)
		return true
	}
	c.endStep(&n, Result{State: NodeUnknown, Reason: "it could not be stopped, and was cleared"})
	c.wait(id, n, c.now)
	return true
}
