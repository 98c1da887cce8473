package plan

import (
	"fmt"
	"strconv"

	"github.com/fleetkit/fleetkit/target"
)

// maxTurns bounds the size of one commit. A decision that reaches it is followed
// by another.
const maxTurns = 4096

const (
	stuckReason  = "an earlier command on it has not returned"
	windowReason = "its window ended"
)

// advance gives the live execution's nodes their turns, and ends it once it has
// drained. Unless start is set it only drains.
func (d *Decision) advance(start bool) {
	l := &d.Live
	if l.ID == 0 {
		return
	}
	d.enforceLimits()
	for turns := 0; l.Head < l.Tail; turns++ {
		b := d.batch(l.Head)
		if !d.enterWave(b) {
			return
		}
		if l.Offset >= len(b.Nodes) {
			if l.Trigger == TriggerJoin && b.Rule == 0 { // It may never end, but a wave is judged by its batches.
				d.records.Queue.Delete(strconv.Itoa(l.Head))
			}
			l.Head, l.Offset = l.Head+1, 0
			continue
		}
		if turns >= maxTurns {
			d.wakeAt(d.now)
			return
		}
		if id := b.Nodes[l.Offset]; d.pending(id) && (l.Stop == "" && !start || !d.turn(id, b)) {
			return
		}
		l.Offset++
	}
	// Ending would lift the pause for the nodes that it could not reach.
	paused := l.Paused && l.Stop == "" && l.Counts.Unreachable > 0
	if !paused && !d.busy() && d.leaveWave() {
		d.conclude()
	}
}

func (c *Change) batch(number int) *Batch {
	if b := c.records.Queue.Ref(strconv.Itoa(number)); b != nil {
		return b
	}
	return &Batch{}
}

// enforceWindow stops the live execution when its time is up.
func (d *Decision) enforceWindow() {
	l := &d.Live
	if l.Trigger == TriggerJoin && !d.Round.JoinBy.IsZero() && d.reached(d.Round.JoinBy) {
		d.stop(CauseWindow, windowReason)
	}
	switch {
	case l.Until.IsZero() || !d.reached(l.Until):
	case d.def.FinishAfterWindow || l.Version != d.def.Version:
		// An older version's commands have the window in their deadlines, if it stops them.
		d.stop(CauseWindow, windowReason)
	default:
		d.interrupt(CauseWindow, windowReason)
	}
}

// enforceLimits stops the live execution for its window, its errors or a hold.
func (d *Decision) enforceLimits() {
	d.enforceWindow()
	if d.Admission.Tripped() {
		d.stop(CauseErrorLimit, d.errorLimitReason())
	}
	d.enforceWaveErrors()
	if d.Live.Trigger == TriggerJoin && d.Round.Hold != "" {
		d.stop(d.Round.Hold, d.Round.HoldReason)
	}
}

func (p *Progress) errorLimitReason() string {
	return fmt.Sprintf("failures reached %d, past the limit of %d", p.Admission.Errors, p.Admission.Budget)
}

// busy reports whether a command of the live execution holds a slot.
func (d *Decision) busy() bool {
	if d.Admission.Running > 0 || d.Live.Counts.Running > 0 {
		return true
	}
	for _, n := range d.records.commands {
		if n.holdsSlot() && n.Turn == d.Live.ID && !n.Outside {
			return true
		}
	}
	return false
}

// turn starts a node or records why not. It reports false if the node must wait.
func (d *Decision) turn(id string, b *Batch) bool {
	l := &d.Live
	if l.Stop != "" {
		d.skipNode(id, unstartedState(l.Stop), l.Stop, l.Reason)
		if l.Stop == CauseSuperseded && l.Trigger == TriggerJoin {
			d.postpone(d.now, id) // in case what replaces it leaves the node out
		}
		return true
	}
	if !d.Listed || l.Paused || d.Admission.Free() == 0 || b.Wave != l.Wave && d.busy() {
		return false
	}
	if limit := d.now.Add(d.def.Pause); d.PauseUntil.After(limit) { // the clock went back
		d.PauseUntil = limit
	}
	if !d.reached(d.PauseUntil) {
		return false
	}
	l.Wave = b.Wave
	machine, s := d.Inventory.Check(id)
	closed, asked := d.gate(id)
	switch end, gone := d.Inventory.Termination(id); {
	case gone:
		d.skipNode(id, NodeSkipped, CauseTerminated, Because("it was terminated", end.Reason))
	case s == Absent || s == Offline:
		d.skipNode(id, NodeUnreachable, "", s.String())
	case s == Untargeted:
		d.skipNode(id, NodeSkipped, CauseUntargeted, s.String())
	case s == OverLimit:
		d.skipNode(id, NodeSkipped, CauseNodeLimit, s.String())
	case d.records.commands[id] != nil:
		d.skipNode(id, NodeSkipped, CauseStuck, stuckReason)
	case !asked:
		d.ask(GateQuestion{Execution: l.ID, Wave: b.Wave, Nodes: d.upcoming(b)})
		return false
	case closed != "":
		d.stop(CauseGate, closed)
		return d.turn(id, b)
	default:
		d.Admission.Admit()
		d.pause()
		d.admit(machine, false)
	}
	return true
}

// upcoming returns the nodes of the head batch that could start now.
func (d *Decision) upcoming(b *Batch) (ids []string) {
	free := d.Admission.Free()
	if d.def.Pause > 0 {
		free = 1
	}
	for _, id := range b.Nodes[d.Live.Offset:] {
		if len(ids) == free {
			break
		}
		if _, s := d.Inventory.Check(id); s == Ready && d.pending(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// pause holds back the next node, if the spec asks for that.
func (c *Change) pause() {
	if c.def.Pause > 0 {
		c.PauseUntil = c.now.Add(c.def.Pause)
	}
}

// admit stores the intent to run a node whose slot has been taken.
func (d *Decision) admit(machine target.Node, requested bool) {
	n := d.attempt(machine.ID)
	n.Started = nanosOf(d.now)
	n.Command = &Command{Address: machine.Address, Requested: requested, Exempt: requested}
	d.move(&n, NodeRunning)
	d.issue(machine.ID, n)
	d.Admitted[machine.ID] = machine
}

func unstartedState(cause Cause) NodeState {
	switch cause {
	case CauseErrorLimit, CauseWave, CauseInvalidTarget:
		return NodeDropped
	case CauseGate:
		return NodeSkipped
	default:
		return NodeCancelled
	}
}

// conclude ends the live execution.
func (d *Decision) conclude() {
	e := PastExecution{Execution: d.Live.Execution, First: d.Live.First, Last: d.lastResult()}
	e.OverBudget = d.Admission.Tripped() || e.Stop == CauseErrorLimit
	log := d.records.Executions
	if redials := d.Live.Redials; redials > 0 && redials == e.Counts.Progress().Total {
		log = d.records.Redials
	} else {
		e.Counts.Unreachable -= redials // as history leaves them out
	}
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
	for key := range d.records.Queue.Sorted() {
		d.records.Queue.Delete(key)
	}
	if all := d.records.tally[d.Round.ID].Progress(); e.Trigger == TriggerRetry && e.State == ExecutionSucceeded && all.Succeeded == all.Total {
		d.Round.Hold, d.Round.HoldReason = "", ""
	}
	d.Live = Live{}
	d.archive(log, e)
	if d.Queued != nil || d.records.Requests.Len() > 0 {
		d.wakeAt(d.now)
	}
}
