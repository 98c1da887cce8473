package scaling

import "time"

// Activity is an entry in a resource's history: a change of capacity, a change
// of bounds, or a decision not to scale.
type Activity struct {
	// Started is when it was decided. Finished is when it reached its outcome, or was
	// last repeated; it is zero while a change is under way.
	Started  time.Time
	Finished time.Time `json:",omitzero"`
	// State is how far it got.
	State ActivityState
	// Decision holds the desired capacity before and after, the policy, and for
	// [NotScaled] the reason as a code. A change of bounds leaves it zero.
	Decision
	// Schedule names the scheduled action behind it, if there is one.
	Schedule string `json:",omitzero"`
	// Actor is who put the spec, for [SpecPut].
	Actor string `json:",omitzero"`
	// Min and Max are the bounds in force, or those that the action set or
	// tried to set.
	Min, Max int `json:",omitzero"`
	// Reason says why, in words for an operator.
	Reason string
	// Problem says what prevented success.
	Problem string `json:",omitzero"`
	// Repeats counts the identical decisions or firings that were merged into
	// this one. A decision is merged if it comes within an hour of the last. The
	// count of an open entry lags, and may be lost in a crash.
	Repeats int `json:",omitzero"`
}

// ActivityState is where an [Activity] stands.
type ActivityState string

// The states of an activity. A change is first Requested, then InProgress.
const (
	// Requested means that the change is stored, and the resource is being asked.
	Requested ActivityState = "requested"
	// InProgress means that the resource is converging on the new capacity.
	InProgress ActivityState = "in-progress"
	// Succeeded means that the ready capacity reached the goal, or that as much
	// has booted as was missing.
	Succeeded ActivityState = "succeeded"
	// Overridden means that a newer change came first.
	Overridden ActivityState = "overridden"
	// Unfulfilled means that the goal was not reached within 30 minutes. The
	// wait is longer while all of the new capacity is still booting.
	Unfulfilled ActivityState = "unfulfilled"
	// Failed means that nothing was changed.
	Failed ActivityState = "failed"
	// NotScaled is a decision to hold, or a skipped scheduled action.
	NotScaled ActivityState = "not-scaled"
	// Simulated is a change that a dry run would have made.
	Simulated ActivityState = "simulated"
	// BoundsSet is a scheduled action that changed the bounds.
	BoundsSet ActivityState = "bounds-set"
	// RuleSet means that the resource was given a rule by which to follow its
	// demand, or had it withdrawn. Routine revisions of a rule, and the changes
	// of capacity that it makes, have no entries.
	RuleSet ActivityState = "rule-set"
	// SpecPut is a change to the spec by a caller who was named with
	// fleetkit.WithActor.
	SpecPut ActivityState = "spec-put"
)
