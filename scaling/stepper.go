package scaling

import (
	"cmp"
	"fmt"
)

// stepper is the decider of a Stepped policy.
type stepper struct {
	Stepped
	// cause is the alarm behind the last advice, if any.
	cause  *runningAlarm
	advice Advice
}

// alarmTrigger ties a policy to one state of an alarm.
type alarmTrigger struct {
	alarm *runningAlarm
	state AlarmState
}

func (s *stepper) Decide(o *Observation) Advice {
	s.advice, s.cause = Abstain(), nil
	if o.policy == nil {
		return NoData()
	}
	for _, t := range o.policy.triggers {
		advice := Abstain()
		switch {
		case t.alarm.state == t.state:
			advice = s.advise(o, t.alarm)
		case t.alarm.blind():
			advice = NoData()
		}
		if s.cause == nil || advice.rank(o.Desired) > s.advice.rank(o.Desired) {
			s.advice, s.cause = advice, t.alarm
		}
	}
	return s.advice
}

// rank orders advice by the capacity that it leads to. Having no data ranks
// with holding, since it stops a scale-in.
func (a Advice) rank(desired int) int {
	switch a.stance {
	case wanting:
		return a.capacity
	case uninformed:
		return desired
	}
	return -1
}

// advise answers one alarm that is in its triggering state.
func (s *stepper) advise(o *Observation, a *runningAlarm) Advice {
	if a.points.count == 0 && a.state != AlarmNoData && a.Missing != MissingBreaching {
		if a.blind() {
			return NoData()
		}
		return Abstain()
	}
	step, ok := s.match(a)
	if !ok {
		return holding(o, HoldAtDesired)
	}

	if step.Amount < 0 || s.Adjustment == ToExactly && step.Amount < o.Desired {
		if !a.proven() {
			return NoData()
		}
		if o.Desired == 0 {
			return holding(o, HoldAtMin)
		}
		return Want(s.apply(step, o.Desired, o.SlotsPerInstance))
	}
	if want := s.apply(step, o.outBase(), o.SlotsPerInstance); want > o.Desired && step.Amount > 0 {
		return Want(want)
	}
	if step.Amount > 0 && s.apply(step, o.stepBase, o.SlotsPerInstance) > o.Desired {
		return holding(o, HoldCooldown)
	}
	return holding(o, HoldAtDesired)
}

// holding is the advice of a policy that was roused but wants no change.
func holding(o *Observation, why Hold) Advice {
	return Advice{capacity: o.Desired, stance: wanting, hold: why}
}

// value is what picks a step. Where absence is itself the trigger, the metric is
// taken to be at the threshold.
func (s *stepper) value(a *runningAlarm) float64 {
	if a.points.count == 0 {
		return a.Threshold
	}
	return a.points.value(s.Aggregation)
}

// match finds the step that holds the alarm's value. A value at the threshold
// belongs to the side that the alarm's state stands for.
func (s *stepper) match(a *runningAlarm) (Step, bool) {
	value, threshold, high := s.value(a), a.Threshold, a.Comparison.high() == (a.state != AlarmOK)
	high = exceeds(value, threshold) || high && !exceeds(threshold, value)
	for _, step := range s.Steps {
		lower, upper := threshold+step.Lower.value, threshold+step.Upper.value
		fromLower, toUpper := !exceeds(lower, value), exceeds(upper, value)
		if !high {
			fromLower, toUpper = exceeds(value, lower), !exceeds(value, upper)
		}
		if (fromLower || !step.Lower.set) && (toUpper || !step.Upper.set) {
			return step, true
		}
	}
	return Step{}, false
}

// apply returns the capacity that a step makes of base.
func (s *stepper) apply(step Step, base, slots int) int {
	change := step.Amount
	switch s.Adjustment {
	case ToExactly:
		return step.Amount
	case ByPercent:
		sign := clamp(step.Amount, -1, 1)
		size := min(int64(base)*int64(sign*step.Amount)/100, maxCapacity)
		change = sign * max(int(size), 1, s.MinChange)
	}
	return base + wholeInstances(change, slots)
}

func (s *stepper) Explain(*Observation) string {
	switch {
	case s.cause == nil:
		return "its alarms are muted"
	case s.advice.stance == uninformed && s.cause.fresh():
		return fmt.Sprintf("%s, which is short of a full window", s.cause.explain())
	case s.advice.stance == uninformed && s.cause.points.count > 0:
		return fmt.Sprintf("no recent data for %s", s.cause.Metric.Name)
	}
	if _, ok := s.match(s.cause); !ok && s.advice.stance == wanting {
		value := valueText(s.cause.Metric, s.value(s.cause))
		return fmt.Sprintf("%s, but no step covers the %s, %s", s.cause.explain(), cmp.Or(s.Aggregation, Average), value)
	}
	return s.cause.explain()
}
