package association

import (
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
)

// ExecutionID numbers the executions of one association, from 1.
type ExecutionID = int64

// Latest stands for the newest execution over all targets, whether it is
// queued, running or finished. Joins and retries do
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
	// Wave names the wave that a running execution is in, such as "zone=a" or,
	// for one by size, "wave 2".
	Wave string `json:",omitzero"`
	// BakeUntil and AwaitingApproval say that Wave has passed, and what the next
	// one waits for.
	BakeUntil        time.Time `json:",omitzero"`
	AwaitingApproval bool      `json:",omitzero"`
	// Paused reports that no node starts until [Manager.Resume].
	Paused bool `json:",omitzero"`
}

// Limits are a spec's rate controls, resolved: the number of Targets,
// MaxConcurrency, and MaxErrors, which may be ratecontrol.Unlimited.
type Limits = plan.Limits

// Trigger is what started an execution.
type Trigger = plan.Trigger

// The triggers. The first four run every target, with a new error budget.
const (
	TriggerCreate   Trigger = plan.TriggerCreate
	TriggerUpdate   Trigger = plan.TriggerUpdate
	TriggerSchedule Trigger = plan.TriggerSchedule
	TriggerManual   Trigger = plan.TriggerManual
	// TriggerJoin runs the nodes that joined the target, or came back online, since
	// the last execution over all targets. It shares that one's budget. A node that
	// could not run at its turn may get another, and counts for each. Percentages
	// are taken again, though the budget never shrinks.
	TriggerJoin Trigger = plan.TriggerJoin
	// TriggerRetry is [Manager.Retry].
	TriggerRetry Trigger = plan.TriggerRetry
)

// ExecutionState is how far an execution has got, or how it ended. Its method
// Final reports whether it has.
type ExecutionState = plan.ExecutionState

// The states of an execution. All but the first two are final.
const (
	// ExecutionQueued has not resolved its targets yet.
	ExecutionQueued ExecutionState = plan.ExecutionQueued
	// ExecutionRunning lasts until no command of it holds a slot.
	ExecutionRunning ExecutionState = plan.ExecutionRunning
	// ExecutionSucceeded means that every node succeeded.
	ExecutionSucceeded ExecutionState = plan.ExecutionSucceeded
	// ExecutionFailed means that a node failed, timed out or has an unknown
	// outcome, or that the target could not be resolved.
	ExecutionFailed ExecutionState = plan.ExecutionFailed
	// ExecutionIncomplete means that no node failed, but some did not run.
	ExecutionIncomplete ExecutionState = plan.ExecutionIncomplete
	// ExecutionCancelled was cut short by a cancel, an update, a deletion or
	// the end of its window. Its counts say what happened before that.
	ExecutionCancelled ExecutionState = plan.ExecutionCancelled
	// ExecutionSkipped ran nothing, because a gate was closed, its window had
	// passed, or the execution before it was still running.
	ExecutionSkipped ExecutionState = plan.ExecutionSkipped
	// ExecutionNoTargets found no node to run.
	ExecutionNoTargets ExecutionState = plan.ExecutionNoTargets
)

// Cause says why an execution stopped early, or why a node did not run.
type Cause = plan.Cause

// The causes that stop an execution, and are given for its unstarted nodes.
const (
	CauseErrorLimit Cause = plan.CauseErrorLimit
	CauseGate       Cause = plan.CauseGate
	CauseWindow     Cause = plan.CauseWindow
	CauseCancel     Cause = plan.CauseCancel
	CauseDelete     Cause = plan.CauseDelete
	// CauseWave means that a [Wave] did not pass.
	CauseWave Cause = plan.CauseWave
	// CauseSuperseded means that an update, or an execution over all targets,
	// took its place.
	CauseSuperseded Cause = plan.CauseSuperseded
	// CauseOverlap means that the previous execution was still running.
	CauseOverlap Cause = plan.CauseOverlap
	// CauseInvalidTarget means that a resource group is missing or too large,
	// or that the waves do not fit the targets.
	CauseInvalidTarget Cause = plan.CauseInvalidTarget
)

// The causes that concern one node.
const (
	// CauseDeferred means that it joined when no slot was free, and waits for the
	// next scheduled time. Without a schedule, such a node queues instead.
	CauseDeferred Cause = plan.CauseDeferred
	// CauseUntargeted means that it left the target before its turn.
	CauseUntargeted Cause = plan.CauseUntargeted
	// CauseNodeLimit means that older associations fill [Config.MaxPerNode].
	CauseNodeLimit Cause = plan.CauseNodeLimit
	// CauseStuck means that an earlier command on it has not returned. See
	// [Manager.Clear].
	CauseStuck Cause = plan.CauseStuck
	// CauseTerminated means that the inventory confirmed its end. It failed if it
	// died while it ran, and is otherwise skipped.
	CauseTerminated Cause = plan.CauseTerminated
	// CauseLoginRefused means that it is unreachable, as a machine may be while it
	// boots, or that it failed because that lasted ten minutes.
	CauseLoginRefused Cause = plan.CauseLoginRefused
)

// Counts has a field for each [NodeState], such as Succeeded or TimedOut, with the
// number of nodes in it. Its method Progress sums them for a progress bar.
type Counts = plan.Counts
