package scaling

import (
	"cmp"
	"math"
	"time"

	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// ScheduledAction changes a resource's bounds at set times, and then brings
// capacity inside them, whatever the cooldowns. Nothing changes them back
// except another action, or putting the spec with different bounds. After
// downtime, missed actions are folded in order and the result is applied once.
type ScheduledAction struct {
	// Name is unique among the spec's schedules.
	Name string
	// Schedule is cron(...), a five-field crontab line, rate(...) or at(...).
	// A rate counts from StartTime, or else from when the action was put.
	Schedule string
	// TimeZone is the IANA time zone of the schedule. It defaults to UTC.
	TimeZone string `json:",omitzero"`
	// StartTime and EndTime limit the firings, inclusively, where they are not
	// zero. The action also fires at StartTime itself. Times before it was put
	// are skipped.
	StartTime time.Time `json:",omitzero"`
	EndTime   time.Time `json:",omitzero"`
	// Min and Max are the new bounds; an absent one stays as it is. If the
	// result would put Min above Max, the action fails and changes nothing.
	Min Bound `json:",omitzero"`
	Max Bound `json:",omitzero"`
	// Desired, if present, is a capacity to set once, within the bounds. Policies
	// may change it from their next decision.
	Desired Bound `json:",omitzero"`
}

func (a ScheduledAction) core() timetable.Action {
	return timetable.Action{
		Name: a.Name, Schedule: a.Schedule, TimeZone: a.TimeZone, StartTime: a.StartTime, EndTime: a.EndTime,
		Min: int(a.Min.or(timetable.Unchanged)), Max: int(a.Max.or(timetable.Unchanged)), Desired: int(a.Desired.or(timetable.Unchanged)),
	}
}

func (a ScheduledAction) validate() (name string, err error) {
	capacity := func(field string, b Bound) error {
		whole := b.value >= 0 && b.value <= units.Max && b.value == math.Trunc(b.value)
		return cmp.Or(
			check.That(whole, field, "%v is not a whole number from 0 to %d", b.value, units.Max),
			check.That(!b.set || b.value >= a.Min.value, field, "%v is below Min, %v", b.value, a.Min.value),
		)
	}
	_, parseErr := a.core().Parse(time.Unix(0, 0))
	return a.Name, cmp.Or(
		parseErr,
		check.That(a.Min.set || a.Max.set || a.Desired.set, "Min", "an action needs Min, Max or Desired"),
		capacity("Min", a.Min), capacity("Max", a.Max), capacity("Desired", a.Desired),
		check.That(a.Desired.value <= a.Max.or(units.Max), "Desired", "%v is above Max, %v", a.Desired.value, a.Max.value),
	)
}
