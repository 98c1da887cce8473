package engine

import (
	"fmt"
	"time"
)

// Reason explains the last decision to an operator, as in
// "utilization 82% ≥ 75% for 5 min: 40 → 50". The text is built only here, so
// call it before [Engine.Applied] or the next decision.
func (e *Engine) Reason(zone *time.Location) string {
	c, o := e.capacity, &e.outcome
	switch {
	case o.hold == NotDue:
		return "no decision is due"
	case o.enforced && e.progress.Desired != nil:
		return fmt.Sprintf("a schedule set the capacity to %d: %d → %d%s", *e.progress.Desired, c.Desired, o.to, e.ownBoundsText())
	case o.enforced:
		cause := "the bounds are"
		if o.action != "" {
			cause = fmt.Sprintf("schedule %q set the bounds to", o.action)
		}
		return fmt.Sprintf("%s %d..%d: %d → %d%s", cause, e.progress.Min, e.progress.Max, c.Desired, o.to, e.ownBoundsText())
	case o.policy == nil && len(e.spec.Policies) == 0:
		return fmt.Sprintf("there are no policies: stays at %d", c.Desired)
	case o.policy == nil:
		return fmt.Sprintf("no policy asks for a change (%s): stays at %d", e.spec.Policies[0].Explain(), c.Desired)
	case o.hold == Following:
		return o.policy.Explain() + ": the resource follows its demand"
	case o.hold == "":
		return fmt.Sprintf("%s: %d → %d%s", o.policy.Explain(), c.Desired, o.to, e.limitText())
	}
	return fmt.Sprintf("%s: stays at %d%s", o.policy.Explain(), c.Desired, e.holdText(zone))
}

// Explain gives the reason for the policy's last advice.
func (p *Policy) Explain() string {
	switch {
	case !p.offHours:
		return p.Decider.Explain()
	case p.advice.Kind == Follow:
		return fmt.Sprintf("demand %d, and no spare outside the hours of policy %q", p.engine.capacity.Demand, p.Name)
	}
	return fmt.Sprintf("policy %q is outside its hours", p.Name)
}

// limitText says why a change is not the one that was asked for.
func (e *Engine) limitText() string {
	c, o := e.capacity, &e.outcome
	switch {
	case o.to == o.asked:
		return ""
	case o.to == c.Max && o.asked > o.to:
		return fmt.Sprintf(", the maximum, where %d was wanted%s", o.asked, e.ownBoundsText())
	case o.to == c.Min || o.other == nil:
		return fmt.Sprintf(", the minimum, where %d was wanted%s", o.asked, e.ownBoundsText())
	}
	return fmt.Sprintf(", which policy %q needs, where %d was wanted", o.other.Name, o.asked)
}

// ownBoundsText says so if the resource's bounds are what set the outcome.
func (e *Engine) ownBoundsText() string {
	c, to := e.capacity, e.outcome.to
	if c.Overridden {
		return fmt.Sprintf(" (an operator has overridden the bounds with %d..%d)", c.Min, c.Max)
	}
	if to <= c.Min && c.Min != e.progress.Min || to >= c.Max && c.Max != e.progress.Max {
		return fmt.Sprintf(" (the resource's own bounds narrow %d..%d to %d..%d)", e.progress.Min, e.progress.Max, c.Min, c.Max)
	}
	return ""
}

func (e *Engine) holdText(zone *time.Location) string {
	c, o := e.capacity, &e.outcome
	direction := "scale-out"
	if o.asked < c.Desired {
		direction = "scale-in"
	}
	switch o.hold {
	case AtMax:
		return fmt.Sprintf("; the maximum is %d%s", c.Max, e.ownBoundsText())
	case AtMin:
		return fmt.Sprintf("; the minimum is %d%s", c.Min, e.ownBoundsText())
	case AtDesired:
		if c.Ready < c.Desired {
			return fmt.Sprintf("; %d are still to come", c.Desired-c.Ready)
		}
		return "; that calls for no change"
	case WouldFlap:
		if o.other != nil {
			return fmt.Sprintf("; policy %q still needs the capacity (%s)", o.other.Name, o.other.Explain())
		}
		return "; any less would pass the target"
	case Cooldown:
		return "; " + direction + " waits for " + e.waitText(zone)
	case Suspended:
		return "; " + direction + " is suspended"
	case Unscalable:
		return "; the resource has suspended scaling policies"
	case LacksData:
		if o.other != nil {
			return fmt.Sprintf("; scale-in waits for policy %q (%s)", o.other.Name, o.other.Explain())
		}
	}
	return ""
}

func (e *Engine) waitText(zone *time.Location) string {
	c := e.outcome.policy.cooldown
	if e.outcome.asked < e.capacity.Desired {
		c = &e.progress.In
	}
	if c.Waiting || e.now >= c.Until {
		return fmt.Sprintf("the change to %d to finish", e.progress.Flight.To)
	}
	return "its cooldown until " + c.Until.Time().In(zone).Format("15:04 MST")
}

// Action returns the scheduled action behind the last decision, if there is one.
func (e *Engine) Action() (action string) {
	if e.outcome.enforced {
		return e.outcome.action
	}
	return ""
}
