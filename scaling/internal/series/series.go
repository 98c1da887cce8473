// Package series keeps the recent samples of a metric, reduces them to
// datapoints, and works out the metrics that come from a resource itself.
package series

import (
	"math"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// freshFor is how long the newest sample stands for the present.
const freshFor = 2 * units.Period

// Sample is one measurement.
type Sample struct {
	At    units.Instant
	Value float64
}

// Series holds the recent samples of one metric, oldest first. It is never
// stored: a new engine has to see a full window before it scales in.
type Series struct {
	Metric backend.Metric
	Own    Own

	// keep is how far back its readers look.
	keep    time.Duration
	samples []Sample
	// added counts every sample ever added, and addedByTick those up to the last tick.
	added, addedByTick int
	// first is the time of the earliest sample since the series was last empty.
	first units.Instant
	// newest is the time of the last sample, as its source gave it.
	newest units.Instant

	// lastArrival is the last tick with a new sample, or else the first tick.
	lastArrival units.Instant
	// arrivedLate says that the newest sample was already stale at that tick.
	arrivedLate bool
	delay       time.Duration
}

// New returns an empty series.
func New(metric backend.Metric) *Series { return &Series{Metric: metric, Own: OwnOf(metric)} }

// Keep makes the series hold at least the given span, before its delay.
func (s *Series) Keep(span time.Duration) {
	if s.Own == External {
		span += units.MaxDelay
	}
	s.keep = max(s.keep, span)
}

// Reuse prepares the series for new readers, which call Keep. A window that is
// longer than the samples at hand has yet to fill.
func (s *Series) Reuse() {
	s.keep = 0
	if len(s.samples) > 0 {
		s.first = s.samples[0].At
	}
}

// Add appends a sample unless it is not finite, or older than the last.
func (s *Series) Add(at units.Instant, value float64) {
	n := len(s.samples)
	if !units.Finite(value) || n > 0 && at < s.newest {
		return
	}
	if n == 0 {
		s.first = at
	} else if n == cap(s.samples) {
		s.dropBefore(s.samples[n-1].At.Add(-s.keep))
	}
	s.samples = append(s.samples, Sample{at, value})
	s.newest = at
	s.added++
}

// dropBefore makes room, if half of the samples are too old to be read. That
// keeps the cost of copying constant per sample.
func (s *Series) dropBefore(cutoff units.Instant) {
	if half := len(s.samples) / 2; half >= 8 && s.samples[half].At < cutoff {
		s.samples = s.samples[:copy(s.samples, s.samples[half:])]
	}
}

// Tick ends the samples of one tick, which was due at tick and came at now.
// Samples from between the two are dated at the tick, so that a caller who runs
// a little late does not see them a tick later.
func (s *Series) Tick(tick, now units.Instant) {
	if s.added == s.addedByTick {
		if s.lastArrival == 0 || s.lastArrival > tick {
			s.lastArrival = tick
		}
		return
	}
	for i := len(s.samples) - 1; i >= 0 && s.samples[i].At > tick; i-- {
		s.samples[i].At = tick
	}
	s.first, s.newest = min(s.first, tick), min(s.newest, now)
	s.addedByTick, s.lastArrival = s.added, tick

	// One stale arrival may be the last sample of a source that has stopped. Two
	// in a row show a source that works, with a delay.
	age := tick.Sub(s.newest)
	late := age >= freshFor && age <= units.MaxDelay
	s.delay = 0
	if late && s.arrivedLate {
		s.delay = age.Truncate(units.Period)
	}
	s.arrivedLate = late
}

// Restart drops the samples from before a break in observations. Those added
// since the last tick are kept, unless the clock went back.
func (s *Series) Restart(clockWentBack bool) {
	if clockWentBack {
		s.addedByTick = s.added
	}
	s.samples = s.samples[:copy(s.samples, s.Since(s.addedByTick))]
	s.lastArrival, s.arrivedLate, s.delay = 0, false, 0
	if len(s.samples) > 0 {
		s.first = s.samples[0].At
	}
}

// Samples returns the samples at hand, which must not be modified.
func (s *Series) Samples() []Sample { return s.samples }

// Added counts every sample ever added.
func (s *Series) Added() int { return s.added }

// Since returns the samples that came after Added was seen.
func (s *Series) Since(seen int) []Sample {
	return s.samples[max(len(s.samples)-(s.added-seen), 0):]
}

// First returns the time from which the series has no break.
func (s *Series) First() units.Instant { return s.first }

// Delay returns how late the source's samples arrive, in whole periods, or zero
// if they are recent. Readers end their windows that long before the present.
func (s *Series) Delay() time.Duration { return s.delay }

// Silence returns how long ago a sample last arrived.
func (s *Series) Silence(now units.Instant) time.Duration {
	if s.lastArrival == 0 {
		return 0
	}
	return now.Sub(s.lastArrival)
}

// NeededAfter returns the time after which the series lacks samples.
func (s *Series) NeededAfter(now units.Instant) units.Instant {
	oldest := now.Add(-s.keep)
	if len(s.samples) > 0 && s.newest > oldest && s.newest < now {
		return s.newest
	}
	return oldest
}

// Present returns the newest value if it is fresh, or NaN.
func (s *Series) Present(now units.Instant) float64 {
	if n := len(s.samples); n > 0 && now.Sub(s.samples[n-1].At) < freshFor+s.delay {
		return s.samples[n-1].Value
	}
	return math.NaN()
}
