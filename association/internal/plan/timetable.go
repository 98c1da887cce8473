package plan

import (
	"time"

	"github.com/fleetkit/fleetkit/internal/schedule"
	"github.com/fleetkit/fleetkit/internal/times"
)

// Timetable is a spec's schedule with its offset and bounds applied. The zero
// value never fires.
type Timetable struct {
	matches *schedule.Schedule
	offset  int
	created time.Time
	end     time.Time
}

// NewTimetable parses a schedule, which may be empty. The anchor in options is
// the association's creation.
func NewTimetable(expression string, options schedule.Options, offsetDays int) (Timetable, error) {
	if expression == "" {
		return Timetable{}, nil
	}
	matches, err := schedule.Parse(expression, options)
	if err != nil {
		return Timetable{}, err
	}
	return Timetable{matches: matches, offset: offsetDays, created: options.Anchor, end: options.End}, nil
}

// Is reports whether there is a schedule of the given kind.
func (t Timetable) Is(kind schedule.Kind) bool { return t.matches != nil && t.matches.Kind() == kind }

// shift moves a time by whole days of the schedule's wall clock. A time that
// daylight saving skips becomes the end of the gap.
func (t Timetable) shift(at time.Time, days int) time.Time {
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
func (t Timetable) slack() time.Duration {
	if t.offset == 0 {
		return 0
	}
	return 2 * time.Hour
}

// Next returns the first scheduled time after the given one, or zero.
func (t Timetable) Next(after time.Time) time.Time {
	if t.matches == nil {
		return time.Time{}
	}
	from := times.Latest(t.shift(after, -t.offset).Add(-t.slack()), t.created)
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
func (t Timetable) latest(now time.Time) time.Time {
	if t.matches == nil {
		return time.Time{}
	}
	now = times.Earliest(now, t.end)
	from := t.shift(now, -t.offset).Add(t.slack())
	for match, ok := t.matches.Latest(from); ok; match, ok = t.matches.Latest(match.Add(-time.Nanosecond)) {
		if !match.After(t.created) && !t.Is(schedule.At) {
			break
		}
		if run := t.shift(match, t.offset); !run.After(now) {
			return run
		}
	}
	return time.Time{}
}
