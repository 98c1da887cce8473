package steps_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/scaling/internal/steps"
)

func TestAStepIncludesTheBoundNearerToTheThreshold(t *testing.T) {
	table := steps.Table{Steps: []steps.Step{
		{Lower: math.Inf(-1), Upper: -10, Amount: -2}, {Lower: -10, Upper: 0, Amount: -1},
		{Lower: 0, Upper: 10, Amount: 1}, {Lower: 10, Upper: math.Inf(1), Amount: 2},
	}}
	assert.NoError(t, table.ValidateRanges())
	for value, want := range map[float64]int{0: -2, 40: -2, 41: -1, 50: 1, 59: 1, 60: 2, 1e300: 2} {
		step, _ := table.Match(value, 50, true)
		assert.Equal(t, want, step.Amount, "at %v", value)
	}
	step, _ := table.Match(50, 50, false)
	assert.Equal(t, -1, step.Amount)
}

func TestAPercentageRoundsTowardZeroButNeverToIt(t *testing.T) {
	table := steps.Table{Percent: true}
	for amount, want := range map[int]int{1: 20, 12: 21, -1: 18, -12: 17} {
		assert.Equal(t, want, table.Apply(steps.Step{Amount: amount}, 19, 1), "%d%%", amount)
	}
	assert.Equal(t, 12, table.Apply(steps.Step{Amount: -25}, 20, 4), "in whole instances")
}
