package association

import (
	"fmt"
	"strconv"

	"github.com/fleetkit/fleetkit/target"
)

// maxTurns bounds the size of one commit. A step that reaches it runs again.
const maxTurns = 4096

// advance gives the live execution's nodes their turns, and ends it once it has
// drained. Unless start is set it only drains.
func (d *decision) advance(start bool) {
	l := &d.Live
	if l.ID == 0 {
		return
	}
	if l.Trigger == TriggerJoin && !d.Round.JoinBy.IsZero() && d.reached(d.Round.JoinBy) {
		d.stop(CauseWindow, "its window ended")
	}
	if !l.Until.IsZero() && d.reached(l.Until) {
		// An older version's commands have the window in their deadlines, if it stops them.
		if d.def.Spec.FinishAfterWindow || l.Version != d.def.Version {
			d.stop(CauseWindow, "its window ended")
		} else {
			d.interrupt(CauseWindow, "its window ended")
		}
	}
	if d.Admission.Tripped() {
		d.stop(CauseErrorLimit, fmt.Sprintf("failures reached %d, past the limit of %d", d.Admission.Errors, d.Admission.Budget))
	}
	for turns := 0; l.Head < l.Tail; turns++ {
		key := strconv.Itoa(l.Head)
		b := d.m.queue.Ref(key)
		if b == nil || l.Offset >= len(b.Nodes) {
			d.m.queue.Delete(key)
			l.Head, l.Offset = l.Head+1, 0
			continue
		}
		if turns >= maxTurns {
			d.wakeAt(d.tx.Now)
			return
		}
		if id := b.Nodes[l.Offset]; d.pending(id) && (l.Stop == "" && !start || !d.turn(id, b.Wave)) {
			return
		}
		l.Offset++
	}
	if !d.busy() {
		d.conclude()
	}
}

// busy reports whether a command of the live execution holds a slot.
func (d *decision) busy() bool {
	return d.Admission.Running > 0 || d.m.holdsSlot(func(n *node) bool { return n.Turn == d.Live.ID && !n.Outside })
}

// turn starts a node or says why not. It reports false if the node must wait.
func (d *decision) turn(id, wave string) bool {
	l := &d.Live
	if l.Stop != "" {
		d.pass(id, unstartedState(l.Stop), l.Stop, l.Reason)
		if l.Stop == CauseSuperseded && l.Trigger == TriggerJoin {
			d.postpone(d.tx.Now, id) // in case what replaces it is cancelled
		}
		return true
	}
	if !d.listed || d.Admission.Free() == 0 || wave != l.Wave && d.busy() {
		return false
	}
	// The bound undoes a clock that went back.
	if d.Resume = earlier(d.Resume, d.tx.Now.Add(d.def.Spec.Pause)); !d.reached(d.Resume) {
		return false
	}
	l.Wave = wave
	switch machine, s := d.inventory.standing(d.m.name, id); {
	case s == absent || s == offline:
		d.pass(id, NodeUnreachable, "", s.String())
	case s == untargeted:
		d.pass(id, NodeSkipped, CauseUntargeted, s.String())
	case s == crowded:
		d.pass(id, NodeSkipped, CauseNodeLimit, s.String())
	case d.m.commands[id] != nil:
		d.pass(id, NodeSkipped, CauseStuck, stuckReason)
	case !d.gatesRead():
		return false
	case d.gates.closed != "":
		d.stop(CauseGate, d.gates.closed)
		return d.turn(id, wave)
	default:
		d.Admission.Admit()
		d.pause()
		d.admit(machine, false)
	}
	return true
}

const stuckReason = "an earlier command on it has not returned"

// gatesRead reports whether the step knows if the gates are open. If not, it
// runs again to find out.
func (d *decision) gatesRead() bool {
	if d.gates.version != d.def.Version && len(d.def.Spec.Gates) > 0 {
		d.wakeAt(d.tx.Now)
		return false
	}
	return true
}

// pause holds back the next node, if the spec asks for that.
func (c *change) pause() {
	if pause := c.def.Spec.Pause; pause > 0 {
		c.Resume = c.tx.Now.Add(pause)
	}
}

// admit stores the intent to run a node whose slot has been taken.
func (d *decision) admit(machine target.Node, requested bool) {
	d.Commands = max(d.Commands, d.sent.Number) + 1
	cmd := &command{commandID: commandID{d.sent.Worker, d.Commands}, Address: machine.Address, Requested: requested, Exempt: requested}
	deadline := d.tx.Now.Add(min(d.def.Spec.timeout(), maxTimeout))
	if until := d.Live.Until; !requested && !until.IsZero() && !d.def.Spec.FinishAfterWindow && until.Before(deadline) {
		deadline, cmd.Clipped = until, true
	}
	cmd.Deadline = toNanos(deadline)
	n := d.attempt(machine.ID)
	n.Started, n.Command = toNanos(d.tx.Now), cmd
	d.move(&n, NodeRunning)
	d.m.nodes.Put(machine.ID, n)
	d.admitted[machine.ID] = machine
	d.wakeAt(deadline.Add(d.grace))
}

func unstartedState(cause Cause) NodeState {
	switch cause {
	case CauseErrorLimit:
		return NodeDropped
	case CauseGate:
		return NodeSkipped
	default:
		return NodeCancelled
	}
}

// conclude ends the live execution.
func (d *decision) conclude() {
	e := pastExecution{Execution: d.Live.Execution, First: d.Live.First, Last: d.lastResult()}
	e.OverBudget = d.Admission.Tripped()
	p := e.Counts.Progress()
	if p.NotRun == 0 {
		e.Stop, e.Reason = "", ""
	}
	switch {
	case p.Total == 0:
		e.State = ExecutionNoTargets
	case e.Counts.Cancelled > 0:
		e.State = ExecutionCancelled
	case p.Failed > 0:
		e.State = ExecutionFailed
	case e.Stop == CauseGate && p.Succeeded == 0:
		e.State = ExecutionSkipped
	case p.NotRun > 0:
		e.State = ExecutionIncomplete
	default:
		e.State = ExecutionSucceeded
	}
	d.Live = live{}
	d.archive(e)
	if d.Queued != nil || d.m.requests.Len() > 0 {
		d.wakeAt(d.tx.Now)
	}
}
