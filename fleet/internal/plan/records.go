package plan

import (
	"slices"
	"time"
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

	LaunchHistory
	SessionHistory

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

// Activity is the launch or the termination of one instance, a launch that
// failed, or a refresh.
type Activity struct {
	ID          string
	Instance    string `json:",omitzero"`
	Description string
	Reason      string `json:",omitzero"`
	Actor       string `json:",omitzero"`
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
