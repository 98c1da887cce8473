package plan

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Change is one atomic update of an association, by a call or by a decision.
// Each of its transitions writes the state, the history and the event together,
// so they cannot disagree.
type Change struct {
	Progress
	// Events are to be reported once the change is stored.
	Events []fleetkit.Event
	// Deleted means that the association and its history must be removed.
	Deleted bool

	records *Records
	def     *Definition
	now     time.Time
	quiet   bool // nobody receives events about nodes
	results []Result
}

// NewChange begins a change. End it with [Change.Save].
func NewChange(r *Records, now time.Time) *Change {
	c := &Change{records: r, def: r.Definition, now: now}
	c.Progress, _ = r.Progress.Get()
	return c
}

// Save writes what the transitions gathered.
func (c *Change) Save() {
	if len(c.Events) > 0 { // The last event counts the nodes admitted after it.
		last := &c.Events[len(c.Events)-1]
		switch e := last.Detail.(type) {
		case fleetkit.ExecutionStarted:
			e.Progress = c.Live.Counts.Progress()
			last.Detail = e
		case fleetkit.NodeFinished:
			if e.Execution != 0 && e.Execution == c.Live.ID {
				e.Progress = c.Live.Counts.Progress()
				last.Detail = e
			}
		}
	}
	c.records.Results.Append(c.now, c.results...)
	if stored, _ := c.records.Progress.Get(); stored != c.Progress {
		c.records.Progress.Put(c.Progress)
	}
}

func (c *Change) emit(message string, detail fleetkit.Detail) {
	c.Events = append(c.Events, fleetkit.Event{Message: message, Detail: detail})
}

func (c *Change) lastResult() int64 { return c.records.Results.Last() + int64(len(c.results)) }

func (c *Change) newExecution(trigger Trigger) Execution {
	c.LastID++
	return Execution{ID: c.LastID, Version: c.def.Version, Trigger: trigger, State: ExecutionQueued}
}

// enqueue asks for an execution. Requests made before it starts collapse into one.
func (c *Change) enqueue(e Execution) {
	if c.Queued != nil {
		e.ID, e.Paused = c.Queued.ID, c.Queued.Paused
	} else {
		e.ID = c.newExecution(e.Trigger).ID
	}
	e.Version, e.State = c.def.Version, ExecutionQueued
	c.Queued, c.RetryNodes = &e, nil
	if e.Trigger != TriggerRetry {
		c.Latest, c.Outcome = e.ID, nil
	}
	if c.Live.Trigger == TriggerJoin {
		c.stop(CauseSuperseded, fmt.Sprintf("execution %d takes its place", e.ID))
	}
}

// withdraw ends the queued execution, if there is one, before it starts.
func (c *Change) withdraw(s ExecutionState, cause Cause, reason string) {
	if c.Queued == nil {
		return
	}
	e := *c.Queued
	e.State, e.Stop, e.Reason = s, cause, reason
	c.Queued, c.RetryNodes = nil, nil
	c.archive(c.records.Executions, PastExecution{Execution: e})
}

// stop makes the live execution start no more nodes. The first cause stands.
func (c *Change) stop(cause Cause, reason string) {
	if c.Live.ID != 0 && c.Live.Stop == "" {
		c.Live.Stop, c.Live.Reason = cause, reason
	}
}

// interrupt stops the live execution. The next decision stops its commands.
func (c *Change) interrupt(cause Cause, reason string) {
	if c.Live.ID != 0 && c.Live.Interrupt == "" {
		c.stop(cause, reason)
		c.Live.Interrupt = cause
	}
}

// hold keeps nodes that join or return out of the round. The first cause stands.
func (c *Change) hold(cause Cause, reason string) {
	if c.Round.Hold == "" && c.Round.ID != 0 {
		c.Round.Hold, c.Round.HoldReason = cause, reason
	}
}

// archive moves an execution that has ended into history.
func (c *Change) archive(log Log[PastExecution], e PastExecution) {
	e.Finished = c.now
	e.Wave, e.BakeUntil, e.AwaitingApproval, e.Paused = "", time.Time{}, false, false
	log.Append(c.now, e)
	if e.ID == c.Latest {
		c.Outcome = &e
	}
	if e.ID == c.Round.ID {
		c.Required = e.ID
	}
	p := e.Counts.Progress()
	c.emit(
		Because(fmt.Sprintf("execution %d %s, with %d of %d nodes succeeded", e.ID, e.State, p.Succeeded, p.Total), e.Reason),
		fleetkit.ExecutionFinished{Execution: e.ID, Version: e.Version, Trigger: string(e.Trigger), State: string(e.State), Reason: e.Reason, Progress: p},
	)
}

// attempt returns a new attempt on a node, with what carries over from the
// last. If the node's turn in the live execution is still to come, this is it.
func (c *Change) attempt(id string) Node {
	n := Node{State: NodePending, Version: c.def.Version, Round: c.roundFor(c.def.Version), Outside: true}
	if c.pending(id) {
		n.Version, n.Round, n.Turn, n.Outside = c.Live.Version, c.Round.ID, c.Live.ID, false
	}
	last := c.records.Nodes.Ref(id)
	if last == nil {
		return n
	}
	n.Overruns, n.Refusals, n.Command = last.Overruns, last.Refusals, last.Command
	if n.Outside {
		n.Turn = last.Turn
	}
	if last.Round == n.Round {
		n.Tries = last.Tries
	}
	if c.Compliant(last, last.Version) {
		n.Passed = last.PassedVersion()
	}
	return n
}

func (c *Change) pending(id string) bool { return c.records.pending(id, c.Live.ID) }

// pending reports whether the node waits for its turn in the live execution.
func (r *Records) pending(id string, live ExecutionID) bool {
	if r.queued[id] == 0 {
		return false
	}
	n := r.Nodes.Ref(id)
	return n == nil || n.Turn != live
}

// move changes an attempt's state, and the counts of its execution.
func (c *Change) move(n *Node, to NodeState) {
	if !n.Outside {
		c.Live.Counts.add(n.State, -1)
		c.Live.Counts.add(to, 1)
	}
	n.State = to
}

// finish gives an attempt its one final state.
func (c *Change) finish(id string, n Node, end Result) {
	redial := end.State == NodeUnreachable && n.Tries > 0 && c.Live.Trigger == TriggerJoin && !n.Outside
	if end.State == NodeUnreachable && n.State == NodeRunning {
		n.Tries++
	}
	c.move(&n, end.State)
	n.Finished, n.Passed = nanosOf(c.now), 0
	n.Cause, n.Reason, n.ExitCode = end.Cause, head(end.Reason, maxSummary), end.ExitCode
	if end.State.ran() {
		n.Tries, n.Refusals, n.Overruns = 0, 0, 0
	}
	if end.State.isError() {
		n.Output = outputSummary(end.Output)
	}

	r := n.Result(id)
	r.Reason, r.Output, r.Steps = head(end.Reason, MaxOutput), end.Output, end.Steps
	if redial { // History has the first failure to reach it, and the node's record the last.
		c.Live.Redials++
	} else {
		c.results = append(c.results, r)
		n.Entry = c.lastResult()
	}
	c.records.Nodes.Put(id, n)
	if c.quiet {
		return
	}
	event := fleetkit.NodeFinished{Execution: r.Execution, Version: r.Version, Node: id, State: string(r.State), Reason: r.Reason}
	if !n.Outside {
		event.Progress = c.Live.Counts.Progress()
	}
	c.emit(Because("node "+id+" "+event.State, n.Reason), event)
}

// skipNode ends a new attempt on a node without running anything.
func (c *Change) skipNode(id string, s NodeState, cause Cause, reason string) {
	c.finish(id, c.attempt(id), Result{State: s, Cause: cause, Reason: reason})
}

// addSkipped counts a node that is not in its queue as skipped by the live execution.
func (c *Change) addSkipped(id string, cause Cause, reason string) {
	n := c.attempt(id)
	n.Turn, n.Outside = c.Live.ID, false
	c.Live.Counts.Pending++
	c.finish(id, n, Result{State: NodeSkipped, Cause: cause, Reason: reason})
}

// Time returns the time of the change.
func (c *Change) Time() time.Time { return c.now }
