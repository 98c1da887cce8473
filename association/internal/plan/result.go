package plan

import (
	"strings"
	"time"
)

// NodeState is how far one attempt on one node has got, or how it ended.
type NodeState string

// The states of a node, which package association describes.
const (
	NodePending     NodeState = "pending"
	NodeRunning     NodeState = "running"
	NodeSucceeded   NodeState = "succeeded"
	NodeFailed      NodeState = "failed"
	NodeTimedOut    NodeState = "timed-out"
	NodeUnknown     NodeState = "unknown"
	NodeUnreachable NodeState = "unreachable"
	NodeSkipped     NodeState = "skipped"
	NodeDropped     NodeState = "dropped"
	NodeCancelled   NodeState = "cancelled"
)

// isError reports whether the state spends the error budget.
func (s NodeState) isError() bool {
	return s == NodeFailed || s == NodeTimedOut || s == NodeUnknown
}

// ran reports whether the state is the end of a command that was sent.
func (s NodeState) ran() bool { return s == NodeSucceeded || s.isError() }

// Result is the stored form of association.NodeResult, which describes it.
type Result struct {
	Node      string
	Execution ExecutionID `json:",omitzero"`
	Version   int64
	State     NodeState
	Cause     Cause        `json:",omitzero"`
	Reason    string       `json:",omitzero"`
	Started   time.Time    `json:",omitzero"`
	Finished  time.Time    `json:",omitzero"`
	ExitCode  int          `json:",omitzero"`
	Output    string       `json:",omitzero"`
	Steps     []StepResult `json:",omitzero"`
}

// StepResult is the result of one step on one node.
type StepResult struct {
	Name string
	// State is empty for a step that an executor reported within one document.
	State    NodeState `json:",omitzero"`
	Started  time.Time `json:",omitzero"`
	Finished time.Time `json:",omitzero"`
	ExitCode int       `json:",omitzero"`
	// Output is the end of what it printed. A node's steps share 64 KiB.
	Output string `json:",omitzero"`
	// Error says why it did not succeed.
	Error string `json:",omitzero"`
}

const (
	// MaxOutput is how many bytes of output history keeps for a node.
	MaxOutput = 64 << 10
	// maxSummary is how much of a failure's reason and output a node's own
	// record keeps.
	maxSummary = 512
)

// Because joins a statement and its reason.
func Because(what, why string) string {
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

// Tail returns the end of s, at most limit bytes of valid UTF-8.
func Tail(s string, limit int) string {
	if len(s) > limit {
		s = strings.Clone(s[len(s)-limit:])
	}
	return strings.ToValidUTF8(s, "?")
}

// outputSummary returns the very end of an output, without NUL bytes, each of
// which would take six in the store.
func outputSummary(output string) string {
	return strings.ReplaceAll(Tail(output, maxSummary), "\x00", "?")
}
