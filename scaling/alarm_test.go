package scaling_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

// alarmRig returns a rig whose capacity becomes 2 while the alarm is OK, 3
// while it fires and 4 while it has no data.
func alarmRig(t *testing.T, alarm scaling.Alarm) *rig {
	t.Helper()
	spec := specOf()
	for i, name := range []string{"ok", "firing", "no-data"} {
		steps := []scaling.Step{{Upper: scaling.At(0), Amount: i + 2}, {Lower: scaling.At(0), Amount: i + 2}}
		spec.Policies = append(spec.Policies, scaling.Stepped{Name: name, Adjustment: scaling.ToExactly, Steps: steps, Cooldown: scaling.NoCooldown})
	}
	alarm.Name, alarm.Metric = "a", load
	alarm.OnOK, alarm.OnFiring, alarm.OnNoData = []string{"ok"}, []string{"firing"}, []string{"no-data"}
	spec.Alarms = []scaling.Alarm{alarm}
	return onCounter(t, spec, 1)
}

// fires reports whether the alarm fires on samples that are the given time old.
func fires(t *testing.T, alarm scaling.Alarm, age time.Duration, samples ...float64) bool {
	t.Helper()
	r := alarmRig(t, alarm)
	for _, value := range samples {
		r.Record(load, backend.Sample{Time: start.Add(-age), Value: value})
	}
	return r.minute().To == 3
}

// assertDatapoint checks what a statistic makes of the samples.
func assertDatapoint(t *testing.T, want float64, stat scaling.Statistic, samples ...float64) {
	t.Helper()
	alarm := scaling.Alarm{Statistic: stat, Threshold: want}
	for comparison, breaches := range map[scaling.Comparison]bool{scaling.AtOrAbove: true, scaling.Above: false, scaling.AtOrBelow: true, scaling.Below: false} {
		alarm.Comparison = comparison
		assert.Equal(t, breaches, fires(t, alarm, 0, samples...), "%s %s %v", stat, comparison, want)
	}
}

func workedAlarm(t *testing.T, c workedExample) {
	missing := map[string]scaling.MissingData{"ignore": scaling.MissingIgnored, "breaching": scaling.MissingBreaching, "notBreaching": scaling.MissingGood}
	// The same datapoints are judged from two earlier states.
	for earlier, state := range map[float64]scaling.AlarmState{0: scaling.AlarmOK, 100: scaling.AlarmFiring} {
		l, spec := newLive(t, 1), specOf()
		spec.Alarms = []scaling.Alarm{{Name: "a", Metric: other, Comparison: scaling.Above, Threshold: 50}}
		l.Metrics.Record(other, earlier)
		l.put(spec)
		require.Equal(t, state, l.get().Alarms[0].State)

		for age, slot := range slices.Backward([]byte(c.Given.SlotsOldestFirst)) {
			if value, ok := map[byte]float64{'0': 0, 'X': 100}[slot]; ok {
				at := l.Clock.Now().Add(time.Duration(age+2-len(c.Given.SlotsOldestFirst)) * time.Minute)
				l.Metrics.Add(load, backend.Sample{Time: at, Value: value})
			}
		}
		a := &spec.Alarms[0]
		a.Metric, a.Periods, a.Breaches, a.Missing = load, c.Given.N, c.Given.M, missing[c.Given.TreatMissingData]
		l.put(spec)
		l.advance(time.Minute)
		want := map[string]scaling.AlarmState{"OK": scaling.AlarmOK, "ALARM": scaling.AlarmFiring, "INSUFFICIENT_DATA": scaling.AlarmNoData, "UNCHANGED": state}
		if c.Want.NotState == "ALARM" { // too early to fire, so the state stays
			c.Want.State = "UNCHANGED"
		}
		assert.Equal(t, want[c.Want.State], l.get().Alarms[0].State, "%s, %s, after %s", c.Given.SlotsOldestFirst, c.Given.TreatMissingData, state)
	}
}

func workedSlidingWindow(t *testing.T, c workedExample) {
	// Each minute's sample is its own bit, so the sum says which were counted.
	alarm := scaling.Alarm{Statistic: scaling.Sum, Period: time.Duration(c.Given.Period) * time.Second, Comparison: scaling.Above, Threshold: -1}
	r := alarmRig(t, alarm)
	for minute := 1; minute <= c.Given.EndOfMinute; minute++ {
		r.Desired = 1
		r.minute(math.Exp2(float64(minute)))
	}
	assert.Regexp(t, "^load "+itoa(1<<(c.Want.Minutes[1]+1)-1<<c.Want.Minutes[0])+" ", r.reason)
}

func workedInterval(t *testing.T, c workedExample) {
	period := time.Duration(c.Given.Period) * time.Second
	r := alarmRig(t, scaling.Alarm{Period: period, Periods: c.Given.N, Breaches: c.Given.M, Comparison: scaling.Above})
	r.minutes(c.Want.Seconds/60-1, 1)
	r.Desired = 9
	assert.Equal(t, 3, r.minute(1).To, "a scale-in needs the whole interval")
	assert.Contains(t, r.reason, "for "+itoa(c.Want.Seconds/60)+" min")
}

func workedLowSamples(t *testing.T, c workedExample) {
	alarm := scaling.Alarm{Statistic: scaling.Percentile(c.Given.Percentile), IgnoreLowSamples: true, Comparison: scaling.Above}
	samples := slices.Repeat([]float64{1}, c.Want.MinSamples)
	assert.True(t, fires(t, alarm, 0, samples...))
	assert.False(t, fires(t, alarm, 0, samples[1:]...))
	alarm.IgnoreLowSamples = false
	assert.True(t, fires(t, alarm, 0, 1))
}

func workedStatistic(t *testing.T, c workedExample) {
	assertDatapoint(t, c.Want.Value, scaling.Average, c.Given.Samples...)
}

func TestStatisticsSkipValuesThatAreNotFinite(t *testing.T) {
	samples := []float64{40, math.NaN(), 10, math.Inf(1), 30, 20, math.Inf(-1)}
	for stat, want := range map[scaling.Statistic]float64{
		"": 25, scaling.Minimum: 10, scaling.Maximum: 40, scaling.Sum: 100, scaling.SampleCount: 4,
		scaling.Percentile(0): 10, scaling.Percentile(50): 20, scaling.Percentile(50.1): 30, scaling.Percentile(100): 40,
	} {
		assertDatapoint(t, want, stat, samples...)
	}
}

func TestLowPercentileNeedsTenSamplesBelowIt(t *testing.T) {
	alarm := scaling.Alarm{Statistic: scaling.Percentile(10), IgnoreLowSamples: true, Comparison: scaling.Above}
	assert.True(t, fires(t, alarm, 0, slices.Repeat([]float64{1}, 100)...))
	assert.False(t, fires(t, alarm, 0, slices.Repeat([]float64{1}, 99)...))
}

func TestAlignedAlarmWaitsForItsPeriodToEnd(t *testing.T) {
	r := alarmRig(t, scaling.Alarm{Period: 5 * time.Minute, Aligned: true, Statistic: scaling.Maximum, Comparison: scaling.Above})
	r.minute(0) // 10:00
	assert.Equal(t, 2, r.minutes(4, 1).To)
	assert.Equal(t, 3, r.minute(0).To)
}

func TestOneStaleLowPointFiresAnAlarmButScalesNothingIn(t *testing.T) {
	l, spec := newLive(t, 10), stepOn(specOf(), load, scaling.Stepped{Name: "in"}, -1)
	spec.Alarms[0].Periods = 15
	l.Metrics.Record(load, 1)
	l.put(spec)
	l.advance(15 * time.Minute)
	assert.Equal(t, scaling.AlarmFiring, l.get().Alarms[0].State)
	assert.Equal(t, 10, l.counter.Desired())
}

func TestAbsenceMayScaleOutButNeverIn(t *testing.T) {
	for amount, want := range map[int]int{2: 12, -2: 10} {
		spec := stepOn(specOf(), load, scaling.Stepped{Name: "p"}, amount)
		spec.Alarms[0].Missing = scaling.MissingBreaching
		assert.Equal(t, want, onCounter(t, spec, 10).minutes(3).To)
	}
}

func TestAlarmLeftFiringByIgnoredAbsenceStopsScalingOut(t *testing.T) {
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "p"}, 2)
	spec.Alarms[0].Missing = scaling.MissingIgnored
	r := onCounter(t, spec, 10)
	r.minute(90)
	assert.Equal(t, scaling.Decision{From: 12, To: 12, Hold: scaling.HoldNoData, Policy: "p"}, r.minutes(60))
}

func TestFiringAlarmActsEveryMinuteAndReportsOnce(t *testing.T) {
	for muted, want := range map[bool]int{false: 15, true: 10} {
		l, spec := newLive(t, 10), stepOn(specOf(), load, scaling.Stepped{Name: "p", Cooldown: scaling.NoCooldown}, 1)
		spec.Alarms[0].Muted = muted
		l.Metrics.Set(load, 90)
		l.put(spec)
		l.advance(4 * time.Minute)
		assert.Equal(t, want, l.counter.Desired())
		assert.Equal(t, scaling.AlarmFiring, l.get().Alarms[0].State)
		if changes := details[fleetkit.AlarmChanged](l); muted {
			assert.Empty(t, changes)
		} else {
			assert.Equal(t, []fleetkit.AlarmChanged{{Alarm: "p", From: "no-data", To: "firing"}}, changes)
		}
	}
}

func TestSubMinuteAlarmActsWithinTenSecondsThenEachMinute(t *testing.T) {
	l, spec := newLive(t, 10), stepOn(specOf(), load, scaling.Stepped{Name: "p", Cooldown: scaling.NoCooldown}, 1)
	spec.Alarms[0].Period = 10 * time.Second
	rises := l.Clock.Now().Add(15 * time.Second)
	l.Metrics.Generate(load, 5*time.Second, func(at time.Time) float64 { return 50 + at.Sub(rises).Seconds() })
	l.put(spec)
	l.advance(20 * time.Second)
	assert.Equal(t, 11, l.counter.Desired())
	l.advance(100 * time.Second)
	assert.Equal(t, 13, l.counter.Desired())
}

func TestAlarmThatIsOKScalesInOnAFullWindow(t *testing.T) {
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "out"}, 2)
	spec.Policies = append(spec.Policies, scaling.Stepped{Name: "in", Steps: []scaling.Step{{Upper: scaling.At(0), Amount: -1}}})
	spec.Alarms[0].Periods, spec.Alarms[0].OnOK = 3, []string{"in"}
	r := onCounter(t, spec, 10)
	assert.Equal(t, 10, r.minutes(2, 10).To)
	assert.Equal(t, 9, r.minute(10).To)
}

func TestAlarmWithoutDataMayScaleOut(t *testing.T) {
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "p"}, 2)
	spec.Alarms[0].OnFiring, spec.Alarms[0].OnNoData = nil, []string{"p"}
	r := onCounter(t, spec, 10)
	assert.Equal(t, 10, r.minute(90).To)
	assert.Equal(t, 12, r.minutes(3).To)
}
