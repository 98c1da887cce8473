package scaling

import (
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Advice is a [Decider]'s answer. The zero value is [NoData].
type Advice struct {
	// The fields fit in four words, which the compiler keeps in registers.
	kind     engine.AdviceKind
	capacity int32
	hold     Hold
	rule     *backend.DemandRule
}

func advise(kind engine.AdviceKind, capacity int) Advice {
	return Advice{kind: kind, capacity: int32(units.Clamp(capacity, 0, units.Max))}
}

// Want advises a desired capacity. The largest among a spec's policies wins,
// and is rounded up to whole instances and kept within the bounds. It may cancel
// capacity that is still booting.
func Want(capacity int) Advice { return advise(engine.Request, capacity) }

// WantExactly is [Want] for a policy that does its own rounding, and allows for
// its scale-out cooldown through [Observation.Base]. The capacity is not
// rounded, and does not wait for [PolicyInfo.OutCooldown].
func WantExactly(capacity int) Advice { return advise(engine.RequestExactly, capacity) }

// Follow advises a standing rule, which a backend.DemandFollower such as a pool
// applies by itself as each session comes and goes. Any other resource is given
// what the rule makes of its demand, once in each [PolicyInfo.Period].
//
// The rule's Min is the least capacity that the policy wants, and its Max is
// ignored. The resource's rule is the most that any policy's asks for, within
// the bounds, and never below what the other policies need. Cooldowns do not
// apply to it.
func Follow(rule backend.DemandRule) Advice {
	rule.Min, rule.Max = units.Clamp(rule.Min, 0, units.Max), 0
	rule.Spare, rule.Keep = units.Clamp(rule.Spare, 0, units.Max), units.Clamp(rule.Keep, 0, units.Max)
	rule.IdleTime, rule.Within = min(max(rule.IdleTime, 0), year), max(rule.Within, 0)
	if !(rule.Percent > 0) {
		rule.Percent = 0
	}
	rule.Percent = min(rule.Percent, 100*units.Max)
	return Advice{kind: engine.Follow, rule: &rule}
}

// Abstain leaves the decision to the other policies.
func Abstain() Advice { return advise(engine.Abstain, 0) }

// BlockScaleIn asks for no change, and keeps other policies from scaling in,
// unless an alarm triggered them.
func BlockScaleIn() Advice { return advise(engine.BlockScaleIn, 0) }

// NoData says that the policy cannot tell. It keeps every policy from scaling
// in, and none from scaling out.
func NoData() Advice { return Advice{} }

// Needing adds to [Abstain] or [BlockScaleIn] the capacity below which a policy
// that an alarm triggered must not scale in.
func (a Advice) Needing(capacity int) Advice {
	if a.kind == engine.Abstain || a.kind == engine.BlockScaleIn {
		return advise(a.kind, capacity)
	}
	return a
}

// Wanted returns the capacity given to [Want] or [WantExactly], and whether
// there is one.
func (a Advice) Wanted() (capacity int, ok bool) {
	if a.kind != engine.Request && a.kind != engine.RequestExactly {
		return 0, false
	}
	return int(a.capacity), true
}

// Rule returns the rule given to [Follow], and whether there is one.
func (a Advice) Rule() (rule backend.DemandRule, ok bool) {
	if a.rule == nil {
		return rule, false
	}
	return *a.rule, true
}
