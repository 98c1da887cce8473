package scaling

import (
	"fmt"
	"time"
)

// sparePeriods is how far past its Periods an alarm looks for real datapoints.
const sparePeriods = 2

// runningAlarm is an alarm and what its last evaluation found.
type runningAlarm struct {
	Alarm
	series *series
	state  AlarmState

	// points summarises the real datapoints, and latest is the newest of them.
	points summary
	latest float64
	// breaching counts those that breach.
	breaching int
	// newestAge and oldestAge are in periods, the present one being 1.
	newestAge, oldestAge int
	// thin says that a datapoint has too few samples for its percentile.
	thin bool
	// covered says that the series reaches back over all of the periods.
	covered bool

	scratch []float64
}

// reach is how far back the alarm reads. An aligned period ends up to one
// period ago.
func (a *runningAlarm) reach() time.Duration {
	return a.Period * time.Duration(a.Periods+sparePeriods+1)
}

// interval is the time between evaluations.
func (a *runningAlarm) interval() time.Duration {
	if a.Period < time.Minute {
		return fastInterval
	}
	return time.Minute
}

// measure gathers the newest real datapoints.
func (a *runningAlarm) measure(now instant) {
	end := now
	if a.Aligned {
		end = instantOf(now.time().Truncate(a.Period))
	}
	a.points, a.breaching, a.thin = summary{}, 0, false
	a.covered = end.sub(a.series.first) >= a.Period*time.Duration(a.Periods)-a.interval()

	rest := a.series.samples
	for len(rest) > 0 && rest[len(rest)-1].at > end {
		rest = rest[:len(rest)-1]
	}
	for age := 1; age <= a.Periods+sparePeriods && a.points.count < a.Periods && len(rest) > 0; age++ {
		end = end.add(-a.Period)
		i := len(rest)
		for i > 0 && rest[i-1].at > end {
			i--
		}
		if i < len(rest) {
			a.count(a.datapoint(rest[i:]), age)
			rest = rest[:i]
		}
	}
}

func (a *runningAlarm) datapoint(period []sample) float64 {
	p, ok := a.Statistic.percentile()
	if !ok {
		var all summary
		for _, s := range period {
			all.add(s.value)
		}
		return all.value(a.Statistic)
	}
	a.thin = a.thin || a.IgnoreLowSamples && len(period) < significantSamples(p)
	a.scratch = a.scratch[:0]
	for _, s := range period {
		a.scratch = append(a.scratch, s.value)
	}
	return nearestRank(a.scratch, p)
}

func (a *runningAlarm) count(value float64, age int) {
	if a.points.count == 0 {
		a.latest, a.newestAge = value, age
	}
	a.oldestAge = age
	a.points.add(value)
	if a.Comparison.breaches(value, a.Threshold) {
		a.breaching++
	}
}

// judge returns the state that the measured datapoints call for.
func (a *runningAlarm) judge() AlarmState {
	absent := a.Periods - a.points.count
	switch {
	case a.thin:
		return a.state
	case a.breaching >= a.Breaches:
		return AlarmFiring
	case absent == 0 || a.Missing == MissingGood:
		return AlarmOK
	case a.Missing == MissingBreaching:
		if a.breaching+absent >= a.Breaches {
			return AlarmFiring
		}
		return AlarmOK
	case a.breaching < a.points.count:
		return AlarmOK
	case a.Missing == MissingIgnored:
		return a.state
	case a.points.count == 0:
		return AlarmNoData
	case a.oldestAge >= a.Breaches:
		return AlarmFiring
	}
	return a.state
}

func (a *runningAlarm) fresh() bool { return a.points.count > 0 && a.newestAge <= 2 }

// blind reports whether the alarm might be firing unseen.
func (a *runningAlarm) blind() bool { return !a.fresh() && a.Missing != MissingGood }

// proven reports whether real, recent datapoints bear out the state, as they
// must for a scale-in. One stale datapoint is enough to fire an alarm.
func (a *runningAlarm) proven() bool {
	if !a.fresh() || !a.covered || a.thin {
		return false
	}
	if a.state == AlarmFiring {
		return a.breaching >= a.Breaches
	}
	return a.points.count == a.Periods
}

// explain describes the last evaluation, as in "utilization 82% ≥ 75% for 5 min".
func (a *runningAlarm) explain() string {
	window := spanText(a.Period * time.Duration(a.Periods))
	if a.points.count == 0 {
		return fmt.Sprintf("no data for %s in the last %s", a.Metric.Name, window)
	}
	sign := map[Comparison]string{Above: ">", AtOrAbove: "≥", Below: "<", AtOrBelow: "≤"}[a.Comparison]
	latest, threshold := valueText(a.Metric, a.latest), valueText(a.Metric, a.Threshold)
	if a.breaching == a.Periods && a.covered {
		return fmt.Sprintf("%s %s %s %s for %s", a.Metric.Name, latest, sign, threshold, window)
	}
	return fmt.Sprintf("%s %s, and %s %s in %d of %d periods of %s",
		a.Metric.Name, latest, sign, threshold, a.breaching, a.Periods, spanText(a.Period))
}
