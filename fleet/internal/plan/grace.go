package plan

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// maxExtensions is how often a timer is extended once its own time has passed.
	maxExtensions = 3
	// maxDisturbances is how many are stored. So many since a timer's own time
	// end its grace.
	maxDisturbances = 16
	// recoverySpan is the time within which disturbances count as one, since the
	// end of an outage is often seen more than once.
	recoverySpan = 15 * time.Second
)

// Disturbances holds the ends of the latest takeovers, store outages and clock
// jumps, oldest first. Nobody may have been able to renew a timer before each,
// so timers get grace. Storing them bounds that grace across restarts.
type Disturbances []time.Time

// extend returns when a timer ends, given its grace.
//
// A disturbance before the timer's own time gives a whole grace, so those at
// most double a period. A later one does so only if the timer ran out during it.
// Otherwise it leaves up to a minute in which to try again.
func (ds Disturbances) extend(t Timer, grace time.Duration) time.Time {
	if grace == 0 || len(ds) >= maxDisturbances && ds[0].After(t.At) {
		return t.At
	}
	var (
		end        = t.At
		extensions int
		counted    time.Time // the last disturbance that counted as one of those
	)
	for _, d := range ds {
		late, extended := d.After(t.At), d.Add(grace)
		repeat := extensions > 0 && d.Sub(counted) <= min(grace/2, recoverySpan)
		if late && d.Before(end) {
			extended = d.Add(min(grace, time.Minute))
		}
		if !extended.After(end) || extensions == maxExtensions && !repeat {
			continue
		}
		if late && !repeat {
			extensions, counted = extensions+1, d
		}
		end = extended
	}
	return end
}

// with adds a disturbance. Later ones are from a clock that has since gone back.
func (ds Disturbances) with(now time.Time) Disturbances {
	earlier := slices.DeleteFunc(slices.Clone(ds), func(d time.Time) bool { return !d.Before(now) })
	return append(earlier[max(len(earlier)+1-maxDisturbances, 0):], now)
}

// graceIndex is the part of the [Index] that follows the [Disturbances].
type graceIndex struct {
	disturbances Disturbances
	rearmed      time.Time // the last disturbance
	extended     bool      // it extended a timer, and so must be stored
}

// OnDisturbances follows the disturbances.
func (x *Index) OnDisturbances(_ string, _, now *Disturbances) { x.disturbances = orZero(now) }

// Rearm works out every timer's due time again, after a takeover, a store outage
// or a clock jump.
func (s *Step) Rearm() {
	all := s.disturbances.with(s.Now)
	s.rearmed, s.extended = s.Now, false
	for _, a := range slices.Collect(s.alarms.all()) {
		grace := a.kind.policy.grace(a.timer)
		end := all.extend(a.timer, grace)
		s.extended = s.extended || end.After(a.timer.At)
		a.due = times.Earliest(end, s.Now.Add(max(a.timer.Period, grace)))
		s.alarms.set(a.timerKey, a)
	}
}

// storeDisturbance is apart from Rearm because a step can be undone, and is then
// rerun without it.
func (s *Step) storeDisturbance() {
	if s.extended && !slices.ContainsFunc(s.disturbances, s.rearmed.Equal) {
		s.Disturbances.Put("", s.disturbances.with(s.rearmed))
	}
}
