package scaling

import (
	"fmt"
	"math"
	"math/bits"
	"time"
)

// tracker is the decider of a Tracking policy. It keeps a ring of minutes.
type tracker struct {
	Tracking
	outMinutes, inMinutes int
	// A datapoint is high above high, and low below low.
	high, low float64

	ring []trackedMinute // its length is a power of two
	// minute counts the minutes so far; watched, those since the ring was empty.
	minute, watched int
	// seen is how many samples of the series it has taken.
	seen   int
	advice Advice
}

// trackedMinute is a datapoint and the capacity that was serving at the time.
type trackedMinute struct {
	samples summary
	ready   int
	// value is the datapoint for each unit of capacity, and load for all of it.
	value, load float64
}

func newTracker(p Tracking) *tracker {
	t := &tracker{
		Tracking:   p,
		outMinutes: int(p.OutWindow / time.Minute),
		inMinutes:  int(p.InWindow / time.Minute),
		high:       p.Target * (1 + tolerance),
		low:        p.Target * p.InRatio * (1 - tolerance),
	}
	t.ring = make([]trackedMinute, 1<<bits.Len(uint(max(t.outMinutes, t.inMinutes)+sparePeriods)))
	return t
}

// at returns the minute of the given age, the present one being 0.
func (t *tracker) at(age int) *trackedMinute { return &t.ring[(t.minute-age)&(len(t.ring)-1)] }

// take opens the present minute and files the new samples, late ones included.
func (t *tracker) take(o *Observation, s *series) {
	if o.Elapsed != time.Minute {
		t.skip(o)
	}
	t.open(o.Ready)
	for _, sample := range s.since(t.seen) {
		// A sample from before the first observation has no known capacity.
		if age := int(o.now.sub(sample.at) / time.Minute); age < min(t.watched, len(t.ring)) {
			t.file(t.at(age), sample.value)
		}
	}
	t.seen = s.added
}

// skip passes over minutes that were not observed. After a long gap the window
// starts again.
func (t *tracker) skip(o *Observation) {
	if o.Elapsed == 0 || o.Elapsed > maxGap {
		clear(t.ring)
		t.watched = 0
		return
	}
	for range o.Elapsed/time.Minute - 1 {
		t.open(o.Ready)
	}
}

// open begins a minute that has no samples yet.
func (t *tracker) open(ready int) {
	t.minute++
	t.watched++
	m := t.at(0)
	m.samples.count, m.ready = 0, ready
}

func (t *tracker) file(m *trackedMinute, value float64) {
	m.samples.add(value)
	if m.samples.count > 1 || t.Statistic == SampleCount {
		value = m.samples.value(t.Statistic)
	}
	switch {
	case value <= 0:
		m.value, m.load = 0, 0
	case t.Total:
		m.value, m.load = value/float64(m.ready), value
	case m.ready == 0: // a share of nothing says only that there is demand
		m.value, m.load = math.Inf(1), t.Target
	default:
		m.value, m.load = value, value*float64(m.ready)
	}
}

// newest returns the newest real datapoint that an alarm would reach, or nil.
func (t *tracker) newest() (m *trackedMinute, age int) {
	for age := range 1 + sparePeriods {
		if m := t.at(age); m.samples.count > 0 {
			return m, age
		}
	}
	return nil, 0
}

// stayed reports whether the newest n real datapoints all lie strictly between
// lo and hi, and the highest load among them.
func (t *tracker) stayed(n int, lo, hi float64) (peak float64, ok bool) {
	for age, reach := 0, n+sparePeriods; age < reach; age++ {
		m := t.at(age)
		if m.samples.count == 0 {
			continue
		}
		if m.value <= lo || m.value >= hi && hi < math.MaxFloat64 {
			return 0, false
		}
		if m.load > peak {
			peak = m.load
		}
		if n--; n == 0 {
			return peak, true
		}
	}
	return peak, false
}

func (t *tracker) need(o *Observation, load float64) int {
	return wholeInstances(ceilCapacity(load/t.Target), o.SlotsPerInstance)
}

func (t *tracker) Decide(o *Observation) Advice {
	if o.policy == nil {
		return NoData()
	}
	t.take(o, o.policy.series[0])
	t.advice = t.advise(o)
	return t.advice
}

func (t *tracker) advise(o *Observation) Advice {
	newest, age := t.newest()
	if newest == nil {
		return NoData()
	}
	if newest.value > t.high {
		if _, ok := t.stayed(t.outMinutes, t.high, math.MaxFloat64); ok || newest.ready == 0 {
			return t.scaleOut(o, t.need(o, newest.load))
		}
	}
	if age >= 2 {
		return NoData()
	}
	if newest.value < t.low && !t.DisableScaleIn {
		if peak, ok := t.stayed(t.inMinutes, -1, t.low); ok {
			return t.scaleIn(o, t.need(o, peak))
		}
	}

	advice := Advice{stance: content}
	if t.DisableScaleIn {
		advice.stance = indifferent
	}
	if o.policy.besideSteps {
		peak, _ := t.stayed(t.inMinutes, -1, math.MaxFloat64)
		advice.capacity = t.need(o, peak)
	}
	return advice
}

func (t *tracker) scaleOut(o *Observation, need int) Advice {
	if need <= o.Desired {
		return holding(o, HoldAtDesired)
	}
	if t.Total || o.policy.series[0].own != external {
		return Want(need) // the load does not depend on capacity, so nothing compounds
	}
	// The metric may not show yet what this policy added during its cooldown.
	if want := need - (o.Ready - o.outBase()); want > o.Desired {
		return Want(want)
	}
	return holding(o, HoldCooldown)
}

func (t *tracker) scaleIn(o *Observation, need int) Advice {
	switch {
	case need < o.Desired:
		return Want(need)
	case o.Desired <= o.Min:
		return holding(o, HoldAtMin)
	}
	return holding(o, HoldWouldFlap)
}

func (t *tracker) Explain(*Observation) string {
	newest, _ := t.newest()
	if newest == nil || t.advice.stance == uninformed {
		return "no recent data for " + t.Metric.Name
	}
	if newest.ready == 0 && newest.value > 0 {
		return fmt.Sprintf("%s %s with no capacity ready", t.Metric.Name, valueText(t.Metric, newest.samples.value(t.Statistic)))
	}
	now := t.Metric.Name + " " + valueText(t.Metric, newest.value)
	if t.Total {
		now += " per unit"
	}
	target, low := valueText(t.Metric, t.Target), valueText(t.Metric, t.Target*t.InRatio)
	switch roused := t.advice.stance == wanting; {
	case newest.value > t.high && roused:
		return fmt.Sprintf("%s > %s for %s", now, target, spanText(t.OutWindow))
	case newest.value > t.high:
		return fmt.Sprintf("%s > %s, but not yet for %s", now, target, spanText(t.OutWindow))
	case roused:
		return fmt.Sprintf("%s < %s for %s", now, low, spanText(t.InWindow))
	case t.DisableScaleIn:
		return fmt.Sprintf("%s ≤ %s, and scale-in is disabled", now, target)
	case newest.value < t.low:
		return fmt.Sprintf("%s < %s, but not yet for %s", now, low, spanText(t.InWindow))
	}
	return fmt.Sprintf("%s is between %s and %s", now, low, target)
}
