package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// ExitReboot is the exit code that asks for a reboot.
	ExitReboot = 194
	// MaxReboots is how often one step may ask.
	MaxReboots = 5
	// minCheckTime is the least time that one try of a check gets.
	minCheckTime = 30 * time.Second
	// minRebootTime is the least time for a reboot that a script asks for, unless
	// the spec's own timeout is less.
	minRebootTime = 10 * time.Minute
	// maxTimeout keeps a deadline within what a stored time can hold.
	maxTimeout = 100 * 365 * 24 * time.Hour
)

// StepProgress is how far a node has got through its steps.
type StepProgress struct {
	// Index is the present step, and Started when it began, if that was after
	// the node did.
	Index   int   `json:",omitzero"`
	Started Nanos `json:",omitzero"`
	// Begun means that some command may have run.
	Begun bool `json:",omitzero"`
	// Rebooting means that the command is a reboot that the step asked for.
	Rebooting bool `json:",omitzero"`
	Reboots   int  `json:",omitzero"`
	// Extended means that the step has had a try past its timeout.
	Extended bool `json:",omitzero"`
	// AfterLoss means that the command waits until a lost one must have ended.
	AfterLoss bool `json:",omitzero"`
	// User is that of the last step on the node.
	User string `json:",omitzero"`
	// SkipRest means that only clean-up steps may follow.
	SkipRest bool         `json:",omitzero"`
	Results  []StepResult `json:",omitzero"`
	// Summary is the node's result so far: that of its first failed step, or else
	// of the first that was cut short, or else of the last.
	Summary *Result `json:",omitzero"`
}

func (p *StepProgress) failed() bool { return p.Summary != nil && p.Summary.State.isError() }

// lastRun returns the index of the last step that was not skipped.
func (p *StepProgress) lastRun() int {
	for i, r := range slices.Backward(p.Results) {
		if r.State != NodeSkipped {
			return i
		}
	}
	return 0
}

// record takes a step's result into the summary.
func (p *StepProgress) record(step *Step, r Result) {
	s := p.Summary
	if s != nil && s.State != NodeSucceeded && (s.State.isError() || s.Cause == CauseTerminated || !r.State.isError()) {
		return
	}
	if step.Name != "" && r.State != NodeSucceeded {
		r.Reason = Because(fmt.Sprintf("step %q", step.Name), r.Reason)
	}
	p.Summary = &r
}

// endCommand follows the end of the command of a running node, whose n.Command
// is a copy that may be changed.
func (d *Decision) endCommand(id string, n Node, o *Outcome) {
	cmd, step, r := n.Command, d.def.step(&n), o.Result
	p := &cmd.Progress
	if r.State == NodeCancelled {
		r.Cause = cmp.Or(r.Cause, d.Live.Interrupt)
	}
	if o.NotSent && !p.Begun {
		p.record(step, r)
		d.endAttempt(id, n, *p.Summary)
		return
	}
	if o.Untried && !p.Extended { // The node is not to blame, and may need this step to be put right.
		p.Extended = true
		d.waitOrProceed(id, n, d.now)
		return
	}
	p.Begun = true
	if step.Kind == Call && cmd.Phase == Overdue { // It is not on the node, so the node is not stuck.
		cmd.Phase = ended
	}
	if r.State == NodeUnreachable {
		r.State, r.Cause, r.Reason = NodeFailed, "", Because("it could no longer be reached", r.Reason)
	}
	if at, again := d.repeatAt(&n, step, &r); again {
		d.waitOrProceed(id, n, at)
		return
	}
	if step.Name == "" && p.Summary == nil { // A single document's result is the node's.
		d.endAttempt(id, n, r)
		return
	}
	d.endStep(&n, r)
	switch {
	case !d.hasStepLeft(&n):
		d.proceed(id, n)
	case cmd.Phase == Orphaned:
		p.AfterLoss, cmd.Phase = true, Waiting
		d.countFailure(cmd)
		d.records.Nodes.Put(id, n)
	default:
		d.waitOrProceed(id, n, d.now)
	}
}

// repeatAt reports whether the step goes on with another command, and when. If
// not, it may amend the result.
func (d *Decision) repeatAt(n *Node, step *Step, r *Result) (at time.Time, again bool) {
	p := &n.Command.Progress
	_, overridden := step.OnExit[ExitReboot]
	switch {
	case r.Cause == CauseTerminated:
	case p.Rebooting:
		p.Rebooting = false
		r.Reason = Because("the reboot that it asked for", r.Reason)
		return d.now, r.State == NodeSucceeded
	case n.Command.Phase == Orphaned:
		return d.now, step.Kind.repeatable() && (!d.Resumable || step.Kind == Call)
	case step.Kind == Check && r.State.isError():
		at = d.now.Add(step.Interval)
		if at.Before(stepStarted(n).Add(step.Timeout)) {
			return at, true
		}
		if !p.Extended && d.Since.After(cmp.Or(n.Command.Issued, n.Started).Time()) { // Its time went by while nobody could try.
			p.Extended = true
			return d.now, true
		}
		r.State, r.Reason = NodeTimedOut, Because(fmt.Sprintf("it did not pass within %v", step.Timeout), r.Reason)
	case step.Kind != Script || r.State != NodeFailed || r.ExitCode != ExitReboot || overridden:
	case !d.CanReboot:
		r.Reason += ", which asks for a reboot that the executor cannot do"
	case p.Reboots == MaxReboots:
		r.Reason += fmt.Sprintf(", which asks for more than %d reboots", MaxReboots)
	default:
		p.Rebooting = true
		p.Reboots++
		return d.now, true
	}
	return at, false
}

func stepStarted(n *Node) time.Time { return cmp.Or(n.Command.Progress.Started, n.Started).Time() }

// endStep records the present step's result, and moves to the next.
func (c *Change) endStep(n *Node, r Result) {
	step, p := c.def.step(n), &n.Command.Progress
	if step.Name != "" {
		r.Output, r.Steps = Tail(r.Output, MaxOutput/len(c.def.stepsOf(n))), nil
		r.Reason = head(r.Reason, maxSummary)
		p.Results = append(slices.Clip(p.Results), StepResult{
			Name: step.Name, State: r.State, Started: stepStarted(n), Finished: c.now, ExitCode: r.ExitCode, Output: r.Output, Error: r.Reason,
		})
	}
	then := step.then(r)
	switch {
	case then.Fail && r.State == NodeSucceeded:
		r.State, r.Reason = NodeFailed, "its success counts as a failure"
	case !then.Fail && r.State.isError():
		r.State, r.Reason, r.ExitCode = NodeSucceeded, "", 0
	}
	p.record(step, r)
	p.SkipRest = p.SkipRest || then.SkipRest
	p.next(c.now)
}

func (p *StepProgress) next(now time.Time) {
	p.Index++
	p.Started, p.Rebooting, p.Reboots, p.Extended = nanosOf(now), false, 0, false
}

// then returns what follows a result of the step.
func (s *Step) then(r Result) Then {
	exited := r.State == NodeSucceeded || r.State == NodeFailed && r.ExitCode != 0
	switch then, listed := s.OnExit[r.ExitCode]; {
	case !r.State.ran() || r.State == NodeUnknown || r.Cause == CauseTerminated:
		return Then{Fail: r.State.isError(), SkipRest: true}
	case listed && exited:
		return then
	case r.State == NodeSucceeded:
		return s.OnSuccess
	default:
		return s.OnFailure
	}
}

// applies reports whether a step is to run, after what has come before it.
func (s *Step) applies(p *StepProgress) bool {
	switch {
	case !s.cleansUp():
		return !p.SkipRest
	case !p.Begun && p.SkipRest:
		return false
	}
	return s.Always || p.failed()
}

func (c *Change) hasStepLeft(n *Node) bool {
	p := &n.Command.Progress
	return slices.ContainsFunc(c.def.stepsOf(n)[p.Index:], func(s Step) bool { return s.applies(p) })
}

// proceed issues a command for the next step that can run, or ends the attempt.
func (d *Decision) proceed(id string, n Node) {
	p := &n.Command.Progress
	steps := d.def.stepsOf(&n)
	if p.AfterLoss {
		p.AfterLoss, p.Started = false, nanosOf(d.now)
	}
	for p.Index < len(steps) {
		step := &steps[p.Index]
		if !step.applies(p) {
			p.Results = append(slices.Clip(p.Results), StepResult{Name: step.Name, State: NodeSkipped})
			p.next(d.now)
		} else if r := d.obstacle(id, &n, step); r.State != "" {
			d.endStep(&n, r)
		} else {
			d.issue(id, n)
			return
		}
	}
	result := *p.Summary
	if len(p.Results) > 0 {
		result.Steps = p.Results
	}
	d.endAttempt(id, n, result)
}

// obstacle returns the result of a step that cannot start, or one with no state.
func (d *Decision) obstacle(id string, n *Node, step *Step) Result {
	if r := d.terminationResult(id); r.State != "" && (step.Kind != Call || !step.cleansUp()) {
		return r
	}
	if d.Live.Interrupt != "" && !n.Command.Requested && !step.cleansUp() {
		return Result{State: NodeCancelled, Cause: d.Live.Interrupt, Reason: "it was stopped"}
	}
	return Result{}
}

func (d *Decision) waitOrProceed(id string, n Node, at time.Time) {
	n.Command.Phase = ended
	if !at.After(d.now) {
		d.proceed(id, n)
		return
	}
	d.wait(id, n, at)
	d.Review = append(d.Review, id)
}

// wait stores a node whose next command is due at the given time.
func (c *Change) wait(id string, n Node, until time.Time) {
	c.renew(&n, CommandID{}, Waiting, until)
	c.records.Nodes.Put(id, n)
}

// issue stores the intent to run the step that a node is at.
func (d *Decision) issue(id string, n Node) {
	if d.Sent.Worker == "" {
		d.wait(id, n, d.now)
		return
	}
	step := d.def.step(&n)
	deadline := d.now.Add(min(step.Timeout, maxTimeout))
	if n.Command.Progress.Rebooting { // A quick script's timeout says nothing about its machine.
		deadline = times.Latest(deadline, d.now.Add(min(d.def.Timeout, minRebootTime)))
	}
	if step.Kind == Check {
		deadline = times.Latest(stepStarted(&n).Add(min(step.Timeout, maxTimeout)), d.now.Add(min(step.Timeout, minCheckTime)))
	}
	if cmd := n.Command; step.Kind != Call && step.User != cmd.Progress.User { // Each user's records have their own name.
		cmd.Machine, cmd.Progress.User = "", step.User
	}
	d.Commands = max(d.Commands, d.Sent.Number) + 1
	d.renew(&n, CommandID{d.Sent.Worker, d.Commands}, Active, deadline)
	if until := d.Live.Until; !until.IsZero() && until.Before(deadline) && !d.def.FinishAfterWindow && d.interruptible(&n) {
		deadline = until
		n.Command.Deadline, n.Command.Clipped = nanosOf(until), true
	}
	d.records.Nodes.Put(id, n)
	d.ReviewAt = times.Earliest(d.ReviewAt, deadline.Add(d.Grace))
}

// renew makes a node's command a new one, under the same slot.
func (c *Change) renew(n *Node, id CommandID, phase Phase, deadline time.Time) {
	cmd := n.Command
	if cmd.Machine == unknownMachine {
		cmd.Machine = ""
	}
	if cmd.Progress.failed() {
		c.countFailure(cmd)
	}
	if cmd.Deadline != 0 {
		cmd.Issued = nanosOf(c.now)
	}
	cmd.CommandID, cmd.Phase, cmd.Deadline = id, phase, nanosOf(deadline)
	cmd.Clipped, cmd.Extension, n.Reason = false, Extension{}, ""
}
