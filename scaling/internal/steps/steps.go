// Package steps is the arithmetic of step scaling: which step a value falls in,
// and what that step makes of a capacity.
package steps

import (
	"cmp"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Step is a range, measured from a threshold. An open end is infinite.
type Step struct {
	Lower, Upper float64
	Amount       int
}

// Table is a policy's steps and the meaning of their amounts, which is a count
// unless Percent or Exact is set.
type Table struct {
	Steps          []Step
	Percent, Exact bool
	// MinChange is the least size of a change by a percentage.
	MinChange int
}

// Match finds the step that holds a value. A step includes the bound that is
// nearer to the threshold. A value at the threshold belongs to the upper side
// if high is set.
func (t *Table) Match(value, threshold float64, high bool) (Step, bool) {
	high = units.Exceeds(value, threshold) || high && !units.Exceeds(threshold, value)
	for _, step := range t.Steps {
		lower, upper := threshold+step.Lower, threshold+step.Upper
		fromLower, toUpper := !units.Exceeds(lower, value), units.Exceeds(upper, value)
		if !high {
			fromLower, toUpper = units.Exceeds(value, lower), !units.Exceeds(value, upper)
		}
		if (fromLower || math.IsInf(step.Lower, 0)) && (toUpper || math.IsInf(step.Upper, 0)) {
			return step, true
		}
	}
	return Step{}, false
}

// Shrinks reports whether the step is a scale-in from the desired capacity.
func (t *Table) Shrinks(step Step, desired int) bool {
	return step.Amount < 0 || t.Exact && step.Amount < desired
}

// Apply returns the capacity that a step makes of base. A change is rounded up
// to whole instances of the given number of slots.
func (t *Table) Apply(step Step, base, slots int) int {
	change := step.Amount
	switch {
	case t.Exact:
		return step.Amount
	case t.Percent:
		sign := units.Clamp(step.Amount, -1, 1)
		size := min(int64(base)*int64(sign*step.Amount)/100, units.Max)
		change = sign * max(int(size), 1, t.MinChange)
	}
	return base + units.WholeInstances(change, slots)
}

// ValidateRanges reports a gap, an overlap or a missing open end. The table has
// at least one step.
func (t *Table) ValidateRanges() error {
	steps := slices.SortedFunc(slices.Values(t.Steps), func(a, b Step) int { return cmp.Compare(a.Lower, b.Lower) })
	for i, step := range steps[1:] {
		switch end := steps[i].Upper; {
		case end < step.Lower:
			return fleetkit.Invalid("Steps", "there is a gap from %v to %v", end, step.Lower)
		case end > step.Lower:
			return fleetkit.Invalid("Steps", "two steps overlap from %v to %v", step.Lower, min(end, step.Upper))
		}
	}
	lowest, highest := steps[0].Lower, steps[len(steps)-1].Upper
	return cmp.Or(
		check.That(lowest >= 0 || math.IsInf(lowest, 0), "Steps", "needs a step with no lower bound, for values below %v", lowest),
		check.That(highest <= 0 || math.IsInf(highest, 0), "Steps", "needs a step with no upper bound, for values above %v", highest),
	)
}
