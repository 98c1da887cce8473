package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/control"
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
type timerKind uint8

const (
	memberTimer timerKind = iota
	hookTimer
	sessionTimer
	lostTimer
	settledTimer
	callTimer
	orderTimer
	launchTimer
	wantTimer
	backoffTimer
	probeTimer
	holdTimer
)

type timerKey struct {
	kind     timerKind
	id, hook string
}

type alarm struct {
	timerKey
	timer Timer
	due   time.Time
}

func earliest(a, b alarm) int {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.kind, b.kind), cmp.Compare(a.id, b.id), cmp.Compare(a.hook, b.hook))
}

// due returns when a timer first seen at the given time should fire.
func (k timerKind) due(t Timer, seen time.Time) time.Time {
	switch k {
	case memberTimer, hookTimer, sessionTimer, wantTimer:
		// These end something, or a place in line, so they get a whole period by our own clock.
		return seen.Add(t.Period)
	case lostTimer, settledTimer, callTimer:
		// These drop a record, which restarts must not put off for ever.
		return slices.MaxFunc([]time.Time{t.At, seen.Add(time.Hour)}, time.Time.Compare)
	default:
		// These end a pause, which no clock may stretch.
		return minTime(t.At, seen.Add(t.Period))
	}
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
		switch a.kind {
		case memberTimer:
			s.edit(a.id, func(m *Member) {
				if m.Timer, m.Overdue = (Timer{}), m.State != InService; m.Overdue && !m.Leaving() {
					m.Acted = s.Now // Only a look-up from after the deadline shows that it was missed.
				}
			})
		case hookTimer:
			s.hookTimedOut(a.id, a.hook)
		case sessionTimer:
			s.expireSession(a.id)
		case lostTimer:
			s.Members.Delete(a.id)
		case settledTimer:
			s.Launches.Delete(a.id)
		case callTimer:
			s.Calls.Delete(a.id)
		case orderTimer:
			s.edit(a.id, func(m *Member) { m.Order.Retry = Timer{} })
		case launchTimer:
			l, _ := s.Launches.Get(a.id)
			l.Timer, l.Sender = Timer{}, Sender{}
			s.Launches.Put(a.id, l)
		case wantTimer:
			s.Wants.Delete(a.id)
		case backoffTimer:
			s.endBackoff(a.id)
		case holdTimer:
			s.editHead(func(h *Head) { h.Hold = Hold{} })
		case probeTimer:
			s.editHead(func(h *Head) { h.NextProbe = Timer{} })
		}
	}
}
