package plan

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Progress is where the association has got to. Every commit of a rollout
// rewrites it, so it holds nothing that grows.
type Progress struct {
	LastID ExecutionID `json:",omitzero"`
	// Latest is the execution that [Latest] stands for, or zero if the present
	// version has none yet.
	Latest ExecutionID `json:",omitzero"`
	// Required is the last round whose execution over all targets has ended. A
	// success from before it no longer makes a node compliant.
	Required ExecutionID `json:",omitzero"`
	// Tick is the time up to which the schedule has been served.
	Tick   time.Time  `json:",omitzero"`
	Queued *Execution `json:",omitzero"`
	// RetryNodes holds the nodes that a queued retry names, if it names any.
	RetryNodes *[]string             `json:",omitzero"`
	Live       Live                  `json:",omitzero"`
	Round      Round                 `json:",omitzero"`
	Admission  ratecontrol.Admission `json:",omitzero"`
	// Outcome is how Latest ended. It outlives history.
	Outcome *PastExecution `json:",omitzero"`
	// PauseUntil is when the pause between nodes ends.
	PauseUntil time.Time `json:"Resume,omitzero"`
	// Commands is the number of the last command issued.
	Commands int64     `json:",omitzero"`
	Swept    time.Time `json:",omitzero"`
}

// Round is the last execution over all targets, with the joins that follow it.
// They share one error budget, and each node runs once in it unless it is retried.
type Round struct {
	ID      ExecutionID
	Version int64
	// JoinBy is when an association that runs only on schedule stops making up
	// for unreachable nodes.
	JoinBy time.Time `json:",omitzero"`
	// Hold, if set, is why nodes that join or return do not run.
	Hold       Cause  `json:",omitzero"`
	HoldReason string `json:",omitzero"`
	// Concurrency, if set, replaces the spec's.
	Concurrency int `json:",omitzero"`
	// Empty means that it began with no targets, and that none has joined yet.
	Empty bool `json:",omitzero"`
}

// Live is the execution in progress. Its ID is zero if there is none.
type Live struct {
	Execution
	// First is the number of its first entry in the log of results.
	First int64
	// Head and Tail bound the batches whose turn is still to come, and Offset is
	// how many nodes of batch Head have had theirs.
	Head, Tail int
	Offset     int `json:",omitzero"`
	// Until is the end of its window.
	Until time.Time `json:",omitzero"`
	// Interrupt, if set, is why its running commands must be stopped, and
	// Interrupted says that they have been told to.
	Interrupt   Cause `json:",omitzero"`
	Interrupted bool  `json:",omitzero"`
	// Rules is about the present wave, if that has rules.
	Rules WaveProgress `json:",omitzero"`
	// Redials counts its results that only repeat that a node is unreachable.
	Redials int `json:",omitzero"`
}

// overAll reports whether an execution over all targets is in progress.
func (l *Live) overAll() bool {
	return l.ID != 0 && l.Trigger != TriggerJoin && l.Trigger != TriggerRetry
}

// roundFor returns the round that a run starting now would count for.
func (p *Progress) roundFor(version int64) ExecutionID {
	if p.Queued != nil && p.Round.Version != version {
		return p.Queued.ID
	}
	return p.Round.ID
}

// TakesJoiners reports whether any node that is due can be given a turn now.
func (p *Progress) TakesJoiners() bool {
	return p.Queued == nil && (p.Live.ID == 0 || p.Live.Trigger == TriggerJoin) && p.Live.Stop == ""
}

// Identify checks an ID, and replaces [Latest] with the one it stands for.
func (p *Progress) Identify(id ExecutionID) (ExecutionID, error) {
	switch {
	case id == Latest && p.Latest == 0:
		return 0, fmt.Errorf("no execution of the present version: %w", fleetkit.ErrNotFound)
	case id == Latest:
		return p.Latest, nil
	case id < 0 || id > p.LastID:
		return 0, fmt.Errorf("execution %d: %w", id, fleetkit.ErrNotFound)
	}
	return id, nil
}

// Compliant reports whether a node's last turn was a success of the version, in
// the latest execution over all targets or since. n may be nil.
func (p *Progress) Compliant(n *Node, version int64) bool {
	return n.PassedVersion() >= version && n.Round >= p.Required
}
