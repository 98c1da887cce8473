package association

import (
	"fmt"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

// How much of a failure a node's own record keeps. History has the rest.
const (
	keptOutput = 512
	keptReason = 512
)

// change is one atomic update of an association, by a call or by a step. It
// holds the transitions that both share. Each transition writes the state, the
// history and the event together, so they cannot disagree.
type change struct {
	progress
	m       *model
	tx      *state.Tx
	def     *definition
	quiet   bool // nobody receives events
	results []NodeResult
	// news is the latest event that shows progress. It is held until the next
	// event, so that the last of a change counts the nodes admitted after it.
	news fleetkit.Event
}

func newChange(m *model, tx *state.Tx, quiet bool) *change {
	c := &change{m: m, tx: tx, def: m.definition.Ref(), quiet: quiet}
	c.progress, _ = m.progress.Get()
	return c
}

// save writes what the transitions gathered.
func (c *change) save() {
	switch e := c.news.Detail.(type) {
	case fleetkit.ExecutionStarted:
		e.Progress = c.Live.Counts.Progress()
		c.news.Detail = e
	case fleetkit.NodeFinished:
		if e.Execution != 0 && e.Execution == c.Live.ID {
			e.Progress = c.Live.Counts.Progress()
			c.news.Detail = e
		}
	}
	c.tell("", nil)
	c.m.results.Append(c.tx.Now, c.results...)
	if stored, _ := c.m.progress.Get(); stored != c.progress {
		c.m.progress.Put(c.progress)
	}
}

// tell emits the event that was held, and holds the given one, if any.
func (c *change) tell(message string, detail fleetkit.Detail) {
	if c.news.Detail != nil {
		c.tx.Emit(c.news.Message, c.news.Detail)
	}
	c.news = fleetkit.Event{Message: message, Detail: detail}
}

func (c *change) define(d definition) {
	c.m.definition.Put(d)
	c.def = c.m.definition.Ref()
}

func (c *change) lastResult() int64 { return c.m.results.Last() + int64(len(c.results)) }

func (c *change) newExecution(trigger Trigger) Execution {
	c.LastID++
	return Execution{ID: c.LastID, Version: c.def.Version, Trigger: trigger, State: ExecutionQueued}
}

// enqueue asks for an execution over all targets. Requests made before it
// starts collapse into one.
func (c *change) enqueue(e Execution) {
	if c.Queued != nil {
		e.ID = c.Queued.ID
	} else {
		e.ID = c.newExecution(e.Trigger).ID
	}
	e.Version, e.State = c.def.Version, ExecutionQueued
	c.Queued, c.Latest, c.Outcome = &e, e.ID, nil
	if c.Live.Trigger == TriggerJoin {
		c.stop(CauseSuperseded, "an execution over all targets takes its place")
	}
}

// withdraw ends the queued execution, if there is one, before it starts.
func (c *change) withdraw(s ExecutionState, cause Cause, reason string) {
	if c.Queued == nil {
		return
	}
	e := *c.Queued
	e.State, e.Stop, e.Reason, c.Queued = s, cause, reason, nil
	c.archive(pastExecution{Execution: e})
}

// stop makes the live execution start no more nodes. The first cause stands.
func (c *change) stop(cause Cause, reason string) {
	if c.Live.ID != 0 && c.Live.Stop == "" {
		c.Live.Stop, c.Live.Reason = cause, reason
	}
}

// interrupt stops the live execution, and its running commands too.
func (c *change) interrupt(cause Cause, reason string) {
	if c.Live.ID != 0 && c.Live.Interrupt == "" {
		c.stop(cause, reason)
		c.Live.Interrupt = cause
	}
}

// archive moves an execution that has ended into history.
func (c *change) archive(e pastExecution) {
	e.Finished = c.tx.Now
	c.m.executions.Append(c.tx.Now, e)
	if e.ID == c.Latest {
		c.Outcome = &e
	}
	p := e.Counts.Progress()
	c.tell("", nil)
	c.tx.Emit(
		because(fmt.Sprintf("execution %d %s, with %d of %d nodes succeeded", e.ID, e.State, p.Succeeded, p.Total), e.Reason),
		fleetkit.ExecutionFinished{Execution: e.ID, Version: e.Version, Trigger: string(e.Trigger), State: string(e.State), Reason: e.Reason, Progress: p},
	)
}

// attempt returns a new attempt on a node, with what carries over from the
// last. If the node's turn in the live execution is still to come, this is it.
func (c *change) attempt(id string) node {
	n := node{State: NodePending, Version: c.def.Version, Round: c.round(c.def.Version), Outside: true}
	last := c.m.nodes.Ref(id)
	if last != nil {
		n.Turn, n.Passed, n.Tries, n.Command = last.Turn, last.passed(), last.Tries, last.Command
	}
	if c.pending(id) {
		n.Version, n.Round, n.Turn, n.Outside = c.Live.Version, c.Round.ID, c.Live.ID, false
	}
	return n
}

// pending reports whether the node waits for its turn in the live execution.
func (c *change) pending(id string) bool {
	if c.m.queued[id] == 0 {
		return false
	}
	n := c.m.nodes.Ref(id)
	return n == nil || n.Turn != c.Live.ID
}

// move changes an attempt's state, and the counts of its execution.
func (c *change) move(n *node, to NodeState) {
	if !n.Outside {
		c.Live.Counts.add(n.State, -1)
		c.Live.Counts.add(to, 1)
	}
	n.State = to
}

// finish gives an attempt its one final state.
func (c *change) finish(id string, n node, end NodeResult) {
	c.move(&n, end.State)
	n.Finished, n.Entry = toNanos(c.tx.Now), c.lastResult()+1
	n.Cause, n.Reason, n.ExitCode = end.Cause, head(end.Reason, keptReason), end.ExitCode
	if end.State.ran() {
		n.Passed, n.Tries = 0, 0
	}
	if end.State.isError() {
		n.Output = tail(end.Output, keptOutput)
	}
	c.m.nodes.Put(id, n)

	r := n.result(id)
	r.Reason, r.Output, r.Steps = head(end.Reason, MaxOutput), end.Output, end.Steps
	c.results = append(c.results, r)
	if c.quiet {
		return
	}
	event := fleetkit.NodeFinished{Execution: r.Execution, Version: r.Version, Node: id, State: string(r.State), Reason: r.Reason}
	if !n.Outside {
		event.Progress = c.Live.Counts.Progress()
	}
	c.tell(because("node "+id+" "+event.State, n.Reason), event)
}

// pass ends a new attempt on a node without running anything.
func (c *change) pass(id string, s NodeState, cause Cause, reason string) {
	c.finish(id, c.attempt(id), NodeResult{State: s, Cause: cause, Reason: reason})
}

func because(what, why string) string {
	if why == "" || why == what {
		return what
	}
	return what + ": " + why
}

// head returns the beginning of s, at most limit bytes of valid UTF-8.
func head(s string, limit int) string {
	if len(s) > limit {
		s = strings.Clone(s[:limit])
	}
	return strings.ToValidUTF8(s, "?")
}

// tail returns the end of s, at most limit bytes of valid UTF-8.
func tail(s string, limit int) string {
	if len(s) > limit {
		s = strings.Clone(s[len(s)-limit:])
	}
	return strings.ToValidUTF8(s, "?")
}
