package engine

import "github.com/fleetkit/fleetkit/scaling/internal/units"

// outcome is the last decision, with what is needed to explain it.
type outcome struct {
	// asked is what policy asked for, and to what came of it.
	asked, to int
	hold      Hold
	policy    *Policy
	// other is the policy that limited or stopped a scale-in.
	other *Policy
	// enforced says that new bounds or a scheduled action, not a policy, set the
	// outcome, and action names that action.
	enforced bool
	action   string
}

// tally is the policies' advice, gathered.
type tally struct {
	// largest asks for the most capacity, which is request.
	largest *Policy
	request int
	// stepping says that an alarm's policy asks for something.
	stepping bool
	// needy needs the most of those that no alarm triggers, which is need.
	needy *Policy
	need  int
	// earlier asked for the most of those that were not asked this time.
	earlier        *Policy
	earlierRequest int
	// noData and blocker are policies that gave NoData and BlockScaleIn.
	noData, blocker *Policy
}

// counted returns a policy's advice as it counts now, with any kind of request
// made a Request for a final capacity.
func (e *Engine) counted(p *Policy) (kind AdviceKind, capacity int) {
	c := e.capacity
	kind, capacity = p.advice.Kind, p.advice.Capacity
	switch {
	case kind == Follow:
		capacity = e.ruleCapacity(p)
	case p.offHours:
		return Abstain, 0
	case kind == RequestExactly:
		return Request, capacity
	case kind != Request:
		return kind, capacity
	}
	if c.SlotsPerInstance > 1 {
		capacity = units.WholeInstances(capacity, c.SlotsPerInstance)
		if capacity == units.WholeInstances(c.Desired, c.SlotsPerInstance) {
			capacity = c.Desired
		}
	}
	return Request, capacity
}

func (e *Engine) gather(t *tally) {
	t.request, t.need = -1, -1
	for _, p := range e.spec.Policies {
		kind, n := e.counted(p)
		switch {
		case kind == NoData:
			t.noData = p
		case kind == BlockScaleIn:
			t.blocker = p
		case kind != Request:
		case p.current || p.advice.Kind == Follow && e.canFollow():
			t.stepping = t.stepping || p.Triggered
			if n > t.request {
				t.largest, t.request = p, n
			}
		case n > t.earlierRequest:
			t.earlier, t.earlierRequest = p, n
		}
		if !p.Triggered && n > t.need {
			t.needy, t.need = p, n
		}
	}
}

// combine turns the policies' advice into an outcome. The largest capacity
// wins. Advice from an earlier decision changes nothing, but limits a scale-in.
func (e *Engine) combine() {
	var t tally
	e.gather(&t)
	o, desired := &e.outcome, e.capacity.Desired
	o.hold, o.policy, o.other = Steady, t.largest, nil
	switch {
	case t.largest == nil && t.noData != nil:
		o.policy, o.hold = t.noData, LacksData
	case t.largest == nil:
		o.policy = t.blocker
	case t.request > desired:
		o.asked = t.request
		e.scaleOut()
	case t.request < desired:
		o.asked = t.request
		e.scaleIn(&t)
	case t.largest.advice.Hold != "":
		o.hold = t.largest.advice.Hold
	}
}

func (e *Engine) scaleOut() {
	c, o := e.capacity, &e.outcome
	switch {
	case c.Desired >= c.Max:
		o.hold = AtMax
	case c.PoliciesSuspended:
		o.hold = Unscalable
	case e.spec.SuspendOut:
		o.hold = Suspended
	case o.policy.advice.Kind == Request && o.policy.cooldown.active(e.now):
		o.hold = Cooldown
	default:
		o.to, o.hold = units.Clamp(o.asked, c.Min, c.Max), ""
	}
}

func (e *Engine) scaleIn(t *tally) {
	c, o := e.capacity, &e.outcome
	to := t.request
	if t.stepping && t.need > to {
		to, o.other = t.need, t.needy
	}
	if t.earlierRequest > to {
		to, o.other = t.earlierRequest, t.earlier
	}
	switch {
	case c.Desired <= c.Min:
		o.hold = AtMin
	case t.noData != nil:
		o.hold, o.other = LacksData, t.noData
	case to >= c.Desired:
		o.hold = WouldFlap
	case !t.stepping && t.blocker != nil:
		o.hold, o.other = WouldFlap, t.blocker
	case c.PoliciesSuspended:
		o.hold = Unscalable
	case e.spec.SuspendIn:
		o.hold = Suspended
	case e.progress.In.active(e.now), o.policy.WaitForScaleOut && e.scalingOut():
		o.hold = Cooldown
	default:
		o.to, o.hold = units.Clamp(to, c.Min, c.Max), ""
	}
}

// enforce brings the outcome inside bounds that were just put or scheduled, and
// to a capacity that was scheduled. It keeps trying until the resource is there.
func (e *Engine) enforce() {
	c, o, p := e.capacity, &e.outcome, &e.progress
	goal, to := c.Desired, o.to
	if p.Desired != nil {
		goal, to = *p.Desired, *p.Desired
	}
	to = units.Clamp(to, c.Min, c.Max)
	switch {
	case units.Clamp(goal, c.Min, c.Max) == c.Desired:
		e.endEnforcement()
	case to != o.to:
		*o = outcome{asked: to, to: to, enforced: true, action: p.EnforceFor}
	}
}

func (e *Engine) endEnforcement() {
	e.progress.Enforce, e.progress.EnforceFor, e.progress.Desired, e.changed = false, "", nil, true
}
