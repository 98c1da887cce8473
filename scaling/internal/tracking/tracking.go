// Package tracking is the arithmetic of target tracking: it keeps a window of
// datapoints, and works out the capacity that would hold them at a target.
package tracking

import (
	"math"
	"math/bits"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Config is the settings of a scaling.Tracking, with the defaults filled in.
type Config struct {
	Metric              backend.Metric
	Total               bool
	Statistic           series.Statistic
	Target, InRatio     float64
	OutWindow, InWindow time.Duration
	DisableScaleIn      bool
}

// Window holds a datapoint for each recent period.
type Window struct {
	Config
	outPeriods, inPeriods int
	// A datapoint is high above high, and low below low.
	high, low float64

	ring []datapoint // its length is a power of two
	// present counts the periods so far, and observed those since the ring was empty.
	present, observed int
	// delay is how many periods late the metric arrives.
	delay int
}

// datapoint is one period's samples and the capacity that was serving then.
type datapoint struct {
	samples series.Summary
	ready   int
	// value is for each unit of capacity, and load for all of it.
	value, load float64
}

// Finding is what a window shows.
type Finding uint8

// The findings.
const (
	NoData Finding = iota
	// Steady means that the metric has not been high or low for long enough.
	Steady
	High
	Low
)

// NewWindow returns an empty window.
func NewWindow(c Config) *Window {
	w := &Window{
		Config:     c,
		outPeriods: int(c.OutWindow / units.Period),
		inPeriods:  int(c.InWindow / units.Period),
		high:       c.Target * (1 + units.Tolerance),
		low:        c.Target * c.InRatio * (1 - units.Tolerance),
	}
	reach := max(w.outPeriods, w.inPeriods) + units.ExtraPeriods + int(units.MaxDelay/units.Period)
	w.ring = make([]datapoint, 1<<bits.Len(uint(reach)))
	return w
}

// at returns the period of the given age, the present one being 0.
func (w *Window) at(age int) *datapoint { return &w.ring[(w.present-age)&(len(w.ring)-1)] }

// Advance begins a period in which ready capacity is serving, and in which the
// metric arrives delay late. If elapsed is zero or long, the window starts again.
func (w *Window) Advance(elapsed, delay time.Duration, ready int) {
	if elapsed == 0 || elapsed > units.MaxGap {
		clear(w.ring)
		w.observed, elapsed = 0, units.Period
	}
	for ; elapsed > 0; elapsed -= units.Period {
		w.present++
		w.observed++
		d := w.at(0)
		d.samples.Count, d.ready = 0, ready
	}
	w.delay = int(delay / units.Period)
}

// Add files a sample under the period in which it was taken, so that a late one
// is multiplied by the capacity of its own time. A sample from before the first
// period has no known capacity, and is dropped.
func (w *Window) Add(age time.Duration, value float64) {
	periods := int(age / units.Period)
	if periods >= min(w.observed, len(w.ring)) {
		return
	}
	d := w.at(periods)
	d.samples.Add(value)
	if d.samples.Count > 1 || w.Statistic == series.SampleCount {
		value = d.samples.Value(w.Statistic)
	}
	switch {
	case value <= 0:
		d.value, d.load = 0, 0
	case w.Total:
		d.value, d.load = value/float64(d.ready), value
	case d.ready == 0: // With no capacity, the metric says only that there is demand.
		d.value, d.load = math.Inf(1), w.Target
	default:
		d.value, d.load = value, value*float64(d.ready)
	}
}

// Assess returns the finding. With High it gives the capacity that the newest
// period needs, and with Low the most that any period of the window needed.
func (w *Window) Assess() (finding Finding, capacity int) {
	newest, age := w.newest()
	if newest == nil {
		return NoData, 0
	}
	if newest.value > w.high {
		if _, ok := w.allBetween(w.outPeriods, w.high, math.MaxFloat64); ok || newest.ready == 0 {
			return High, units.Ceil(newest.load / w.Target)
		}
	}
	if age >= units.ExtraPeriods {
		return NoData, 0
	}
	if newest.value < w.low && !w.DisableScaleIn {
		if peak, ok := w.allLow(); ok {
			return Low, units.Ceil(peak / w.Target)
		}
	}
	return Steady, 0
}

// Peak returns the most capacity that any period of the scale-in window needed.
func (w *Window) Peak() int {
	peak, _ := w.allBetween(w.inPeriods, -1, math.MaxFloat64)
	return units.Ceil(peak / w.Target)
}

// newest returns the newest real datapoint that is recent enough to use, or nil.
func (w *Window) newest() (d *datapoint, age int) {
	for age := range 1 + units.ExtraPeriods {
		if d := w.at(w.delay + age); d.samples.Count > 0 {
			return d, age
		}
	}
	return nil, 0
}

// allLow is allBetween for the scale-in window. Its oldest datapoint is the one
// most likely not to be low, so that is looked at first.
func (w *Window) allLow() (peak float64, ok bool) {
	if oldest := w.at(w.delay + w.inPeriods - 1); oldest.samples.Count > 0 && oldest.value >= w.low {
		return 0, false
	}
	return w.allBetween(w.inPeriods, -1, w.low)
}

// allBetween reports whether the newest n real datapoints all lie strictly
// between lo and hi, and the highest load among them.
func (w *Window) allBetween(n int, lo, hi float64) (peak float64, ok bool) {
	for age, end := w.delay, w.delay+n+units.ExtraPeriods; age < end; age++ {
		d := w.at(age)
		if d.samples.Count == 0 {
			continue
		}
		if d.value <= lo || d.value >= hi && hi < math.MaxFloat64 {
			return 0, false
		}
		if d.load > peak {
			peak = d.load
		}
		n--
		if n == 0 {
			return peak, true
		}
	}
	return peak, false
}
