package plan

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
)

// Timer is a stored deadline. It may have been set by another replica's clock,
// or before an outage, so each index works out for itself when it is due.
type Timer struct {
	At     time.Time
	Period time.Duration
}

// IsZero reports whether the timer is unset.
func (t Timer) IsZero() bool { return t.At.IsZero() }

func (t Timer) equal(o Timer) bool { return t.At.Equal(o.At) && t.Period == o.Period }

// timerKind says what a timer is for.
type timerKind struct {
	// order ranks the kinds whose timers are due at the same time.
	order  int
	policy timerPolicy
	// fire acts on a timer that is due, and must clear or move it.
	fire func(s *Step, key timerKey)
}

// timerPolicy says how far a timer is trusted.
type timerPolicy uint8

const (
	// dueAfterPause ends a pause, which no clock or outage may stretch.
	dueAfterPause timerPolicy = iota
	// dueAfterWholePeriod ends something that could have been renewed or
	// answered. It gets a whole period by our own clock, and that much grace.
	dueAfterWholePeriod
	// dueToForget drops a record. It gets an hour of grace, in which to look
	// for whatever the record is kept for.
	dueToForget
)

// grace returns how long a timer lasts after it is first seen, or after a
// disturbance.
func (p timerPolicy) grace(t Timer) time.Duration {
	//exhaustive:enforce
	switch p {
	case dueAfterWholePeriod:
		return t.Period
	case dueToForget:
		return time.Hour
	case dueAfterPause:
	}
	return 0
}

// due returns when a timer that has just been set should fire.
func (p timerPolicy) due(t Timer, seen time.Time) time.Time {
	return times.Latest(times.Earliest(t.At, seen.Add(t.Period)), seen.Add(p.grace(t)))
}

type timerKey struct {
	kind     *timerKind
	id, hook string
}

// alarm is a timer with the time at which this index fires it.
type alarm struct {
	timerKey
	timer Timer
	due   time.Time
}

func earliest(a, b alarm) int {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.kind.order, b.kind.order), cmp.Compare(a.id, b.id), cmp.Compare(a.hook, b.hook))
}

// timerIndex is the part of the [Index] that follows every stored timer.
type timerIndex struct {
	alarms *queue[timerKey, alarm]
	fired  map[timerKey]alarm // by the present step, which may yet be undone
	seen   time.Time          // when the changes now being followed were seen
	graceIndex
}

// SetTime says when the changes that follow were seen.
func (x *Index) SetTime(now time.Time) { x.seen = now }

// arm follows a stored timer. One that has not changed keeps its due time.
func (x *Index) arm(key timerKey, t Timer) {
	if t.IsZero() {
		x.alarms.remove(key)
		return
	}
	if a, _ := x.alarms.get(key); a.timer.equal(t) {
		return
	}
	a := x.fired[key]
	if !a.timer.equal(t) {
		a = alarm{key, t, key.kind.policy.due(t, x.seen)}
	}
	x.alarms.set(key, a)
}

// StepEnded forgets the timers that a step fired. Until then, one whose firing
// is undone so that the step can be rerun is still due.
func (x *Index) StepEnded() { clear(x.fired) }

// HasFired reports whether the present step has fired a timer.
func (x *Index) HasFired() bool { return len(x.fired) > 0 }

// after returns a timer that is due in d.
func (s *Step) after(d time.Duration) Timer { return Timer{At: s.Now.Add(d), Period: d} }

// pause returns a timer for the wait before a further attempt: first, doubled
// for each earlier failure up to limit, with jitter that stays within the two.
func (s *Step) pause(first, limit time.Duration, failures int) Timer {
	return s.after(times.Backoff{Min: first, Max: limit}.Delay(failures, s.Random))
}

// fireTimers acts on every timer that is due. Each action clears or moves it.
func (s *Step) fireTimers() {
	s.storeDisturbance()
	for {
		a, ok := s.alarms.first()
		if !ok || a.due.After(s.Now) {
			return
		}
		s.fired[a.timerKey] = a
		a.kind.fire(s, a.timerKey)
	}
}
