package scaling_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

var trackLoad = scaling.Tracking{Metric: load, Target: 50}

func TestRoundingErrorAddsNoInstance(t *testing.T) {
	assert.Equal(t, 12, onPool(t, specOf(scaling.Tracking{Target: 75}), 11, 9).minutes(3).To)
}

func TestTrackingScalesOutByTheNewestMinuteAndInByTheHighest(t *testing.T) {
	r := onCounter(t, specOf(trackLoad), 10)
	r.minutes(2, 200)
	assert.Equal(t, 12, r.minute(60).To)

	r = onCounter(t, specOf(trackLoad), 10)
	r.minute(40)
	assert.Equal(t, 8, r.minutes(14, 5).To)
	assert.Equal(t, "load 5 < 45 for 15 min: 10 → 8", r.reason)
}

func TestTrackingWindowsAreTunable(t *testing.T) {
	policy := scaling.Tracking{Metric: load, Target: 50, OutWindow: time.Minute, InWindow: 2 * time.Minute, InRatio: 0.5}
	assert.Equal(t, 12, onCounter(t, specOf(policy), 10).minute(60).To)
	assert.Equal(t, 10, onCounter(t, specOf(policy), 10).minutes(9, 25).To)
	assert.Equal(t, 4, onCounter(t, specOf(policy), 10).minutes(2, 20).To)
}

func TestBootingInstancesAreCreditedAndNotMultiplied(t *testing.T) {
	r := onPool(t, specOf(scaling.Tracking{Target: 50}), 10, 10)
	assert.Equal(t, 20, r.minutes(3).To)
	r.Pending = 10
	assert.Equal(t, scaling.Decision{From: 20, To: 20, Hold: scaling.HoldAtDesired, Policy: "track utilization"}, r.minutes(90))
}

func TestLateSampleIsMultipliedByTheCapacityOfItsTime(t *testing.T) {
	r := onCounter(t, specOf(scaling.Tracking{Metric: load, Target: 50, OutWindow: time.Minute}), 10)
	r.minute()
	r.Desired = 12
	r.Record(load, backend.Sample{Time: start, Value: 100})
	assert.Equal(t, 20, r.minute().To)
}

func TestMetricThatLagsBehindAScaleOutWaitsForTheCooldown(t *testing.T) {
	r := onCounter(t, specOf(trackLoad), 10)
	r.minutes(3, 75)
	assert.Equal(t, scaling.Decision{From: 15, To: 15, Hold: scaling.HoldCooldown, Policy: "track load"}, r.minutes(4, 60))
	assert.Equal(t, 18, r.minute(60).To)
}

func TestGrowingUtilizationIsFollowedThroughTheCooldown(t *testing.T) {
	r := onPool(t, specOf(scaling.Tracking{Target: 50}), 10, 10)
	r.minutes(3)
	r.Ready, r.InUse = 20, 12
	assert.Equal(t, 24, r.minute().To)
}

func TestTrackingHoldsWhereLessWouldPassTheTarget(t *testing.T) {
	assert.Equal(t, scaling.HoldWouldFlap, onCounter(t, specOf(trackLoad), 2).minutes(15, 37.5).Hold)
}

func TestTrackingAndBufferRoundTheTotalToWholeInstances(t *testing.T) {
	for _, policy := range []scaling.Policy{scaling.Tracking{Target: 50}, scaling.Buffer{Spare: 7}} {
		r := onPool(t, specOf(policy), 8, 7)
		r.SlotsPerInstance = 4
		assert.Equal(t, 16, r.minutes(3).To)
	}
}

func TestPoolScalesToZeroAndBack(t *testing.T) {
	r := onPool(t, specOf(scaling.Tracking{Target: 75}), 8, 0)
	r.SlotsPerInstance = 4
	assert.Equal(t, 0, r.minutes(15).To)
	r.Ready = 0
	assert.Equal(t, 0, r.minutes(30).To)
	r.Refusals++
	assert.Equal(t, 4, r.minute().To)
	assert.Equal(t, "utilization 100% with no capacity ready: 0 → 4", r.reason)
}

func TestTotalMeetsAQueueFromZeroInOneStep(t *testing.T) {
	r := onCounter(t, specOf(scaling.Tracking{Metric: load, Total: true, Target: 10}), 0)
	assert.Equal(t, 0, r.minutes(20, 0).To)
	assert.Equal(t, 10, r.minute(95).To)
	assert.Equal(t, 10, r.minutes(30, 95).To)
	assert.Equal(t, 0, r.minutes(15, 0).To)
}

func TestAbsentAndWildValuesNeverShrinkCapacity(t *testing.T) {
	for _, values := range [][]float64{nil, {math.NaN()}, {math.Inf(1)}, {math.Inf(-1)}} {
		r := onCounter(t, specOf(trackLoad), 10)
		r.minutes(14, 1)
		assert.Equal(t, scaling.Decision{From: 10, To: 10, Hold: scaling.HoldNoData, Policy: "track load"}, r.minutes(60, values...))
	}
	assert.Equal(t, 1000, onCounter(t, specOf(trackLoad), 10).minutes(3, math.MaxFloat64).To)
}

func TestBreakInObservationsStartsTheWindowAgain(t *testing.T) {
	for _, jump := range []time.Duration{10 * time.Minute, -time.Hour} {
		r := onCounter(t, specOf(trackLoad), 10)
		r.minutes(14, 5)
		r.now = r.now.Add(jump)
		assert.Equal(t, 10, r.minutes(14, 5).To)
		assert.Equal(t, 1, r.minutes(2, 5).To)
	}
}

func TestLateAndExtraCallsDoNotDisturbTheWindow(t *testing.T) {
	r := onPool(t, specOf(scaling.Tracking{Target: 50}), 10, 1)
	for minute := range 15 {
		at := start.Add(time.Duration(minute)*time.Minute + time.Duration(minute%3)*7*time.Second)
		assert.Equal(t, minute == 14, r.Decide(at, r.Capacity).To == 2, minute)
		assert.Equal(t, scaling.HoldNotDue, r.Decide(at.Add(time.Second), r.Capacity).Hold)
		assert.Equal(t, start.Add(time.Duration(minute+1)*time.Minute), r.Next())
	}
}

func TestBufferHoldsTheLargerSpareAndActsAtOnce(t *testing.T) {
	r := onPool(t, specOf(scaling.Buffer{Spare: 5, Percent: 10}), 10, 10)
	r.Demand = 201
	assert.Equal(t, 222, r.minute().To)
	r.Demand = 20
	assert.Equal(t, 25, r.minute().To, "boots are cancelled")
	assert.Equal(t, "demand 20 plus 5 spare: 222 → 25", r.reason)
}

func TestOneMissedMinuteOnlyDelaysTheWindow(t *testing.T) {
	r := onCounter(t, specOf(trackLoad), 10)
	r.minutes(10, 5)
	r.now = r.now.Add(time.Minute)
	assert.Equal(t, 10, r.minutes(4, 5).To)
	assert.Equal(t, 1, r.minute(5).To)
}

func TestSamplesTakenJustAfterATickCountForIt(t *testing.T) {
	r := onCounter(t, specOf(trackLoad), 10)
	r.minute(60)
	r.now = r.now.Add(300 * time.Millisecond)
	assert.Equal(t, 12, r.minutes(2, 60).To)
}

func TestTrackingReducesEachMinuteByItsStatistic(t *testing.T) {
	for statistic, want := range map[scaling.Statistic]int{"": 16, scaling.Minimum: 12, scaling.Maximum: 20, scaling.Sum: 32} {
		r := onCounter(t, specOf(scaling.Tracking{Metric: load, Target: 50, Statistic: statistic, OutWindow: time.Minute}), 10)
		r.Record(load, backend.Sample{Time: r.now.Add(-30 * time.Second), Value: 100})
		assert.Equal(t, want, r.minute(60).To, statistic)
	}
}
