package plan

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// The types in this file, with Member, Launch, Call and Refresh, are stored as
// JSON. A record is never changed in place: its slices are copied first.

// Head holds a group's own small, changing facts.
type Head struct {
	Desired int
	// Cause says why Desired last changed.
	Cause     string    `json:",omitzero"`
	Suspended []Process `json:",omitzero"`
	Deletion  Deletion  `json:",omitzero"`

	// Failures counts the instances in a row that failed to become ready.
	Failures int `json:",omitzero"`
	// Probes counts the single launches made since that became too many.
	Probes    int   `json:",omitzero"`
	NextProbe Timer `json:",omitzero"`

	// Moving means that a move between zones is under way.
	Moving bool `json:",omitzero"`

	// Scaled means that a scaler was the last to set Desired.
	Scaled bool `json:",omitzero"`
	// Arrived is when a session last asked for a slot.
	Arrived time.Time `json:",omitzero"`
	Hold    Hold      `json:",omitzero"`

	// Serial is the last session generation or waiting ticket handed out.
	Serial   int64 `json:",omitzero"`
	Refusals int64 `json:",omitzero"`
	// Booted counts all capacity that ever entered service.
	Booted int64 `json:",omitzero"`

	// Refresh is the latest, whether or not it has ended.
	Refresh Refresh `json:",omitzero"`
	// Era counts the refreshes that set out to replace every member.
	Era int `json:",omitzero"`
	// RolledBack means that launches use the previous recipe.
	RolledBack bool `json:",omitzero"`
}

// Process is a part of the background work that can be suspended.
type Process string

// The processes that the planner heeds.
const (
	ProcessLaunch           = "launch"
	ProcessTerminate        = "terminate"
	ProcessRebalance        = "rebalance"
	ProcessHealthCheck      = "health-check"
	ProcessReplaceUnhealthy = "replace-unhealthy"
	ProcessRefresh          = "refresh"
)

// Allows reports whether none of the processes is suspended.
func (h Head) Allows(processes ...Process) bool {
	return !slices.ContainsFunc(processes, func(p Process) bool { return slices.Contains(h.Suspended, p) })
}

// Session is a claim on one slot of a member.
type Session struct {
	ID         string
	Generation int64
	Instance   string
	Slot       int `json:",omitzero"`
	Started    time.Time
	Expiry     Timer `json:",omitzero"`
}

// Want is a session that found no slot.
type Want struct {
	ID string
	// Ticket is its place in line, or zero if it is not waiting.
	Ticket int64 `json:",omitzero"`
	Expiry Timer
}

// Offering is one type in one zone and market.
type Offering struct {
	Zone   string `json:",omitzero"`
	Market backend.Market
	Type   string `json:",omitzero"`
}

// Backoff remembers that an offering failed.
type Backoff struct {
	Offering
	Count  int
	Reason string
	// Waiting means that Timer is the pause before the next attempt. After
	// that, it says when to forget the failure.
	Waiting bool `json:",omitzero"`
	Timer   Timer
}

// Activity is the launch or the termination of one instance, a launch that
// failed, or a refresh.
type Activity struct {
	ID          string
	Instance    string `json:",omitzero"`
	Description string
	Reason      string `json:",omitzero"`
	State       string
	Message     string `json:",omitzero"`
	Started     time.Time
	Finished    time.Time `json:",omitzero"`
}

// The states of an activity.
const (
	InProgress = "in-progress"
	Succeeded  = "succeeded"
	Failed     = "failed"
	Cancelled  = "cancelled"
)
