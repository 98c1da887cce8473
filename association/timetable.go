package association

import (
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/schedule"
)

// NextRuns returns the first n scheduled times after from, for an association
// created at from. It returns fewer if the schedule ends, and none if there is
// no schedule. The run at creation is not among them.
func (s Spec) NextRuns(from time.Time, n int) ([]time.Time, error) {
	if err := s.validateTiming(); err != nil {
		return nil, err
	}
	t, err := newTimetable(s, from)
	if err != nil {
		return nil, err
	}
	var runs []time.Time
	for at := t.next(from); !at.IsZero() && len(runs) < n; at = t.next(at) {
		runs = append(runs, at)
	}
	return runs, nil
}

// timetable is a spec's schedule with its offset and bounds applied. The zero
// value never fires.
type timetable struct {
	matches *schedule.Schedule
	offset  int
	created time.Time
	end     time.Time
}

func newTimetable(s Spec, created time.Time) (timetable, error) {
	if s.Schedule == "" {
		return timetable{}, nil
	}
	options := schedule.Options{Zone: s.TimeZone, Anchor: created, Start: s.StartTime, End: s.EndTime}
	matches, err := schedule.Parse(s.Schedule, options)
	if err != nil {
		return timetable{}, err
	}
	return timetable{matches: matches, offset: s.OffsetDays, created: created, end: s.EndTime}, nil
}

func (t timetable) is(kind schedule.Kind) bool { return t.matches != nil && t.matches.Kind() == kind }

// shift moves a time by whole days of the schedule's wall clock. A time that
// daylight saving skips becomes the end of the gap.
func (t timetable) shift(at time.Time, days int) time.Time {
	if days == 0 {
		return at
	}
	at = at.In(t.matches.Location())
	moved := at.AddDate(0, 0, days)
	if moved.Hour() == at.Hour() && moved.Minute() == at.Minute() {
		return moved
	}
	from, to := moved.ZoneBounds()
	if moved.Sub(from).Abs() < to.Sub(moved).Abs() {
		return from
	}
	return to
}

// slack covers any change of a zone's offset between a match and its run.
func (t timetable) slack() time.Duration {
	if t.offset == 0 {
		return 0
	}
	return 2 * time.Hour
}

// next returns the first scheduled time after the given one, or zero.
func (t timetable) next(after time.Time) time.Time {
	if t.matches == nil {
		return time.Time{}
	}
	from := later(t.shift(after, -t.offset).Add(-t.slack()), t.created)
	for match, ok := t.matches.Next(from); ok; match, ok = t.matches.Next(match) {
		run := t.shift(match, t.offset)
		if !t.end.IsZero() && run.After(t.end) {
			break
		}
		if run.After(after) {
			return run
		}
	}
	return time.Time{}
}

// latest returns the last scheduled time no later than now, or zero. Only an
// at schedule can give one from before the association's creation.
func (t timetable) latest(now time.Time) time.Time {
	if t.matches == nil {
		return time.Time{}
	}
	now = idle.Earliest(now, t.end)
	from := t.shift(now, -t.offset).Add(t.slack())
	for match, ok := t.matches.Latest(from); ok; match, ok = t.matches.Latest(match.Add(-time.Nanosecond)) {
		if !match.After(t.created) && !t.is(schedule.At) {
			break
		}
		if run := t.shift(match, t.offset); !run.After(now) {
			return run
		}
	}
	return time.Time{}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
