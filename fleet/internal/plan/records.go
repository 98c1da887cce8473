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
	// Erase says when a group that is gone may be erased.
	Erase Timer `json:",omitzero"`

	LaunchHistory
	SessionHistory

	// Booted counts all capacity that ever entered service.
	Booted int64 `json:",omitzero"`

	// Refresh is the latest, whether or not it has ended.
	Refresh Refresh `json:",omitzero"`
	// RefreshGeneration counts the refreshes that set out to replace every member.
	RefreshGeneration int `json:"Era,omitzero"`
	// RolledBack means that launches use the previous recipe.
	RolledBack bool `json:",omitzero"`
	// RecipeServed means that a member made from the spec's recipe has served.
	RecipeServed bool `json:",omitzero"`
	Pace
}

// Process is a part of the background work that can be suspended.
type Process string

// The processes that the planner heeds.
const (
	ProcessLaunch           Process = "launch"
	ProcessTerminate        Process = "terminate"
	ProcessRebalance        Process = "rebalance"
	ProcessHealthCheck      Process = "health-check"
	ProcessReplaceUnhealthy Process = "replace-unhealthy"
	ProcessRefresh          Process = "refresh"
	ProcessPolicies         Process = "policies"
)

// Allows reports whether none of the processes is suspended.
func (h Head) Allows(processes ...Process) bool {
	return !slices.ContainsFunc(processes, func(p Process) bool { return slices.Contains(h.Suspended, p) })
}

// Activity is the launch or the termination of one instance, a launch that
// failed, a refresh, or a change that a caller made.
type Activity struct {
	ID          string
	Instance    string `json:",omitzero"`
	Description string
	Reason      string `json:",omitzero"`
	Actor       string `json:",omitzero"`
	State       ActivityState
	Message     string `json:",omitzero"`
	Started     time.Time
	Finished    time.Time `json:",omitzero"`
}

// ActivityState is where an activity stands.
type ActivityState string

// The states of an activity.
const (
	InProgress ActivityState = "in-progress"
	Succeeded  ActivityState = "succeeded"
	Failed     ActivityState = "failed"
	Cancelled  ActivityState = "cancelled"
)
