// Package timetable says which scheduled actions are due, and whether a time is
// within recurring hours.
package timetable

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/schedule"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

const (
	// maxMissed bounds the firings of one action that are returned after downtime.
	maxMissed = 1000
	// clockSlack is how far a clock may go back before actions start again from
	// the new time. It covers replicas whose clocks differ.
	clockSlack = 10 * time.Minute
)

// Unchanged stands for a value that an [Action] leaves as it is.
const Unchanged = -1

// Action is a scaling.ScheduledAction.
type Action struct {
	Name               string
	Schedule, TimeZone string
	StartTime, EndTime time.Time
	Min, Max, Desired  int
}

// Parse returns the times of an action that was created at the given time.
func (a Action) Parse(created time.Time) (*schedule.Schedule, error) {
	return schedule.Parse(a.Schedule, schedule.Options{
		Zone: a.TimeZone, Anchor: created, Start: a.StartTime, End: a.EndTime, FireAtStart: !a.StartTime.IsZero(),
	})
}

func (a Action) sameTimes(b Action) bool {
	return a.Schedule == b.Schedule && a.TimeZone == b.TimeZone && a.StartTime.Equal(b.StartTime) && a.EndTime.Equal(b.EndTime)
}

func find(actions []Action, name string) (Action, bool) {
	if i := slices.IndexFunc(actions, func(a Action) bool { return a.Name == name }); i >= 0 {
		return actions[i], true
	}
	return Action{}, false
}

// Mark is the stored progress of one action.
type Mark struct {
	Name    string
	Created time.Time
	// Through is the time up to which its firings have been dealt with.
	Through time.Time
}

// Adopt returns the marks for new actions: those that remain keep their order,
// and the others follow. An action whose times changed starts again from now.
// If the old actions were suspended, their firings up to now are skipped.
func Adopt(marks []Mark, old, actions []Action, suspended bool, now time.Time) []Mark {
	justBefore := now.Add(-time.Nanosecond)
	var kept []Mark
	for _, mark := range marks {
		action, ok := find(actions, mark.Name)
		if !ok {
			continue
		}
		if before, _ := find(old, mark.Name); !action.sameTimes(before) {
			mark = Mark{Name: mark.Name, Created: now, Through: justBefore}
		} else if suspended && mark.Through.Before(now) {
			mark.Through = justBefore
		}
		kept = append(kept, mark)
	}
	for _, action := range actions {
		if !slices.ContainsFunc(kept, func(m Mark) bool { return m.Name == action.Name }) {
			kept = append(kept, Mark{Name: action.Name, Created: now, Through: justBefore})
		}
	}
	return kept
}

// Timetable is a set of actions, in order of creation.
type Timetable []entry

type entry struct {
	Action
	times *schedule.Schedule
	mark  *Mark
}

// Firing is one due time of an action.
type Firing struct {
	*Action
	At time.Time
}

// New returns the timetable of the marked actions. It updates marks in place.
func New(actions []Action, marks []Mark) (Timetable, error) {
	var t Timetable
	for i, mark := range marks {
		action, _ := find(actions, mark.Name)
		times, err := action.Parse(mark.Created)
		if err != nil {
			return nil, fmt.Errorf("scheduled action %q: %w", mark.Name, err)
		}
		t = append(t, entry{action, times, &marks[i]})
	}
	return t, nil
}

// TakeDue returns the firings up to now, in order, and marks them as dealt with.
// It reports whether any mark changed.
func (t Timetable) TakeDue(now time.Time) (due []Firing, changed bool) {
	for i := range t {
		e := &t[i]
		if e.mark.Through.Sub(now) > clockSlack {
			e.mark.Through, changed = now.UTC(), true
		}
		due = append(due, e.takeDue(now)...)
	}
	slices.SortStableFunc(due, func(a, b Firing) int { return a.At.Compare(b.At) })
	return due, changed || len(due) > 0
}

// takeDue skips firings in the middle if there are very many, as later ones
// overwrite them.
func (e *entry) takeDue(now time.Time) []Firing {
	var due []Firing
	for after := e.mark.Through; ; {
		at, ok := e.times.Next(after)
		if !ok || at.After(now) {
			return due
		}
		due, after, e.mark.Through = append(due, Firing{&e.Action, at}), at, at.UTC()
		if len(due) >= maxMissed {
			if last, ok := e.times.Latest(now); ok {
				after = at.Add(last.Sub(at) / 2)
			}
		}
	}
}

// Next returns the first firing that has not been dealt with, or units.Never.
func (t Timetable) Next() (name string, at units.Instant) {
	at = units.Never
	for _, e := range t {
		if next, ok := e.times.Next(e.mark.Through); ok && next.Before(at.Time()) {
			name, at = e.Name, units.At(next)
		}
	}
	return name, at
}
