package association

import (
	"strconv"
	"time"
)

// node is the last attempt on one node. There is one for each node of each
// association, so its JSON is terse, and times are Unix nanoseconds.
type node struct {
	State   NodeState `json:"s"`
	Version int64     `json:"v"`
	// Round is the round that the attempt counts for.
	Round ExecutionID `json:"r,omitzero"`
	// Turn is the last execution that has counted the node, and Outside says
	// that this attempt is not part of it.
	Turn     ExecutionID `json:"x,omitzero"`
	Outside  bool        `json:"outside,omitzero"`
	Started  int64       `json:"t0,omitzero"`
	Finished int64       `json:"t1,omitzero"`
	// Entry is the attempt's number in the log of results.
	Entry    int64  `json:"e,omitzero"`
	Cause    Cause  `json:"cause,omitzero"`
	Reason   string `json:"reason,omitzero"`
	ExitCode int    `json:"exit,omitzero"`
	// Output is the very end of a failed command's output.
	Output string `json:"output,omitzero"`
	// Passed is the version of the run before this attempt, if that succeeded.
	Passed int64 `json:"passed,omitzero"`
	// Tries counts the commands in a row that could not be sent.
	Tries int `json:"tries,omitzero"`
	// Absent counts the sweeps in a row that missed the node in the inventory.
	Absent  int      `json:"absent,omitzero"`
	Command *command `json:"c,omitzero"`
}

// command is a command that may be running. It is stored before it is sent.
type command struct {
	commandID
	Deadline int64  `json:"d"`
	Address  string `json:"a,omitzero"`
	// Requested marks a run for Apply, which no execution can interrupt.
	Requested bool `json:"requested,omitzero"`
	// Exempt means that its slot is outside the round's error budget.
	Exempt bool `json:"exempt,omitzero"`
	// Clipped means that Deadline is the end of the execution's window.
	Clipped bool `json:"clipped,omitzero"`
	// Overdue means that it has lost its slot, and now holds back its node alone.
	Overdue bool `json:"overdue,omitzero"`
}

// commandID is the random name of the worker that admitted a command, and a
// number that the worker never uses again, even if the store goes back in time.
type commandID struct {
	Worker string `json:"w"`
	Number int64  `json:"n"`
}

func (id commandID) key() string { return id.Worker + "-" + strconv.FormatInt(id.Number, 10) }

// passed returns the version of the node's last run if that succeeded, or zero.
func (n *node) passed() int64 {
	switch {
	case n == nil:
		return 0
	case n.State == NodeSucceeded:
		return n.Version
	case n.State.isError(), n.State == NodeCancelled && n.Started != 0:
		return 0
	}
	return n.Passed
}

// ranIn reports whether the node has run the version in the round, or later.
func (n *node) ranIn(round ExecutionID, version int64) bool {
	return n != nil && n.State.ran() && n.Version == version && n.Round >= round
}

// owed reports whether the node missed its turn for a passing reason, and gets
// another in the same round once that reason has gone.
func (n *node) owed() bool {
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

// retryAt returns when a command may next be sent to the node. Times are
// rounded up, so that nodes which were lost together are tried together.
func (n *node) retryAt(now time.Time) time.Time {
	if n == nil || n.Tries == 0 || n.Finished > now.Add(maxRetry).UnixNano() {
		return time.Time{}
	}
	delay := min(minRetry<<min(n.Tries-1, 10), maxRetry)
	return fromNanos(n.Finished).Add(delay + minRetry - 1).Truncate(minRetry)
}

func (n *node) result(id string) NodeResult {
	r := NodeResult{
		Node: id, Version: n.Version, State: n.State, Cause: n.Cause, Reason: n.Reason,
		Started: fromNanos(n.Started), Finished: fromNanos(n.Finished), ExitCode: n.ExitCode, Output: n.Output,
	}
	if !n.Outside {
		r.Execution = n.Turn
	}
	return r
}

// toNanos and fromNanos keep zero for "no time", although a mock clock starts
// at the Unix epoch: that instant is stored as -1.
func toNanos(t time.Time) int64 {
	if n := t.UnixNano(); n != 0 {
		return n
	}
	return -1
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, max(n, 0)).UTC()
}
