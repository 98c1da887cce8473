package association

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// NodeState is how far one attempt on one node has got, or how it ended.
type NodeState string

// The states of a node. All but the first two are final. Failed, timed-out and
// unknown nodes spend the error budget.
const (
	NodePending   NodeState = "pending"
	NodeRunning   NodeState = "running"
	NodeSucceeded NodeState = "succeeded"
	NodeFailed    NodeState = "failed"
	NodeTimedOut  NodeState = "timed-out"
	// NodeUnknown means that the command may or may not have run.
	NodeUnknown NodeState = "unknown"
	// NodeUnreachable means that the command was never sent, because the node
	// was offline or not in the inventory. It runs when the node returns.
	NodeUnreachable NodeState = "unreachable"
	// NodeSkipped was passed over, for the result's Cause.
	NodeSkipped NodeState = "skipped"
	// NodeDropped had not started when errors exceeded the limit.
	NodeDropped NodeState = "dropped"
	// NodeCancelled had not started when its execution was cut short, or had
	// its command stopped.
	NodeCancelled NodeState = "cancelled"
)

// isError reports whether the state spends the error budget.
func (s NodeState) isError() bool {
	return s == NodeFailed || s == NodeTimedOut || s == NodeUnknown
}

// ran reports whether the state is the end of a command that was sent.
func (s NodeState) ran() bool { return s == NodeSucceeded || s.isError() }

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
	ExitCode int       `json:",omitzero"`
	// Output is the end of what the command printed, at most [MaxOutput] bytes.
	Output string         `json:",omitzero"`
	Steps  []backend.Step `json:",omitzero"`
}

// MaxOutput is how many bytes history keeps of a command's output, and of each
// step's.
const MaxOutput = 64 << 10

// NodeError is the error of [Manager.Apply] for a node that did not succeed.
type NodeError struct {
	Association string
	Result      NodeResult
}

// Error names the association and the node, and says what happened.
func (e *NodeError) Error() string {
	return fmt.Sprintf("association %s on node %s: %s: %s", e.Association, e.Result.Node, e.Result.State, e.Result.Reason)
}
