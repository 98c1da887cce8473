package alarm

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// fastInterval is the time between evaluations of an alarm with a short period.
const fastInterval = 10 * time.Second

// Alarm is an alarm and what its last evaluation found.
type Alarm struct {
	Config
	series *series.Series
	state  State

	// points summarises the real datapoints, and latest is the newest of them.
	points series.Summary
	latest float64
	// breaching counts those that breach.
	breaching int
	// newestAge and oldestAge are in periods, the present one being 1.
	newestAge, oldestAge int
	// lowSamples says that a datapoint has too few samples for its percentile.
	lowSamples bool
	// covered says that the series reaches back over all of the periods.
	covered bool

	scratch []float64
}

// New returns an alarm in the given state, which reads s.
func New(c Config, state State, s *series.Series) *Alarm {
	a := &Alarm{Config: c, series: s, state: state}
	s.Keep(a.reach())
	return a
}

// State returns the state that the last evaluation found.
func (a *Alarm) State() State { return a.state }

// Delay returns how late the metric arrives.
func (a *Alarm) Delay() time.Duration { return a.series.Delay() }

// Evaluate brings the state up to date.
func (a *Alarm) Evaluate(now units.Instant) {
	a.measure(now)
	a.state = a.nextState()
}

// reach is how far back the alarm reads. An aligned period ends up to one
// period ago.
func (a *Alarm) reach() time.Duration {
	return a.Period * time.Duration(a.Periods+units.ExtraPeriods+1)
}

// Interval is the time between evaluations.
func (a *Alarm) Interval() time.Duration {
	if a.Period < units.Period {
		return fastInterval
	}
	return units.Period
}

// measure gathers the newest real datapoints.
func (a *Alarm) measure(now units.Instant) {
	end := now.Add(-a.series.Delay())
	if a.Aligned {
		end = units.At(end.Time().Truncate(a.Period))
	}
	a.points, a.breaching, a.lowSamples = series.Summary{}, 0, false
	a.covered = end.Sub(a.series.First()) >= a.Period*time.Duration(a.Periods)-a.Interval()

	rest := a.series.Samples()
	for len(rest) > 0 && rest[len(rest)-1].At > end {
		rest = rest[:len(rest)-1]
	}
	for age := 1; age <= a.Periods+units.ExtraPeriods && a.points.Count < a.Periods && len(rest) > 0; age++ {
		end = end.Add(-a.Period)
		i := len(rest)
		for i > 0 && rest[i-1].At > end {
			i--
		}
		if i < len(rest) {
			a.count(a.datapoint(rest[i:]), age)
			rest = rest[:i]
		}
	}
}

func (a *Alarm) datapoint(period []series.Sample) float64 {
	p, ok := a.Statistic.Percentile()
	if !ok {
		var all series.Summary
		for _, s := range period {
			all.Add(s.Value)
		}
		return all.Value(a.Statistic)
	}
	a.lowSamples = a.lowSamples || a.IgnoreLowSamples && len(period) < series.SignificantSamples(p)
	a.scratch = a.scratch[:0]
	for _, s := range period {
		a.scratch = append(a.scratch, s.Value)
	}
	return series.NearestRank(a.scratch, p)
}

func (a *Alarm) count(value float64, age int) {
	if a.points.Count == 0 {
		a.latest, a.newestAge = value, age
	}
	a.oldestAge = age
	a.points.Add(value)
	if a.Comparison.breaches(value, a.Threshold) {
		a.breaching++
	}
}

// nextState returns the state that the measured datapoints call for.
func (a *Alarm) nextState() State {
	absent := a.Periods - a.points.Count
	switch {
	case a.lowSamples:
		return a.state
	case a.breaching >= a.Breaches:
		return Firing
	case absent == 0 || a.Missing == MissingGood:
		return OK
	case a.Missing == MissingBreaching:
		if a.breaching+absent >= a.Breaches {
			return Firing
		}
		return OK
	case a.breaching < a.points.Count:
		return OK
	case a.Missing == MissingIgnored:
		return a.state
	case a.points.Count == 0:
		return NoData
	case a.oldestAge >= a.Breaches:
		return Firing
	}
	return a.state
}

func (a *Alarm) recent() bool { return a.points.Count > 0 && a.newestAge <= 2 }

// lacksData reports whether the alarm might be firing unseen.
func (a *Alarm) lacksData() bool { return !a.recent() && a.Missing != MissingGood }

// confirmed reports whether real, recent datapoints support the state, as they
// must for a scale-in. One stale datapoint is enough to fire an alarm.
func (a *Alarm) confirmed() bool {
	if !a.recent() || !a.covered || a.lowSamples {
		return false
	}
	if a.state == Firing {
		return a.breaching >= a.Breaches
	}
	return a.points.Count == a.Periods
}

// Explain describes the last evaluation, as in "utilization 82% ≥ 75% for 5 min".
func (a *Alarm) Explain() string {
	window := units.SpanText(a.Period * time.Duration(a.Periods))
	if a.points.Count == 0 {
		return fmt.Sprintf("no data for %s in the last %s", a.Metric.Name, window)
	}
	sign := map[Comparison]string{Above: ">", AtOrAbove: "≥", Below: "<", AtOrBelow: "≤"}[a.Comparison]
	latest, threshold := series.ValueText(a.Metric, a.latest), series.ValueText(a.Metric, a.Threshold)
	if a.breaching == a.Periods && a.covered {
		return fmt.Sprintf("%s %s %s %s for %s%s", a.Metric.Name, latest, sign, threshold, window, series.DelayText(a.series.Delay()))
	}
	return fmt.Sprintf("%s %s, and %s %s in %d of %d periods of %s%s",
		a.Metric.Name, latest, sign, threshold, a.breaching, a.Periods, units.SpanText(a.Period), series.DelayText(a.series.Delay()))
}
