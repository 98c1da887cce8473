package scaling

// Decision is the outcome of one look at a resource.
type Decision struct {
	// From is the desired capacity that was read, and To what it should be.
	From, To int
	// Hold says why they are equal. It is empty if they differ.
	Hold Hold `json:",omitzero"`
	// Policy names the policy that decided it, if one did.
	Policy string `json:",omitzero"`
}

// Hold is a reason for not changing capacity.
type Hold string

// The reasons for not changing capacity.
const (
	// HoldSteady means that no policy asks for a change.
	HoldSteady Hold = "steady"
	// HoldNotDue means that an [Engine] was called between two decisions.
	HoldNotDue Hold = "not-due"
	// HoldFollowing means that the resource sizes itself by a standing rule.
	HoldFollowing Hold = "following"
	// HoldAtMax and HoldAtMin mean that a bound stopped the change.
	HoldAtMax Hold = "at-max"
	HoldAtMin Hold = "at-min"
	// HoldAtDesired means that the desired capacity already covers what a
	// policy asks for, as when instances are still booting.
	HoldAtDesired Hold = "at-desired"
	// HoldWouldFlap means that a scale-in would call for a scale-out.
	HoldWouldFlap Hold = "would-flap"
	// HoldCooldown means that a cooldown, or the change before, is not over.
	HoldCooldown Hold = "cooldown"
	// HoldSuspended means that the spec suspends scaling in that direction.
	HoldSuspended Hold = "suspended"
	// HoldUnscalable means that the resource itself asks not to be scaled.
	HoldUnscalable Hold = "unscalable"
	// HoldNoData means that a policy lacks data, which rules out scale-in.
	HoldNoData Hold = "no-data"
)
