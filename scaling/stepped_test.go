package scaling_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/scaling"
)

func TestStepsAtTheirEdges(t *testing.T) {
	percent := scaling.Stepped{Name: "p", Adjustment: scaling.ByPercent}
	atLeast3 := percent
	atLeast3.MinChange = 3
	for name, c := range map[string]struct {
		policy             scaling.Stepped
		amount, from, want int
	}{
		"a percentage of zero adds one":          {percent, 25, 0, 1},
		"or the least change":                    {atLeast3, 25, 0, 3},
		"the least change applies on the way in": {atLeast3, -10, 10, 7},
		"zero stays zero":                        {atLeast3, 0, 10, 10},
		"percentages are exact":                  {percent, 29, 100, 129},
		"a huge percentage stops at the bound":   {percent, 1e9, 900, 1000},
		"a scale-in stops at zero":               {scaling.Stepped{Name: "p"}, -50, 10, 0},
		"an exact step may scale in":             {scaling.Stepped{Name: "p", Adjustment: scaling.ToExactly}, 0, 10, 0},
	} {
		assert.Equal(t, c.want, onCounter(t, stepOn(specOf(), load, c.policy, c.amount), c.from).minute(50).To, name)
	}
}

func TestValueOutsideEveryStepChangesNothing(t *testing.T) {
	policy := scaling.Stepped{Name: "p", Steps: []scaling.Step{{Lower: scaling.At(10), Amount: 1}}}
	r := onCounter(t, stepOn(specOf(), load, policy, 1), 10)
	assert.Equal(t, scaling.HoldAtDesired, r.minute(59).Hold)
	assert.Equal(t, 11, r.minute(60).To)
}

func TestReasonNamesTheValueThatNoStepCovers(t *testing.T) {
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "p"}, 1)
	spec.Alarms[0].Periods, spec.Alarms[0].Breaches = 2, 1
	r := onCounter(t, spec, 10)
	r.minute(0)
	assert.Equal(t, 10, r.minute(60).To)
	assert.Contains(t, r.reason, "load 60, and ≥ 50 in 1 of 2 periods of 1 min, but no step covers the average, 30: stays at 10")
}

func TestAggregationCombinesDatapointsToPickTheStep(t *testing.T) {
	steps := []scaling.Step{
		{Lower: scaling.At(0), Upper: scaling.At(10), Amount: 1},
		{Lower: scaling.At(10), Upper: scaling.At(30), Amount: 2},
		{Lower: scaling.At(30), Amount: 3},
	}
	for aggregation, want := range map[scaling.Statistic]int{scaling.Minimum: 11, "": 12, scaling.Maximum: 13} {
		spec := stepOn(specOf(), load, scaling.Stepped{Name: "p", Steps: steps, Aggregation: aggregation}, 1)
		spec.Alarms[0].Periods = 2
		r := onCounter(t, spec, 10)
		r.minute(90)
		assert.Equal(t, want, r.minute(52).To, aggregation)
	}
}

func TestStepsRoundUpToWholeInstances(t *testing.T) {
	for _, c := range []struct{ amount, min, want int }{{-6, 0, 12}, {-6, 15, 15}, {1, 0, 24}} {
		spec := stepOn(specOf(), load, scaling.Stepped{Name: "p"}, c.amount)
		spec.Min = c.min
		r := onPool(t, spec, 20, 0)
		r.SlotsPerInstance = 4
		assert.Equal(t, c.want, r.minute(50).To)
	}
}

func TestScaleOutStartsFromBusyCapacityThatAwaitsScaleIn(t *testing.T) {
	r := onPool(t, outAndIn(), 10, 10)
	r.Desired = 6
	assert.Equal(t, 12, r.minute(90).To)
}

func TestCapacityThatNeverComesIsNotCompounded(t *testing.T) {
	r := onPool(t, stepOn(specOf(), load, scaling.Stepped{Name: "p", Adjustment: scaling.ByPercent}, 200), 10, 10)
	assert.Equal(t, scaling.Decision{From: 30, To: 30, Hold: scaling.HoldAtDesired, Policy: "p"}, r.minutes(300, 90))
	assert.Equal(t, "load 90 ≥ 50 for 1 min: stays at 30; 20 are still to come", r.reason)
}

func TestCapacitySetOutsideTheBoundsMovesOnlyTowardThem(t *testing.T) {
	spec := outAndIn()
	spec.Min, spec.Max = 10, 20
	for _, c := range []struct {
		byHand int
		load   float64
		want   int
	}{{3, 10, 3}, {3, 90, 10}, {9, 90, 11}, {30, 90, 30}, {30, 10, 20}} {
		r := onCounter(t, spec, 15)
		r.minute()
		r.Desired = c.byHand
		assert.Equal(t, c.want, r.minute(c.load).To, "%+v", c)
	}
}

func TestCooldownCountsFromSuccess(t *testing.T) {
	r := onPool(t, outAndIn(), 10, 0)
	assert.Equal(t, 12, r.minutes(10, 90).To)
	r.Ready = 12 // at 10:10
	assert.Equal(t, scaling.HoldCooldown, r.minutes(5, 90).Hold)
	assert.Equal(t, "load 90 ≥ 50 for 1 min: stays at 12; scale-out waits for its cooldown until 10:15 UTC", r.reason)
	assert.Equal(t, 14, r.minute(90).To)
}

func TestLargerStepRestartsTheCooldownFromTheSameBase(t *testing.T) {
	steps := []scaling.Step{{Lower: scaling.At(0), Upper: scaling.At(10), Amount: 20}, {Lower: scaling.At(10), Amount: 50}}
	r := onCounter(t, stepOn(specOf(), load, scaling.Stepped{Name: "p", Adjustment: scaling.ByPercent, Steps: steps}, 1), 10)
	assert.Equal(t, 12, r.minutes(3, 55).To)
	assert.Equal(t, 15, r.minutes(5, 90).To)
	assert.Equal(t, 22, r.minute(90).To)
}

func TestScaleOutCancelsTheScaleInCooldown(t *testing.T) {
	r := onCounter(t, outAndIn(), 10)
	assert.Equal(t, scaling.HoldCooldown, r.minutes(2, 10).Hold)
	assert.Equal(t, "load 10 ≤ 50 for 1 min: stays at 9; scale-in waits for its cooldown until 10:05 UTC", r.reason)
	assert.Equal(t, 11, r.minute(90).To)
	assert.Equal(t, 10, r.minute(10).To)
}

func TestScaleInCooldownHoldsEveryPolicy(t *testing.T) {
	spec := stepOn(outAndIn(), other, scaling.Stepped{Name: "other in", Cooldown: scaling.NoCooldown}, -1)
	r := onCounter(t, spec, 10)
	assert.Equal(t, 9, r.minute(10, 90).To)
	r.Desired = 9
	assert.Equal(t, scaling.HoldCooldown, r.minute(10, 10).Hold)
}

func TestScaleInWaitsForChangesInFlight(t *testing.T) {
	r := onPool(t, outAndIn(), 10, 0)
	r.minute(90)
	assert.Equal(t, scaling.HoldCooldown, r.minutes(20, 10).Hold)
	assert.Contains(t, r.reason, "scale-in waits for the change to 12 to finish")
	r.Ready = 12
	assert.Equal(t, 11, r.minutes(20, 10).To, "the twelfth instance is busy and stays")
}

func TestFailedOrEmptyActionStartsNoCooldown(t *testing.T) {
	r := onCounter(t, outAndIn(), 10)
	r.refuse = errors.New("refused")
	r.minute(10)
	r.refuse = nil
	assert.Equal(t, 9, r.minute(10).To)

	r = onCounter(t, outAndIn(), 1000)
	assert.Equal(t, scaling.HoldAtMax, r.minute(90).Hold)
	r.Desired = 500
	assert.Equal(t, 502, r.minute(90).To)
}

func TestCooldownOutlastsAClockThatGoesBackByOnePeriodAtMost(t *testing.T) {
	r := onCounter(t, outAndIn(), 10)
	r.minute(10)
	r.now = r.now.Add(-48 * time.Hour)
	assert.Equal(t, 9, r.minutes(5, 10).To)
	assert.Equal(t, 8, r.minutes(2, 10).To)
}

func TestReasonForAScaleOut(t *testing.T) {
	r := onPool(t, busyAndQuiet(), 40, 33)
	r.minutes(5)
	assert.Equal(t, "utilization 82.5% ≥ 75% for 5 min: 40 → 50", r.reason)
}

func TestPolicyWithTwoAlarmsTakesTheLargerCapacity(t *testing.T) {
	steps := []scaling.Step{{Upper: scaling.At(-20), Amount: -5}, {Lower: scaling.At(-20), Upper: scaling.At(0), Amount: -1}}
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "p", Steps: steps}, -1)
	second := spec.Alarms[0]
	second.Name, second.Metric = "second", other
	spec.Alarms = append(spec.Alarms, second)
	assert.Equal(t, 9, onCounter(t, spec, 10).minute(10, 40).To)
	assert.Equal(t, 5, onCounter(t, spec, 10).minute(10, 90).To)
	assert.Equal(t, scaling.HoldNoData, onCounter(t, spec, 10).minute(10).Hold)
}

// booting returns a pool of 100 in which 20 instances are being replaced.
func booting(t *testing.T, spec scaling.Spec) *rig {
	t.Helper()
	r := onPool(t, spec, 80, 80)
	r.Desired, r.Pending = 100, 20
	return r
}

func TestStepsStartFromDesiredWhileReplacementsBoot(t *testing.T) {
	assert.Equal(t, 102, booting(t, outAndIn()).minute(90).To)
	assert.Equal(t, 125, booting(t, stepOn(specOf(), load, scaling.Stepped{Name: "p", Adjustment: scaling.ByPercent}, 25)).minute(90).To)

	r := booting(t, outAndIn())
	r.Pending = 0
	assert.Equal(t, 100, r.minute(90).To, "what cannot be launched counts toward the step")
}

func TestStepsDoNotCompoundWhileAScaleOutBoots(t *testing.T) {
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "small", Cooldown: scaling.NoCooldown}, 2)
	r := booting(t, stepOn(spec, other, scaling.Stepped{Name: "large", Cooldown: scaling.NoCooldown}, 3))
	assert.Equal(t, 102, r.minute(90, 10).To)
	r.Pending = 22
	assert.Equal(t, 103, r.minute(90, 90).To)
	r.Pending = 23
	assert.Equal(t, 103, r.minutes(300, 90, 90).To)
	r.Ready, r.Pending = 83, 20
	assert.Equal(t, 103, r.minutes(29, 90, 90).To, "some has come, and the rest may follow")
	assert.Equal(t, 106, r.minute(90, 90).To, "it has come, though others still boot")
	r.Ready, r.Pending = 103, 3
	assert.Equal(t, 106, r.minutes(20, 90, 90).To, "the replacements have come, and it has not")
}

func TestLargerStepKeepsItsBaseWhenInstancesAreLost(t *testing.T) {
	steps := []scaling.Step{{Lower: scaling.At(0), Upper: scaling.At(10), Amount: 2}, {Lower: scaling.At(10), Amount: 3}}
	r := onPool(t, stepOn(specOf(), load, scaling.Stepped{Name: "p", Steps: steps}, 1), 10, 0)
	assert.Equal(t, 12, r.minute(55).To)
	r.Ready, r.Pending = 8, 4
	assert.Equal(t, 13, r.minute(90).To)
}
