package plan

import "time"

// Node is the last attempt on one node. There is one for each node of each
// association, so its JSON is terse.
type Node struct {
	State   NodeState `json:"s"`
	Version int64     `json:"v"`
	// Round is the round that the attempt counts for.
	Round ExecutionID `json:"r,omitzero"`
	// Turn is the last execution that has counted the node, and Outside says
	// that this attempt is not part of it.
	Turn     ExecutionID `json:"x,omitzero"`
	Outside  bool        `json:"outside,omitzero"`
	Started  Nanos       `json:"t0,omitzero"`
	Finished Nanos       `json:"t1,omitzero"`
	// Entry is the attempt's number in the log of results, or zero.
	Entry    int64  `json:"e,omitzero"`
	Cause    Cause  `json:"cause,omitzero"`
	Reason   string `json:"reason,omitzero"`
	ExitCode int    `json:"exit,omitzero"`
	// Output is the very end of a failed command's output.
	Output string `json:"output,omitzero"`
	// Passed is the version with which a running node was compliant before.
	Passed int64 `json:"passed,omitzero"`
	// Tries counts the attempts in a row that could not be sent, and Refusals
	// those whose login was refused.
	Tries    int `json:"tries,omitzero"`
	Refusals int `json:"refusals,omitzero"`
	// Overruns grows each time that a window ends while the node runs, until it
	// finishes by itself. See [Node.fillsWindow].
	Overruns int `json:"overruns,omitzero"`
	// Absent counts the sweeps in a row that missed the node in the inventory.
	Absent  int      `json:"absent,omitzero"`
	Command *Command `json:"c,omitzero"`
}

// PassedVersion returns the version of the node's last finished attempt if that
// succeeded, or zero. n may be nil.
func (n *Node) PassedVersion() int64 {
	switch {
	case n == nil:
		return 0
	case n.State == NodeSucceeded:
		return n.Version
	case n.State == NodeRunning:
		return n.Passed
	}
	return 0
}

func (n *Node) holdsSlot() bool { return n.Command != nil && n.Command.Phase != Overdue }

// Stuck reports whether the node has a command that may never return.
func (n *Node) Stuck() bool {
	return n.Command != nil && (n.State != NodeRunning || n.Command.Phase == Surviving)
}

// ranIn reports whether the node has run the version in the round, or later.
func (n *Node) ranIn(round ExecutionID, version int64) bool {
	return n != nil && n.State.ran() && n.Version == version && n.Round >= round
}

// Retryable reports whether the node missed its turn for a temporary reason, and
// gets another in the same round once that reason has gone.
func (n *Node) Retryable() bool {
	switch n.Cause {
	case CauseUntargeted, CauseNodeLimit, CauseStuck, CauseSuperseded:
		return true
	default:
		return n.State == NodeUnreachable
	}
}

// A node that the inventory lists as online, but the executor cannot reach, is
// tried again after a delay that doubles from minRetry to maxRetry.
const (
	minRetry = 5 * time.Second
	maxRetry = 10 * time.Minute
)

// A machine refuses logins while it boots, so a refusal is an error only when it
// has lasted for maxRefusals tries, or about ten minutes.
const (
	// MinLoginRetry is the least delay for which OpenSSH does not block a client.
	MinLoginRetry = 10 * time.Second
	maxLoginRetry = 2 * time.Minute
	maxRefusals   = 9
)

// retryAt returns when a command may next be sent to the node. Times are
// rounded up, so that nodes which were lost together are tried together.
func (n *Node) retryAt(now time.Time) time.Time {
	if n == nil || n.Tries == 0 || n.Finished.Time().After(now.Add(maxRetry)) {
		return time.Time{}
	}
	delay := min(minRetry<<min(n.Tries-1, 10), maxRetry)
	if n.Cause == CauseLoginRefused {
		delay = min(MinLoginRetry<<n.Refusals/2, maxLoginRetry)
	}
	return n.Finished.Time().Add(delay + minRetry - 1).Truncate(minRetry)
}

// Result returns the attempt as far as the node's own record has it.
func (n *Node) Result(id string) Result {
	r := Result{
		Node: id, Version: n.Version, State: n.State, Cause: n.Cause, Reason: n.Reason,
		Started: n.Started.Time(), Finished: n.Finished.Time(), ExitCode: n.ExitCode, Output: n.Output,
	}
	if !n.Outside {
		r.Execution = n.Turn
	}
	return r
}

// Nanos is a time in Unix nanoseconds. Zero is no time, although a mock clock
// starts at the Unix epoch: that instant is stored as -1.
type Nanos int64

func nanosOf(t time.Time) Nanos {
	if n := t.UnixNano(); n != 0 {
		return Nanos(n)
	}
	return -1
}

// Time returns the time in UTC.
func (n Nanos) Time() time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, max(int64(n), 0)).UTC()
}
