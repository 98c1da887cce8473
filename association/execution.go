package association

import (
	"time"

	"github.com/fleetkit/fleetkit"
)

// ExecutionID numbers the executions of one association, from 1.
type ExecutionID = int64

// Latest stands for the newest execution over all targets, whether it is
// queued, running or finished. Executions for nodes that joined or returned do
// not count, nor do scheduled times that were skipped for an overlap.
const Latest ExecutionID = 0

// Execution is one rollout of one version of an association.
type Execution struct {
	ID      ExecutionID
	Version int64
	Trigger Trigger
	State   ExecutionState
	// Stop says why nodes were left unstarted, and Reason says it in words.
	// Both are empty if the execution ran its course.
	Stop   Cause  `json:",omitzero"`
	Reason string `json:",omitzero"`
	// Scheduled is the scheduled time that it serves, if any.
	Scheduled time.Time `json:",omitzero"`
	Started   time.Time `json:",omitzero"`
	Finished  time.Time `json:",omitzero"`
	Limits    Limits    `json:",omitzero"`
	Counts    Counts    `json:",omitzero"`
	// OverBudget reports that errors exceeded MaxErrors. A failed execution
	// without it failed within its budget.
	OverBudget bool `json:",omitzero"`
}

// Limits are a spec's rate controls, resolved against a number of targets.
type Limits struct {
	// Targets is how many nodes the spec reached.
	Targets        int
	MaxConcurrency int
	// MaxErrors is ratecontrol.Unlimited if no number of errors stops the run.
	MaxErrors int
}

// Trigger is what started an execution.
type Trigger string

// The triggers. All but TriggerJoin run every target, with a new error budget.
const (
	TriggerCreate   Trigger = "create"
	TriggerUpdate   Trigger = "update"
	TriggerSchedule Trigger = "schedule"
	TriggerManual   Trigger = "manual"
	// TriggerJoin runs the nodes that joined the target, or came back online,
	// since the last execution over all targets. It shares that one's budget.
	// A node that could not run at its turn may get another, and counts for each.
	TriggerJoin Trigger = "join"
)

// ExecutionState is how far an execution has got, or how it ended.
type ExecutionState string

// The states of an execution. All but the first two are final.
const (
	// ExecutionQueued has not resolved its targets yet.
	ExecutionQueued ExecutionState = "queued"
	// ExecutionRunning lasts until no command of it holds a slot.
	ExecutionRunning ExecutionState = "running"
	// ExecutionSucceeded means that every node succeeded.
	ExecutionSucceeded ExecutionState = "succeeded"
	// ExecutionFailed means that a node failed, timed out or has an unknown
	// outcome, or that the target could not be resolved.
	ExecutionFailed ExecutionState = "failed"
	// ExecutionIncomplete means that no node failed, but some did not run.
	ExecutionIncomplete ExecutionState = "incomplete"
	// ExecutionCancelled was cut short by a cancel, an update, a deletion or
	// the end of its window. Its counts say what happened before that.
	ExecutionCancelled ExecutionState = "cancelled"
	// ExecutionSkipped ran nothing, because a gate was closed, its window had
	// passed, or the execution before it was still running.
	ExecutionSkipped ExecutionState = "skipped"
	// ExecutionNoTargets found no node to run.
	ExecutionNoTargets ExecutionState = "no-targets"
)

// Final reports whether the execution has ended.
func (s ExecutionState) Final() bool { return s != ExecutionQueued && s != ExecutionRunning }

// Cause says why an execution stopped early, or why a node did not run.
type Cause string

// The causes that stop an execution, and so also befall its unstarted nodes.
const (
	CauseErrorLimit Cause = "error-limit"
	CauseGate       Cause = "gate"
	CauseWindow     Cause = "window"
	CauseCancel     Cause = "cancel"
	CauseDelete     Cause = "delete"
	// CauseSuperseded means that an update, or an execution over all targets,
	// took its place.
	CauseSuperseded Cause = "superseded"
	// CauseOverlap means that the previous execution was still running.
	CauseOverlap Cause = "overlap"
	// CauseInvalidTarget means that a resource group is missing or too large,
	// or that no target has the spec's WaveTag.
	CauseInvalidTarget Cause = "invalid-target"
)

// The causes for which one node is skipped.
const (
	// CauseDeferred means that it joined when no slot was free, and waits for
	// the next scheduled time.
	CauseDeferred Cause = "deferred"
	// CauseUntargeted means that it left the target before its turn.
	CauseUntargeted Cause = "untargeted"
	// CauseNodeLimit means that older associations fill [Config.MaxPerNode].
	CauseNodeLimit Cause = "node-limit"
	// CauseStuck means that an earlier command on it has not returned. See
	// [Manager.Clear].
	CauseStuck Cause = "stuck"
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
