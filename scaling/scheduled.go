package scaling

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/schedule"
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
}

func (a ScheduledAction) parse(created time.Time) (*schedule.Schedule, error) {
	return schedule.Parse(a.Schedule, schedule.Options{
		Zone: a.TimeZone, Anchor: created, Start: a.StartTime, End: a.EndTime, FireAtStart: !a.StartTime.IsZero(),
	})
}

func (a ScheduledAction) sameTimes(b ScheduledAction) bool {
	return a.Schedule == b.Schedule && a.TimeZone == b.TimeZone && a.StartTime.Equal(b.StartTime) && a.EndTime.Equal(b.EndTime)
}

func (a ScheduledAction) validate() (name string, err error) {
	whole := func(b Bound) bool { return b.value >= 0 && b.value <= maxCapacity && b.value == math.Trunc(b.value) }
	switch _, parseErr := a.parse(time.Unix(0, 0)); {
	case parseErr != nil:
		err = parseErr
	case !a.Min.set && !a.Max.set:
		err = fleetkit.Invalid("Min", "an action needs Min, Max or both")
	case !whole(a.Min):
		err = fleetkit.Invalid("Min", "%v is not a whole number from 0 to %d", a.Min.value, maxCapacity)
	case !whole(a.Max):
		err = fleetkit.Invalid("Max", "%v is not a whole number from 0 to %d", a.Max.value, maxCapacity)
	case a.Max.set && a.Max.value < a.Min.value:
		err = fleetkit.Invalid("Max", "%v is below Min, %v", a.Max.value, a.Min.value)
	}
	return a.Name, err
}

// scheduleMark is the stored progress of one scheduled action.
type scheduleMark struct {
	Name    string
	Created time.Time
	// Through is the time up to which its firings have been dealt with.
	Through time.Time
}

// runningSchedule is a scheduled action with its parsed times.
type runningSchedule struct {
	ScheduledAction
	times *schedule.Schedule
	mark  *scheduleMark
}

// firing is one due time of an action.
type firing struct {
	action *runningSchedule
	at     time.Time
}

// maxMissed bounds the firings of one action that are folded after downtime.
const maxMissed = 1000

// due returns the action's firings up to now. If there are very many, those in
// the middle are passed over, as later ones overwrite them.
func (s *runningSchedule) due(now time.Time) []firing {
	var due []firing
	for after := s.mark.Through; ; {
		at, ok := s.times.Next(after)
		if !ok || at.After(now) {
			return due
		}
		due, after = append(due, firing{s, at}), at
		if len(due) >= maxMissed {
			if last, ok := s.times.Latest(now); ok {
				after = at.Add(last.Sub(at) / 2)
			}
		}
	}
}

// never is later than any time that an engine sees.
const never instant = math.MaxInt64

// clockSlack is how far a clock may go back before schedules start again from
// the new time. It covers replicas whose clocks differ.
const clockSlack = 10 * time.Minute

// runSchedules folds the actions that are due into the bounds.
func (e *Engine) runSchedules(now time.Time, suspended bool) {
	var due []firing
	for _, s := range e.schedules {
		if s.mark.Through.Sub(now) > clockSlack {
			s.mark.Through, e.changed = now.UTC(), true
		}
		due = append(due, s.due(now)...)
	}
	// e.schedules is in order of creation, which a stable sort keeps for ties.
	slices.SortStableFunc(due, func(a, b firing) int { return a.at.Compare(b.at) })

	outcomes := map[*runningSchedule]scheduleOutcome{}
	for i, f := range due {
		f.action.mark.Through, e.changed = f.at.UTC(), true
		outcome := scheduleOutcome{action: f.action.Name, firings: outcomes[f.action].firings + 1, order: i, skipped: suspended}
		outcome.min = int(f.action.Min.or(float64(e.progress.Min)))
		outcome.max = int(f.action.Max.or(float64(e.progress.Max)))
		if !suspended && outcome.min <= outcome.max {
			e.progress.Min, e.progress.Max = outcome.min, outcome.max
			e.progress.Enforce, e.progress.EnforceFor = true, f.action.Name
		}
		outcomes[f.action] = outcome
	}
	if e.journal != nil {
		e.reportSchedules(outcomes)
	}
	e.nextFiring = e.firstFiring()
}

// scheduleOutcome is what came of an action's latest firing.
type scheduleOutcome struct {
	action         string
	min, max       int
	skipped        bool
	firings, order int
}

func (e *Engine) reportSchedules(outcomes map[*runningSchedule]scheduleOutcome) {
	ordered := slices.SortedFunc(maps.Values(outcomes), func(a, b scheduleOutcome) int { return cmp.Compare(a.order, b.order) })
	for _, outcome := range ordered {
		e.journal.scheduled(outcome)
	}
}

func (e *Engine) firstFiring() instant {
	first := never
	for _, s := range e.schedules {
		if at, ok := s.times.Next(s.mark.Through); ok && at.Before(first.time()) {
			first = instantOf(at)
		}
	}
	return first
}
