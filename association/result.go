package association

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
)

// NodeState is how far one attempt on one node has got, or how it ended.
type NodeState = plan.NodeState

// The states of a node. All but the first two are final. Failed, timed-out and
// unknown nodes spend the error budget.
const (
	NodePending   NodeState = plan.NodePending
	NodeRunning   NodeState = plan.NodeRunning
	NodeSucceeded NodeState = plan.NodeSucceeded
	NodeFailed    NodeState = plan.NodeFailed
	NodeTimedOut  NodeState = plan.NodeTimedOut
	// NodeUnknown means that the command may or may not have run. That includes one
	// whose machine was re-imaged or lost its address to another: it never starts
	// there, and keeps its slot until its deadline.
	NodeUnknown NodeState = plan.NodeUnknown
	// NodeUnreachable means that the command was never sent, because the node was
	// offline or not in the inventory. It runs when the node returns. One that is
	// listed as online is tried again after 5 seconds, doubling to 10 minutes.
	NodeUnreachable NodeState = plan.NodeUnreachable
	// NodeSkipped was passed over, for the result's Cause.
	NodeSkipped NodeState = plan.NodeSkipped
	// NodeDropped had not started when errors exceeded the limit, or a wave
	// did not pass.
	NodeDropped NodeState = plan.NodeDropped
	// NodeCancelled had not started when its execution was cut short, or had
	// its command stopped.
	NodeCancelled NodeState = plan.NodeCancelled
)

// NodeResult is one attempt of an association on one node.
type NodeResult struct {
	Node string
	// Execution is zero for a run of [Manager.Apply] outside any execution.
	Execution ExecutionID `json:",omitzero"`
	Version   int64
	State     NodeState
	// Cause says why the node was skipped, dropped or cancelled.
	Cause Cause `json:",omitzero"`
	// Reason explains any state but success, in words.
	Reason string `json:",omitzero"`
	// Started is zero if no command was admitted.
	Started  time.Time `json:",omitzero"`
	Finished time.Time `json:",omitzero"`
	// ExitCode is zero only for success, and [NoExitCode] if no script gave one.
	ExitCode int `json:",omitzero"`
	// Output is the end of what the command printed, at most [MaxOutput] bytes.
	// With steps, it is that of the first that failed, or else of the last.
	Output string       `json:",omitzero"`
	Steps  []StepResult `json:",omitzero"`
}

// StepResult is the result of one step on one node: its Name, State, Started,
// Finished, ExitCode, Output and, unless it succeeded, Error.
type StepResult = plan.StepResult

const (
	// MaxOutput is how many bytes history keeps of a node's output. Its steps
	// have equal shares of as much again.
	MaxOutput = plan.MaxOutput
	// NoExitCode is the exit code of a command that did not run, or did not end
	// by itself.
	NoExitCode = -1
)

// publicResult returns a result that shares no memory with the stored one.
func publicResult(r plan.Result) NodeResult {
	exitCode := func(s NodeState, code int) int {
		if code == 0 && s != NodeSucceeded && s != "" {
			return NoExitCode
		}
		return code
	}
	r.ExitCode, r.Steps = exitCode(r.State, r.ExitCode), slices.Clone(r.Steps)
	for i, step := range r.Steps {
		r.Steps[i].ExitCode = exitCode(step.State, step.ExitCode)
	}
	return NodeResult(r)
}

// NodeError is the error of [Manager.Apply] for a node that did not succeed.
type NodeError struct {
	Association string
	Result      NodeResult
}

// Error names the association and the node, and says what happened.
func (e *NodeError) Error() string {
	return fmt.Sprintf("association %s on node %s: %s: %s", e.Association, e.Result.Node, e.Result.State, e.Result.Reason)
}
