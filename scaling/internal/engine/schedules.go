package engine

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

// Fired is what came of a scheduled action's latest firing.
type Fired struct {
	Action string
	// Min and Max are the bounds that it set or tried to set.
	Min, Max int
	// Desired is the capacity that it set, or timetable.Unchanged.
	Desired int
	Skipped bool
	// Firings counts this one and those that were missed before it.
	Firings int
}

// runActions folds the scheduled actions that are due into the bounds.
func (e *Engine) runActions(now time.Time, suspended bool) {
	due, changed := e.timetable.TakeDue(now)
	e.changed = e.changed || changed
	_, e.nextAction = e.timetable.Next()

	var latest []Fired
	for _, firing := range due {
		fired := e.fire(firing.Action, suspended)
		if i := slices.IndexFunc(latest, func(f Fired) bool { return f.Action == fired.Action }); i >= 0 {
			fired.Firings += latest[i].Firings
			latest = slices.Delete(latest, i, i+1)
		}
		latest = append(latest, fired)
	}
	if e.Journal != nil {
		for _, fired := range latest {
			e.Journal.ActionFired(fired)
		}
	}
}

func (e *Engine) fire(a *timetable.Action, suspended bool) Fired {
	p := &e.progress
	fired := Fired{Action: a.Name, Min: p.Min, Max: p.Max, Desired: a.Desired, Skipped: suspended, Firings: 1}
	if a.Min != timetable.Unchanged {
		fired.Min = a.Min
	}
	if a.Max != timetable.Unchanged {
		fired.Max = a.Max
	}
	if suspended || fired.Min > fired.Max {
		return fired
	}
	p.Min, p.Max, p.Enforce, p.EnforceFor = fired.Min, fired.Max, true, a.Name
	if a.Desired != timetable.Unchanged {
		p.Desired = new(a.Desired)
	}
	e.ruleOutdated = p.Following
	return fired
}
