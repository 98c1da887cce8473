package engine

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/demand"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// keepIdle is the idle time with which a rule gives up no instance.
const keepIdle = 365 * 24 * time.Hour

// Rule returns the rule that the resource should follow, or the zero value.
func (e *Engine) Rule() backend.DemandRule { return e.rule }

// Following reports whether the resource may have a rule from this engine.
func (e *Engine) Following() bool { return e.progress.Following }

// ruleWasEnded reports whether the resource lacks the rule that it should have, as
// after an operator has set its capacity.
func (e *Engine) ruleWasEnded() bool {
	return e.rule != backend.DemandRule{} && e.capacity.Rule == backend.DemandRule{}
}

// canFollow reports whether the resource may be left to size itself. Otherwise
// the engine applies each rule itself, whenever it asks the policy.
func (e *Engine) canFollow() bool {
	c := e.capacity
	return e.UseRule && !e.spec.DryRun && !e.spec.SuspendOut && !c.PoliciesSuspended && (c.Max > 0 || c.Overridden && e.progress.Max > 0)
}

// ruleNow returns the policy's rule, without bounds. Outside its hours a policy
// serves demand and keeps nothing spare.
func (p *Policy) ruleNow() backend.DemandRule {
	rule := p.rule
	if p.offHours {
		rule = backend.DemandRule{IdleTime: min(rule.IdleTime, units.Period), Within: rule.Within}
	}
	rule.Max = units.Max
	return rule
}

// ruleCapacity returns what a policy's rule makes of the present demand.
func (e *Engine) ruleCapacity(p *Policy) int {
	c, rule := e.capacity, p.ruleNow()
	capacity := demand.Target(rule, c.Demand)
	if e.canFollow() {
		return capacity
	}
	capacity = max(capacity, min(c.Desired, c.Demand+rule.Keep))
	// Demand that is gone at this reading left at some time in the last period.
	rule.IdleTime -= p.Period
	if rule.IdleTime > 0 && !c.SingleUse {
		var kept int
		kept, p.history = p.history.Follow(rule, c.Demand, min(c.Desired, c.Ready+c.Pending), e.now.Time())
		capacity = max(capacity, kept)
	}
	return capacity
}

// mergedRule returns the most that any policy's rule asks for.
func (e *Engine) mergedRule() (merged backend.DemandRule, ok bool) {
	for _, p := range e.spec.Policies {
		if p.advice.Kind != Follow {
			continue
		}
		rule := p.ruleNow()
		merged.Min, merged.Spare, merged.Keep = max(merged.Min, rule.Min), max(merged.Spare, rule.Spare), max(merged.Keep, rule.Keep)
		merged.Percent, merged.IdleTime = max(merged.Percent, rule.Percent), max(merged.IdleTime, rule.IdleTime)
		if rule.Within > 0 && (merged.Within == 0 || rule.Within < merged.Within) {
			merged.Within = rule.Within
		}
		ok = true
	}
	return merged, ok
}

// reviseRule makes the resource's rule from the outcome. What the policies' own
// rules ask for is left to the resource, and is no change of capacity here. What
// the other policies need becomes the rule's minimum.
func (e *Engine) reviseRule() {
	c, o, p := e.capacity, &e.outcome, &e.progress
	if o.hold == NotDue && !p.Enforce {
		return
	}
	rule, following := e.mergedRule()
	following = following && e.canFollow()
	allowed := o.to
	if following && e.leftToRule() {
		o.to, o.hold = c.Desired, Following
	}
	if p.Enforce {
		e.enforce()
	}

	e.rule, e.ruleOutdated = backend.DemandRule{}, false
	if following {
		floor, keepAll := e.ruleFloor(allowed)
		least, most := p.Min, p.Max // The resource keeps within its own bounds by itself.
		if c.Overridden {
			least, most = c.Min, c.Max
		}
		rule.Min = units.Clamp(max(rule.Min, floor), least, most)
		rule.Max = max(p.Max, rule.Min) // An override's is left out, so that it ends with the override.
		if keepAll {
			rule.IdleTime = keepIdle
		}
		e.rule = rule
	}
	// The flag is stored before a rule is set, and cleared once it is seen to be gone.
	mayHaveRule := following || p.Following && c.Rule != backend.DemandRule{}
	if mayHaveRule != p.Following {
		p.Following, e.changed = mayHaveRule, true
	}
}

// leftToRule reports whether the outcome is one that the resource reaches by
// itself: a rule asked for it, or only a rule keeps the capacity above it. The
// change with which a resource starts to follow is recorded like any other.
func (e *Engine) leftToRule() bool {
	c, o := e.capacity, &e.outcome
	if o.policy == nil || o.hold != "" && o.hold != Steady {
		return false
	}
	if c.Rule == (backend.DemandRule{}) && o.to != c.Desired {
		return false
	}
	return o.policy.advice.Kind == Follow || o.to < c.Desired && c.Rule.Min <= o.to
}

// ruleFloor returns the least capacity that the other policies, cooldowns and
// suspension allow, given that together they allowed a capacity. keepAll says
// that instances which are launched from now on must be kept too.
func (e *Engine) ruleFloor(allowed int) (floor int, keepAll bool) {
	o := &e.outcome
	stepping, blocked, need := false, false, 0
	for _, p := range e.spec.Policies {
		if p.advice.Kind == Follow {
			continue
		}
		kind, n := e.counted(p)
		stepping = stepping || kind == Request && p.Triggered
		keepAll, blocked = keepAll || kind == NoData, blocked || kind == BlockScaleIn
		if kind == Request {
			floor = max(floor, n)
		} else {
			need = max(need, n)
		}
	}
	if stepping {
		floor, blocked = max(floor, need), false
	}
	floor = min(floor, allowed)
	keepAll = keepAll || e.spec.SuspendIn
	if keepAll || blocked || o.enforced || o.hold == Cooldown || e.progress.In.active(e.now) {
		floor = max(floor, o.to)
	}
	return floor, keepAll
}
