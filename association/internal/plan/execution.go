package plan

import (
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// ExecutionID numbers the executions of one association, from 1.
type ExecutionID = int64

// Latest stands for the newest execution over all targets.
const Latest ExecutionID = 0

// Execution is the stored form of association.Execution, which describes it.
type Execution struct {
	ID               ExecutionID
	Version          int64
	Trigger          Trigger
	State            ExecutionState
	Stop             Cause     `json:",omitzero"`
	Reason           string    `json:",omitzero"`
	Scheduled        time.Time `json:",omitzero"`
	Started          time.Time `json:",omitzero"`
	Finished         time.Time `json:",omitzero"`
	Limits           Limits    `json:",omitzero"`
	Counts           Counts    `json:",omitzero"`
	OverBudget       bool      `json:",omitzero"`
	Wave             string    `json:",omitzero"`
	BakeUntil        time.Time `json:",omitzero"`
	AwaitingApproval bool      `json:",omitzero"`
	Paused           bool      `json:",omitzero"`
}

// PastExecution is a finished execution, with the range of its results.
type PastExecution struct {
	Execution
	First, Last int64 `json:",omitzero"`
}

// Limits are a spec's rate controls, resolved against a number of targets.
type Limits struct {
	// Targets is how many nodes the spec reached.
	Targets        int
	MaxConcurrency int
	// MaxErrors is ratecontrol.Unlimited if no number of errors stops the run.
	MaxErrors int
}

// LimitsOf returns the limits that an admission has resolved.
func LimitsOf(a ratecontrol.Admission, targets int) Limits {
	return Limits{Targets: targets, MaxConcurrency: a.Cap, MaxErrors: a.Budget}
}

// Trigger is what started an execution.
type Trigger string

// The triggers, which package association describes.
const (
	TriggerCreate   Trigger = "create"
	TriggerUpdate   Trigger = "update"
	TriggerSchedule Trigger = "schedule"
	TriggerManual   Trigger = "manual"
	TriggerJoin     Trigger = "join"
	TriggerRetry    Trigger = "retry"
)

// ExecutionState is how far an execution has got, or how it ended.
type ExecutionState string

// The states of an execution. All but the first two are final.
const (
	ExecutionQueued     ExecutionState = "queued"
	ExecutionRunning    ExecutionState = "running"
	ExecutionSucceeded  ExecutionState = "succeeded"
	ExecutionFailed     ExecutionState = "failed"
	ExecutionIncomplete ExecutionState = "incomplete"
	ExecutionCancelled  ExecutionState = "cancelled"
	ExecutionSkipped    ExecutionState = "skipped"
	ExecutionNoTargets  ExecutionState = "no-targets"
)

// Final reports whether the execution has ended.
func (s ExecutionState) Final() bool { return s != ExecutionQueued && s != ExecutionRunning }

// Cause says why an execution stopped early, or why a node did not run.
type Cause string

// The causes that stop an execution, and are given for its unstarted nodes.
const (
	CauseErrorLimit    Cause = "error-limit"
	CauseWave          Cause = "wave"
	CauseGate          Cause = "gate"
	CauseWindow        Cause = "window"
	CauseCancel        Cause = "cancel"
	CauseDelete        Cause = "delete"
	CauseSuperseded    Cause = "superseded"
	CauseOverlap       Cause = "overlap"
	CauseInvalidTarget Cause = "invalid-target"
)

// The causes for which one node is skipped.
const (
	CauseDeferred     Cause = "deferred"
	CauseUntargeted   Cause = "untargeted"
	CauseNodeLimit    Cause = "node-limit"
	CauseStuck        Cause = "stuck"
	CauseLoginRefused Cause = "login-refused"
	CauseTerminated   Cause = "terminated"
)

// Counts holds the number of nodes in each state.
type Counts struct {
	Pending     int `json:",omitzero"`
	Running     int `json:",omitzero"`
	Succeeded   int `json:",omitzero"`
	Failed      int `json:",omitzero"`
	TimedOut    int `json:",omitzero"`
	Unknown     int `json:",omitzero"`
	Unreachable int `json:",omitzero"`
	Skipped     int `json:",omitzero"`
	Dropped     int `json:",omitzero"`
	Cancelled   int `json:",omitzero"`
}

// Progress sums the counts for a progress bar.
func (c Counts) Progress() fleetkit.Progress {
	p := fleetkit.Progress{
		Pending:   c.Pending,
		Running:   c.Running,
		Succeeded: c.Succeeded,
		Failed:    c.Failed + c.TimedOut + c.Unknown,
		NotRun:    c.Unreachable + c.Skipped + c.Dropped + c.Cancelled,
	}
	p.Total = p.Pending + p.Running + p.Done()
	return p
}

// add changes the count of a state by n.
func (c *Counts) add(s NodeState, n int) {
	//exhaustive:enforce
	switch s {
	case NodePending:
		c.Pending += n
	case NodeRunning:
		c.Running += n
	case NodeSucceeded:
		c.Succeeded += n
	case NodeFailed:
		c.Failed += n
	case NodeTimedOut:
		c.TimedOut += n
	case NodeUnknown:
		c.Unknown += n
	case NodeUnreachable:
		c.Unreachable += n
	case NodeSkipped:
		c.Skipped += n
	case NodeDropped:
		c.Dropped += n
	case NodeCancelled:
		c.Cancelled += n
	}
}
