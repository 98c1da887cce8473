package scaling_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

// workedExample is one of the examples in AWS's guides, or a case derived from
// their rules, in AWS's words.
type workedExample struct {
	Given struct {
		awsStep
		Kind                      string
		StepAdjustments           []awsStep
		Adjustments               []awsStep
		AdjustmentsWithinCooldown []int
		Threshold, Metric, Target float64
		Lower, Upper, Delta       float64
		AlarmSide                 string

		Capacity, Sessions, PerInstance int
		Actual, Active, Pending         int
		MinCapacity, MaxCapacity        int

		Schedule, Timezone        string
		StartTime, EndTime, After time.Time

		SlotsOldestFirst, TreatMissingData string
		N, M, Period, EndOfMinute          int
		Percentile                         float64
		Samples                            []float64
	}
	Want struct {
		Desired, Delta, Instances, Available int
		DesiredAfterEach, Minutes            []int
		Matches                              bool
		HighThreshold, LowThreshold, Value   float64
		HighPeriods, LowPeriods              int
		All                                  []time.Time
		Next                                 time.Time
		State, NotState                      string
		Seconds, MinSamples, MaxCapacity     int
	}
}

type awsStep struct {
	AdjustmentType                                     string
	MetricIntervalLowerBound, MetricIntervalUpperBound scaling.Bound
	ScalingAdjustment, MinAdjustmentMagnitude          int
}

func (s awsStep) policy(name string) scaling.Stepped {
	return scaling.Stepped{Name: name, MinChange: s.MinAdjustmentMagnitude, Adjustment: map[string]scaling.Adjustment{
		"PercentChangeInCapacity": scaling.ByPercent, "ExactCapacity": scaling.ToExactly,
	}[s.AdjustmentType]}
}

func TestWorkedExamples(t *testing.T) {
	data, err := os.ReadFile("testdata/worked_examples.json")
	require.NoError(t, err)
	var examples []workedExample
	require.NoError(t, json.Unmarshal(data, &examples))
	checks := map[string]func(*testing.T, workedExample){
		"step": workedStep, "stepMatch": workedStepMatch, "adjust": workedAdjustments, "combine": workedAdjustments,
		"round": workedRounding, "cooldown": workedCooldown, "track": workedTracking, "managedAlarms": workedWindows,
		"instances": workedInstances, "status": workedStatus, "scheduled": workedBounds, "schedule": workedSchedule,
		"notScaled": workedNotScaled, "alarm": workedAlarm, "window": workedSlidingWindow, "interval": workedInterval,
		"lowSample": workedLowSamples, "statistic": workedStatistic,
	}
	for i, c := range examples {
		t.Run(fmt.Sprint(c.Given.Kind, "-", i), func(t *testing.T) { checks[c.Given.Kind](t, c) })
	}
}

func workedStep(t *testing.T, c workedExample) {
	policy := c.Given.policy("p")
	for _, s := range c.Given.StepAdjustments {
		policy.Steps = append(policy.Steps, scaling.Step{Lower: s.MetricIntervalLowerBound, Upper: s.MetricIntervalUpperBound, Amount: s.ScalingAdjustment})
	}
	spec := stepOn(specOf(), load, policy, policy.Steps[len(policy.Steps)-1].Amount)
	spec.Alarms[0].Threshold = c.Given.Threshold
	assert.Equal(t, c.Want.Desired, onCounter(t, spec, c.Given.Capacity).minute(c.Given.Metric).To)
}

func workedStepMatch(t *testing.T, c workedExample) {
	lower, upper := scaling.At(c.Given.Lower), scaling.At(c.Given.Upper)
	policy := scaling.Stepped{Name: "p", Steps: []scaling.Step{{Upper: lower}, {Lower: lower, Upper: upper, Amount: 1}, {Lower: upper}}}
	spec := stepOn(specOf(), load, policy, map[string]int{"high": 1, "low": -1}[c.Given.AlarmSide])
	spec.Alarms[0].Threshold = c.Given.Threshold
	assert.Equal(t, c.Want.Matches, onCounter(t, spec, 10).minute(c.Given.Metric).To == 11)
}

func workedAdjustments(t *testing.T, c workedExample) {
	spec, steps := specOf(), c.Given.Adjustments
	if steps == nil {
		steps = []awsStep{c.Given.awsStep}
	}
	for i, s := range steps {
		spec = stepOn(spec, load, s.policy(fmt.Sprint(i)), s.ScalingAdjustment)
	}
	assert.Equal(t, c.Want.Desired, onCounter(t, spec, c.Given.Capacity).minute(50).To)
}

func workedRounding(t *testing.T, c workedExample) {
	capacity := int(math.Round(math.Abs(c.Given.Delta) * 100)) // so that 1% of it is the delta
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "p", Adjustment: scaling.ByPercent}, int(math.Copysign(1, c.Given.Delta)))
	spec.Max = 10000
	assert.Equal(t, capacity+c.Want.Delta, onCounter(t, spec, capacity).minute(50).To)
}

func workedCooldown(t *testing.T, c workedExample) {
	amounts := c.Given.AdjustmentsWithinCooldown
	steps := []scaling.Step{{Lower: scaling.At(0), Upper: scaling.At(10), Amount: amounts[0]}, {Lower: scaling.At(10), Amount: amounts[1]}}
	r := onCounter(t, stepOn(specOf(), load, scaling.Stepped{Name: "p", Steps: steps}, 1), c.Given.Capacity)
	assert.Equal(t, c.Want.DesiredAfterEach, []int{r.minute(55).To, r.minute(65).To})
}

func workedTracking(t *testing.T, c workedExample) {
	r := onCounter(t, specOf(scaling.Tracking{Metric: load, Target: c.Given.Target}), c.Given.Capacity)
	for i := 0; i < 20 && r.Desired == c.Given.Capacity; i++ {
		r.minute(c.Given.Metric)
	}
	assert.Equal(t, c.Want.Desired, r.Desired)
}

func workedWindows(t *testing.T, c workedExample) {
	minutesToAct := func(value float64) int {
		r := onCounter(t, specOf(scaling.Tracking{Metric: load, Target: c.Given.Target}), 100)
		for minutes := 1; minutes < 60; minutes++ {
			if r.minute(value).Hold == "" {
				return minutes
			}
		}
		return 0
	}
	assert.Equal(t, c.Want.HighPeriods, minutesToAct(c.Want.HighThreshold+0.1))
	assert.Zero(t, minutesToAct(c.Want.HighThreshold))
	assert.Zero(t, minutesToAct(c.Want.LowThreshold))
	assert.Equal(t, c.Want.LowPeriods, minutesToAct(c.Want.LowThreshold-0.1))
}

func workedInstances(t *testing.T, c workedExample) {
	spec := scaling.Spec{Min: c.Given.Sessions, Max: c.Given.Sessions}
	result, err := replay.Run(spec, replay.Trace{Demand: []int{0}}, replay.Options{SessionsPerInstance: c.Given.PerInstance})
	require.NoError(t, err)
	assert.Equal(t, c.Want.Instances*c.Given.PerInstance, result.Minutes[0].Ready)
}

func workedStatus(t *testing.T, c workedExample) {
	capacity := backend.Capacity{Desired: c.Given.Actual + c.Given.Pending, Ready: c.Given.Actual, InUse: c.Given.Active}
	assert.EqualValues(t, c.Want.Available, readOwn(t, scaling.Available(), capacity))
	assert.EqualValues(t, c.Want.Desired, readOwn(t, scaling.Desired(), capacity))
}

func workedBounds(t *testing.T, c workedExample) {
	spec := specOf()
	spec.Schedules = []scaling.ScheduledAction{{Name: "s", Schedule: "at(2024-03-04T10:01:00)", Min: scaling.At(c.Given.MinCapacity), Max: scaling.At(c.Given.MaxCapacity)}}
	assert.Equal(t, c.Want.Desired, onCounter(t, spec, c.Given.Capacity).minutes(2).To)
}

func workedSchedule(t *testing.T, c workedExample) {
	spec, want, now := specOf(), c.Want.All, c.Given.After.Add(time.Second)
	if want == nil {
		want = []time.Time{c.Want.Next}
	} else {
		now = want[0].Add(-24 * time.Hour)
	}
	spec.Schedules = []scaling.ScheduledAction{{
		Name: "s", Schedule: c.Given.Schedule, TimeZone: c.Given.Timezone, StartTime: c.Given.StartTime, EndTime: c.Given.EndTime, Min: scaling.At(1),
	}}
	engine, err := scaling.NewEngine(spec, now)
	require.NoError(t, err)
	end := want[len(want)-1]
	if c.Want.All != nil {
		end = end.Add(48 * time.Hour)
	}
	var fired []time.Time
	for ; !now.After(end); now = engine.Next() {
		if engine.Decide(now, backend.Capacity{}).To == 1 {
			fired = append(fired, now)
			engine.Applied(nil)
		}
	}
	assert.Equal(t, want, fired)
}

func workedNotScaled(t *testing.T, c workedExample) {
	spec := outAndIn()
	spec.Max = c.Given.MaxCapacity
	r := onCounter(t, spec, c.Given.Capacity)
	assert.Equal(t, scaling.HoldAtMax, r.minute(90).Hold)
	assert.Contains(t, r.reason, fmt.Sprint("the maximum is ", c.Want.MaxCapacity))
}
