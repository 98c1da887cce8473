package engine

import "github.com/fleetkit/fleetkit/backend"

// Advice is a policy's answer. The zero value says that it has no data.
type Advice struct {
	Kind AdviceKind
	// Capacity is what a Request asks for. With Abstain and BlockScaleIn it is
	// the least to which a step may scale in.
	Capacity int
	// Hold says why a policy that asks for the desired capacity wants no change.
	Hold Hold
}

// AdviceKind says what an [Advice] means.
type AdviceKind uint8

// The kinds of advice.
const (
	// NoData stops every scale-in.
	NoData AdviceKind = iota
	// Abstain leaves the decision to others.
	Abstain
	// BlockScaleIn stops every scale-in but a step's.
	BlockScaleIn
	// Request asks for a capacity, which is rounded up to whole instances and
	// waits for the policy's scale-out cooldown.
	Request
	// RequestExactly is a Request by a policy that has allowed for both itself.
	RequestExactly
	// Follow asks for what the policy's rule makes of the demand.
	Follow
)

// Decider gives a policy's advice.
type Decider interface {
	// Decide may read the policy's exported methods. With advice to Follow, it
	// sets the rule.
	Decide(rule *backend.DemandRule) Advice
	Explain() string
}
