package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/control"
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
	order int
	// due returns when a timer first seen at the given time should fire.
	due func(t Timer, seen time.Time) time.Time
	// fire acts on a timer that is due, and must clear or move it.
	fire func(s *Step, key timerKey)
}

var (
	memberTimer = &timerKind{0, dueAfterWholePeriod, func(s *Step, k timerKey) {
		s.edit(k.id, func(m *Member) {
			m.Timer, m.Overdue = Timer{}, m.State != InService
			if m.Overdue && !m.Leaving() {
				m.Acted = s.Now // Only a look-up from after the deadline shows that it was missed.
			}
		})
	}}
	hookTimer = &timerKind{1, dueAfterWholePeriod, func(s *Step, k timerKey) { s.hookTimedOut(k.id, k.hook) }}
	lostTimer = &timerKind{3, dueToForget, func(s *Step, k timerKey) {
		s.loseSessions(s.members[k.id], "")
		s.Members.Delete(k.id)
	}}
	orderTimer = &timerKind{6, dueAfterPause, func(s *Step, k timerKey) {
		s.edit(k.id, func(m *Member) { m.Order.Retry = Timer{} })
	}}
)

type timerKey struct {
	kind     *timerKind
	id, hook string
}

type alarm struct {
	timerKey
	timer Timer
	due   time.Time
}

func earliest(a, b alarm) int {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.kind.order, b.kind.order), cmp.Compare(a.id, b.id), cmp.Compare(a.hook, b.hook))
}

// dueAfterWholePeriod is for a timer that ends something, or a place in line. It
// gets a whole period by our own clock.
func dueAfterWholePeriod(t Timer, seen time.Time) time.Time { return seen.Add(t.Period) }

// dueToForget is for a timer that drops a record, which restarts must not put
// off for ever.
func dueToForget(t Timer, seen time.Time) time.Time { return times.Latest(t.At, seen.Add(time.Hour)) }

// dueAfterPause is for a timer that ends a pause, which no clock may stretch.
func dueAfterPause(t Timer, seen time.Time) time.Time {
	return times.Earliest(t.At, seen.Add(t.Period))
}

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
		a = alarm{key, t, key.kind.due(t, x.now())}
	}
	x.alarms.set(key, a)
}

// StepEnded forgets the timers that a step fired. Until then, one whose firing
// is undone so that the step can be rerun is still due.
func (x *Index) StepEnded() { clear(x.fired) }

// Rearm treats every timer as if it had just been seen, after a time in which
// nobody could have renewed it.
func (x *Index) Rearm() {
	now := x.now()
	x.rearmed = now
	for _, a := range slices.Collect(x.alarms.all()) {
		a.due = a.kind.due(a.timer, now)
		x.alarms.set(a.timerKey, a)
	}
}

// after returns a timer that is due in d.
func (s *Step) after(d time.Duration) Timer { return Timer{At: s.Now.Add(d), Period: d} }

// pause returns a timer for the wait before a further attempt: first, doubled
// for each earlier failure up to limit, with jitter that stays within the two.
func (s *Step) pause(first, limit time.Duration, failures int) Timer {
	return s.after(control.Backoff{Min: first, Max: limit}.Delay(failures, s.Random))
}

// fireTimers acts on every timer that is due. Each action clears or moves it.
func (s *Step) fireTimers() {
	for {
		a, ok := s.alarms.first()
		if !ok || a.due.After(s.Now) {
			return
		}
		s.fired[a.timerKey] = a
		a.kind.fire(s, a.timerKey)
	}
}
