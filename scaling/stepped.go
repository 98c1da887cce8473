package scaling

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/steps"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Stepped changes capacity by an amount that depends on how far a metric is
// past an alarm's threshold. At least one of the spec's alarms must name it.
//
// A step starts from the desired capacity, and a scale-out from the ready
// capacity if that is more. An earlier scale-out that is still booting, and
// capacity that could not be launched, count toward the step and are never
// compounded. A step is rounded up to whole instances.
type Stepped struct {
	// Name is what alarms call the policy. It defaults to "stepped".
	Name string `json:",omitzero"`
	// Adjustment says what a step's Amount means. It defaults to [ByCount].
	Adjustment Adjustment `json:",omitzero"`
	// Steps holds 1 to 20 ranges, in any order, with no gap or overlap.
	Steps []Step
	// MinChange is the least size of a [ByPercent] change that is not zero.
	MinChange int `json:",omitzero"`
	// Aggregation combines the alarm's datapoints into the value that picks a
	// step: [Average], the default, [Minimum] or [Maximum].
	Aggregation Statistic `json:",omitzero"`
	// Cooldown follows each change, from when the resource has reached it.
	// After a scale-out only a larger step acts, less what was already added;
	// after a scale-in nothing scales in. It defaults to 5 minutes; see
	// [NoCooldown].
	Cooldown time.Duration `json:",omitzero"`
}

// Step is a range of a metric, measured from the alarm's threshold. Of its two
// bounds, the range includes the one that is nearer to the threshold.
type Step struct {
	// Lower and Upper are open where they are absent. The lowest step must be
	// open if it starts below zero, and the highest if it ends above zero.
	Lower Bound `json:",omitzero"`
	Upper Bound `json:",omitzero"`
	// Amount is negative to scale in, except with [ToExactly].
	Amount int
}

// Adjustment says what a [Step]'s amount means.
type Adjustment string

// The adjustments.
const (
	// ByCount adds the amount.
	ByCount Adjustment = "count"
	// ByPercent adds that percentage, rounded toward zero but never to zero.
	ByPercent Adjustment = "percent"
	// ToExactly sets capacity to the amount.
	ToExactly Adjustment = "exact"
)

// Info implements [Policy].
func (p Stepped) Info() PolicyInfo {
	cooldown := cooldownOf(p.Cooldown)
	return PolicyInfo{Kind: "stepped", Name: p.Name, Triggered: true, WaitForScaleOut: true, OutCooldown: cooldown, InCooldown: cooldown}
}

// Validate implements [Policy].
func (p Stepped) Validate() error {
	if err := cmp.Or(
		check.OneOf("Adjustment", p.Adjustment, "", ByCount, ByPercent, ToExactly),
		check.OneOf("Aggregation", p.Aggregation, "", Average, Minimum, Maximum),
		check.Range("MinChange", p.MinChange, 0, units.Max),
		check.That(p.MinChange == 0 || p.Adjustment == ByPercent, "MinChange", "applies only to percent adjustments"),
		check.That(len(p.Steps) > 0, "Steps", "needs at least one step"),
		checkLimit("Steps", len(p.Steps), maxSteps),
		check.Each("Steps", p.Steps, func(_ int, s Step) error { return s.validate(p.Adjustment) }),
	); err != nil {
		return err
	}
	return cmp.Or(p.table().ValidateRanges(), checkCooldown("Cooldown", p.Cooldown))
}

func (s Step) core() steps.Step {
	return steps.Step{Lower: s.Lower.or(math.Inf(-1)), Upper: s.Upper.or(math.Inf(1)), Amount: s.Amount}
}

func (s Step) validate(adjustment Adjustment) error {
	step := s.core()
	return cmp.Or(
		check.That(s.Lower.set || s.Upper.set, "Lower", "a step needs a lower or an upper bound"),
		check.That(units.Finite(s.Lower.value), "Lower", "must be finite; leave it out for an open end"),
		check.That(units.Finite(s.Upper.value), "Upper", "must be finite; leave it out for an open end"),
		check.That(step.Lower < step.Upper, "Upper", "%v is not above Lower, %v", step.Upper, step.Lower),
		check.That(adjustment != ToExactly || s.Amount >= 0, "Amount", "an exact capacity must not be negative"),
		check.Range("Amount", s.Amount, -units.Max, units.Max),
	)
}

func (p Stepped) table() *steps.Table {
	t := &steps.Table{Percent: p.Adjustment == ByPercent, Exact: p.Adjustment == ToExactly, MinChange: p.MinChange}
	for _, step := range p.Steps {
		t.Steps = append(t.Steps, step.core())
	}
	return t
}

// Start implements [Policy].
func (p Stepped) Start([]byte) (Decider, error) {
	return &stepper{table: p.table(), aggregation: cmp.Or(p.Aggregation, Average)}, nil
}

// stepper is the decider of a [Stepped] policy.
type stepper struct {
	table       *steps.Table
	aggregation Statistic
	// cause is the alarm behind the last advice, if there is any.
	cause    Trigger
	hasCause bool
	advice   Advice
}

// Decide gives the advice, among that for each alarm, that leaves most capacity.
func (s *stepper) Decide(o *Observation) Advice {
	s.advice, s.hasCause = Abstain(), false
	most := -1
	for t := range o.Triggers() {
		advice, leaves := s.advise(o, t), -1
		if n, ok := advice.Wanted(); ok {
			leaves = n
		} else if advice == NoData() {
			leaves = o.Desired
		}
		if !s.hasCause || leaves > most {
			s.advice, s.cause, s.hasCause, most = advice, t, true, leaves
		}
	}
	return s.advice
}

func (s *stepper) match(t Trigger) (steps.Step, bool) {
	return s.table.Match(t.Value(s.aggregation), t.Threshold(), t.High())
}

func (s *stepper) advise(o *Observation, t Trigger) Advice {
	if !t.Active() {
		if t.LacksData() {
			return NoData()
		}
		return Abstain()
	}
	step, ok := s.match(t)
	switch shrinks := s.table.Shrinks(step, o.Desired); {
	case !ok:
		return o.Stay(HoldAtDesired)
	case shrinks && !t.Confirmed():
		return NoData()
	case shrinks && o.Desired == 0:
		return o.Stay(HoldAtMin)
	case shrinks:
		return WantExactly(s.table.Apply(step, o.Desired, o.SlotsPerInstance))
	case step.Amount == 0:
		return o.Stay(HoldAtDesired)
	}
	base, afterCooldown := o.Base()
	if want := s.table.Apply(step, base, o.SlotsPerInstance); want > o.Desired {
		return WantExactly(want)
	}
	if s.table.Apply(step, afterCooldown, o.SlotsPerInstance) > o.Desired {
		return o.Stay(HoldCooldown)
	}
	return o.Stay(HoldAtDesired)
}

func (s *stepper) Explain(*Observation) string {
	if !s.hasCause {
		return "its alarms are muted"
	}
	if s.advice == NoData() {
		return s.cause.Doubt()
	}
	if _, ok := s.match(s.cause); !ok && s.cause.Active() {
		value := series.ValueText(s.cause.Metric(), s.cause.Value(s.aggregation))
		return fmt.Sprintf("%s, but no step covers the %s, %s", s.cause, s.aggregation, value)
	}
	return s.cause.String()
}
