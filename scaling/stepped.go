package scaling

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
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
	return PolicyInfo{Kind: "stepped", Name: p.Name, stepped: true, paced: true, out: cooldown, in: cooldown}
}

// Validate implements [Policy].
func (p Stepped) Validate() error {
	switch {
	case !slices.Contains([]Adjustment{"", ByCount, ByPercent, ToExactly}, p.Adjustment):
		return fleetkit.Invalid("Adjustment", "%q is not count, percent or exact", p.Adjustment)
	case !slices.Contains([]Statistic{"", Average, Minimum, Maximum}, p.Aggregation):
		return fleetkit.Invalid("Aggregation", "%q is not average, minimum or maximum", p.Aggregation)
	case p.MinChange < 0 || p.MinChange > maxCapacity:
		return fleetkit.Invalid("MinChange", "%d is not from 0 to %d", p.MinChange, maxCapacity)
	case p.MinChange > 0 && p.Adjustment != ByPercent:
		return fleetkit.Invalid("MinChange", "applies only to percent adjustments")
	case len(p.Steps) == 0:
		return fleetkit.Invalid("Steps", "needs at least one step")
	case len(p.Steps) > maxSteps:
		return overLimit("Steps", len(p.Steps), maxSteps)
	}
	for i, step := range p.Steps {
		if err := step.validate(p.Adjustment); err != nil {
			return within(fmt.Sprintf("Steps[%d]", i), err)
		}
	}
	return cmp.Or(validateRanges(p.Steps), validateCooldown("Cooldown", p.Cooldown))
}

func (s Step) lower() float64 { return s.Lower.or(math.Inf(-1)) }

func (s Step) upper() float64 { return s.Upper.or(math.Inf(1)) }

func (s Step) validate(adjustment Adjustment) error {
	switch {
	case !s.Lower.set && !s.Upper.set:
		return fleetkit.Invalid("Lower", "a step needs a lower or an upper bound")
	case !finite(s.Lower.value):
		return fleetkit.Invalid("Lower", "must be finite; leave it out for an open end")
	case !finite(s.Upper.value):
		return fleetkit.Invalid("Upper", "must be finite; leave it out for an open end")
	case s.lower() >= s.upper():
		return fleetkit.Invalid("Upper", "%v is not above Lower, %v", s.upper(), s.lower())
	case adjustment == ToExactly && s.Amount < 0:
		return fleetkit.Invalid("Amount", "an exact capacity must not be negative")
	case s.Amount < -maxCapacity || s.Amount > maxCapacity:
		return fleetkit.Invalid("Amount", "%d is beyond ±%d", s.Amount, maxCapacity)
	}
	return nil
}

func validateRanges(steps []Step) error {
	steps = slices.SortedFunc(slices.Values(steps), func(a, b Step) int { return cmp.Compare(a.lower(), b.lower()) })
	for i, step := range steps[1:] {
		switch end := steps[i].upper(); {
		case end < step.lower():
			return fleetkit.Invalid("Steps", "there is a gap from %v to %v", end, step.lower())
		case end > step.lower():
			return fleetkit.Invalid("Steps", "two steps overlap from %v to %v", step.lower(), min(end, step.upper()))
		}
	}
	if lowest := steps[0].Lower; lowest.set && lowest.value < 0 {
		return fleetkit.Invalid("Steps", "needs a step with no lower bound, for values below %v", lowest.value)
	}
	if highest := steps[len(steps)-1].Upper; highest.set && highest.value > 0 {
		return fleetkit.Invalid("Steps", "needs a step with no upper bound, for values above %v", highest.value)
	}
	return nil
}

// Start implements [Policy].
func (p Stepped) Start([]byte) (Decider, error) { return &stepper{Stepped: p}, nil }
