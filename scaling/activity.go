package scaling

import "time"

// Activity is an entry in a resource's history: a change of capacity, a change
// of bounds, or a decision not to scale.
type Activity struct {
	// Start is when it was decided. End is when it reached its outcome, or was
	// last repeated; it is zero while a change is under way.
	Start time.Time
	End   time.Time `json:",omitzero"`
	// Outcome is how far it got.
	Outcome Outcome
	// Decision holds the desired capacity before and after, the policy, and for
	// [NotScaled] the reason as a code. A change of bounds leaves it zero.
	Decision
	// Schedule names the scheduled action behind it, if there is one.
	Schedule string `json:",omitzero"`
	// Min and Max are the bounds in force, or those that the action set or
	// tried to set.
	Min, Max int `json:",omitzero"`
	// Reason says why, in words for an operator.
	Reason string
	// Problem says what stood in the way of success.
	Problem string `json:",omitzero"`
	// Repeats counts the identical decisions or firings that were merged into
	// this one. The count of an open entry may be lost in a crash.
	Repeats int `json:",omitzero"`
}

// Outcome is the state of an [Activity].
type Outcome string

// The outcomes. A change is first Requested, then InProgress.
const (
	// Requested means that the change is stored, and the resource is being asked.
	Requested Outcome = "requested"
	// InProgress means that the resource is converging on the new capacity.
	InProgress Outcome = "in-progress"
	// Succeeded means that the ready capacity reached the goal.
	Succeeded Outcome = "succeeded"
	// Overridden means that a newer change came first.
	Overridden Outcome = "overridden"
	// Unfulfilled means that the goal was not reached within 30 minutes.
	Unfulfilled Outcome = "unfulfilled"
	// Failed means that nothing was changed.
	Failed Outcome = "failed"
	// NotScaled is a decision to hold, or a skipped scheduled action.
	NotScaled Outcome = "not-scaled"
	// Simulated is a change that a dry run would have made.
	Simulated Outcome = "simulated"
	// BoundsSet is a scheduled action that changed the bounds.
	BoundsSet Outcome = "bounds-set"
)
