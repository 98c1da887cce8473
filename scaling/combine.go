package scaling

// verdict is the last decision, with what is needed to explain it.
type verdict struct {
	// asked is what policy asked for, and to what came of it.
	asked, to int
	hold      Hold
	policy    *runningPolicy
	// other is the policy that limited or vetoed a scale-in.
	other *runningPolicy
	// enforced says that new bounds, not a policy, set the outcome, and
	// schedule names the action that set them.
	enforced bool
	schedule string
}

// combine turns the policies' advice into a verdict. The largest capacity wins.
// Within a minute only steps ask for a change, as the others' advice is old.
func (e *Engine) combine(minute bool) {
	o, v := &e.obs, &e.verdict
	v.hold, v.other = HoldSteady, nil

	// most is the policy that wants the most, and floor the one that needs the
	// most of those that no alarm drives.
	var most, floor, blind, satisfied *runningPolicy
	mostWanted, floorNeeded, stepping := -1, -1, false
	for _, p := range e.policies {
		n := p.advice.capacity
		if !p.info.paced && p.advice.stance == wanting && o.SlotsPerInstance > 1 {
			if n = wholeInstances(n, o.SlotsPerInstance); n == wholeInstances(o.Desired, o.SlotsPerInstance) {
				n = o.Desired
			}
		}
		stance := p.advice.stance
		if stance == wanting && !minute && !p.info.stepped {
			stance = content
		}
		switch stance {
		case uninformed:
			blind = p
		case content:
			satisfied = p
		case wanting:
			stepping = stepping || p.info.stepped
			if n > mostWanted {
				most, mostWanted = p, n
			}
		}
		if !p.info.stepped && n > floorNeeded {
			floor, floorNeeded = p, n
		}
	}

	switch {
	case most == nil && blind != nil:
		v.policy, v.hold = blind, HoldNoData
	case most == nil:
		v.policy = satisfied
	case mostWanted == o.Desired:
		if v.policy = most; most.advice.hold != "" {
			v.hold = most.advice.hold
		}
	case mostWanted > o.Desired:
		v.policy, v.asked = most, mostWanted
		e.scaleOut()
	default:
		v.policy, v.asked = most, mostWanted
		switch {
		case o.Desired <= o.Min:
			v.hold = HoldAtMin
		case blind != nil:
			v.hold, v.other = HoldNoData, blind
		case stepping && floorNeeded >= o.Desired:
			v.hold, v.other = HoldWouldFlap, floor
		case stepping && floorNeeded > mostWanted:
			v.other = floor
			e.scaleIn(floorNeeded)
		case !stepping && satisfied != nil:
			v.hold, v.other = HoldWouldFlap, satisfied
		default:
			e.scaleIn(mostWanted)
		}
	}
}

func (e *Engine) scaleOut() {
	o, v := &e.obs, &e.verdict
	switch {
	case o.Desired >= o.Max:
		v.hold = HoldAtMax
	case o.PoliciesSuspended:
		v.hold = HoldUnscalable
	case e.spec.Suspended.ScaleOut:
		v.hold = HoldSuspended
	default:
		v.to, v.hold = clamp(v.asked, o.Min, o.Max), ""
	}
}

func (e *Engine) scaleIn(to int) {
	o, v := &e.obs, &e.verdict
	switch {
	case o.PoliciesSuspended:
		v.hold = HoldUnscalable
	case e.spec.Suspended.ScaleIn:
		v.hold = HoldSuspended
	case e.progress.In.active(o.now), v.policy.info.paced && e.progress.Flight.out():
		v.hold = HoldCooldown
	default:
		v.to, v.hold = clamp(to, o.Min, o.Max), ""
	}
}

// enforce brings the verdict inside bounds that were just put or scheduled. It
// keeps trying until the resource has been seen inside them.
func (e *Engine) enforce() {
	o, v := &e.obs, &e.verdict
	if clamp(o.Desired, o.Min, o.Max) == o.Desired {
		e.progress.Enforce, e.progress.EnforceFor, e.changed = false, "", true
	} else if to := clamp(v.to, o.Min, o.Max); to != v.to {
		*v = verdict{asked: to, to: to, enforced: true, schedule: e.progress.EnforceFor}
	}
}
