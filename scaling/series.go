package scaling

import (
	"math"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// instant is a time in nanoseconds since 1970, which is cheaper to compare than
// a time.Time.
type instant int64

func instantOf(t time.Time) instant { return instant(t.UnixNano()) }

func (t instant) add(d time.Duration) instant { return t + instant(d) }

func (t instant) sub(u instant) time.Duration { return time.Duration(t - u) }

func (t instant) time() time.Time { return time.Unix(0, int64(t)).UTC() }

type sample struct {
	at    instant
	value float64
}

// series holds the recent samples of one metric, oldest first. It is never
// stored: a new engine has to see a full window before it scales in.
type series struct {
	metric backend.Metric
	own    ownMetric
	// keep is how far back its readers look.
	keep time.Duration

	samples []sample
	// added counts every sample ever added, so that a reader can tell which are new.
	added int
	// settled is what added was at the last tick.
	settled int
	// first is the time of the earliest sample since the series was last empty.
	first instant
	// newest is the time of the last sample, as its source gave it.
	newest instant
}

// add appends a sample unless it is not finite, or older than the last.
func (s *series) add(at instant, value float64) {
	n := len(s.samples)
	if !finite(value) || n > 0 && at < s.newest {
		return
	}
	if n == 0 {
		s.first = at
	} else if n == cap(s.samples) {
		s.dropBefore(s.samples[n-1].at.add(-s.keep))
	}
	s.samples = append(s.samples, sample{at, value})
	s.newest = at
	s.added++
}

// dropBefore makes room, if half of the samples are too old to be read. That
// keeps the cost of copying constant per sample.
func (s *series) dropBefore(cutoff instant) {
	if half := len(s.samples) / 2; half >= 8 && s.samples[half].at < cutoff {
		s.samples = s.samples[:copy(s.samples, s.samples[half:])]
	}
}

// settle dates the samples that came just after a tick at the tick, so that a
// caller who runs a little late does not see them a tick later.
func (s *series) settle(tick, now instant) {
	for i := len(s.samples) - 1; i >= 0 && s.samples[i].at > tick; i-- {
		s.samples[i].at = tick
	}
	s.first, s.newest, s.settled = min(s.first, tick), min(s.newest, now), s.added
}

// forget drops the samples from before a break in observations. Those recorded
// since the last tick are kept, unless the clock went back.
func (s *series) forget(all bool) {
	fresh := s.since(s.settled)
	if all {
		fresh = nil
	}
	s.samples = s.samples[:copy(s.samples, fresh)]
	if len(fresh) > 0 {
		s.first = s.samples[0].at
	}
}

// since returns the samples that came after the first seen ones.
func (s *series) since(seen int) []sample {
	return s.samples[max(len(s.samples)-(s.added-seen), 0):]
}

// freshFor is how long the newest sample stands for the present.
const freshFor = 2 * time.Minute

// present returns the newest value if it is fresh, or NaN.
func (s *series) present(now instant) float64 {
	if n := len(s.samples); n > 0 && now.sub(s.samples[n-1].at) < freshFor {
		return s.samples[n-1].value
	}
	return math.NaN()
}
