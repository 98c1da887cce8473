package scaling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

// openActivities holds the entries that may still change, and so are not in the
// history log yet. A zero entry is none.
type openActivities struct {
	// Request and Flight go with the progress's Intent and Flight.
	Request Activity `json:",omitzero"`
	Flight  Activity `json:",omitzero"`
	// Hold is the last decision not to act, which absorbs its repeats.
	Hold Activity `json:",omitzero"`
}

// list returns the entries, newest first.
func (o openActivities) list() []Activity {
	return slices.DeleteFunc([]Activity{o.Request, o.Hold, o.Flight}, func(a Activity) bool { return a.State == "" })
}

// ledger is the journal of a live engine. It gathers the history and the events
// that go into the next commit.
type ledger struct {
	now    time.Time
	open   openActivities
	closed []Activity
	events []fleetkit.Event
	// dirty says that there is something worth a commit.
	dirty bool
}

// reopen starts again from the stored entries. It keeps the repeats of a hold
// that were counted since it was stored.
func (l *ledger) reopen(stored openActivities) {
	if held := l.open.Hold; held.Started.Equal(stored.Hold.Started) && held.repeats(stored.Hold) {
		stored.Hold = held
	}
	*l = ledger{open: stored}
}

// decided records a decision, unless the policies were simply content.
func (l *ledger) decided(e *Engine, report Report) {
	a := Activity{
		Started: l.now, Decision: report.Decision, Reason: report.Reason,
		Min: e.obs.Min, Max: e.obs.Max,
	}
	if e.verdict.enforced {
		a.Schedule = e.verdict.schedule
	}
	switch {
	case a.Hold == HoldSteady:
	case a.Hold != "":
		l.hold(a, NotScaled)
	case e.spec.DryRun:
		l.hold(a, Simulated)
	default:
		l.closeHold()
		a.State = Requested
		l.open.Request, l.dirty = a, true
	}
}

// holdLapse is the pause after which the same hold is news again.
const holdLapse = time.Hour

func (a Activity) repeats(last Activity) bool {
	return a.State == last.State && a.Decision == last.Decision
}

// hold records a decision that changes nothing. A repeat is only counted, in
// memory, until something else is worth a commit.
func (l *ledger) hold(a Activity, outcome ActivityState) {
	a.State, a.Finished = outcome, l.now
	if last := &l.open.Hold; a.repeats(*last) && l.now.Sub(last.Finished) <= holdLapse {
		last.Finished = l.now
		last.Repeats++
		return
	}
	l.closeHold()
	l.open.Hold = a
	l.announce(a)
}

func (l *ledger) closeHold() {
	if l.open.Hold.State != "" {
		l.closed, l.open.Hold = append(l.closed, l.open.Hold), Activity{}
	}
}

// close gives an open entry its outcome and moves it to the log.
func (l *ledger) close(a *Activity, outcome ActivityState, problem string) {
	if a.State == "" {
		return
	}
	a.State, a.Problem, a.Finished = outcome, problem, l.now
	l.announce(*a)
	l.closed, *a = append(l.closed, *a), Activity{}
}

func (l *ledger) resolved(err error) {
	request := &l.open.Request
	if err != nil {
		l.close(request, Failed, cmp.Or(request.Problem, err.Error()))
		return
	}
	request.State, request.Problem = InProgress, ""
	l.announce(*request)
	l.open.Flight, *request = *request, Activity{}
}

func (l *ledger) landed(outcome ActivityState, why string) { l.close(&l.open.Flight, outcome, why) }

func (l *ledger) scheduled(s scheduleOutcome) {
	a := Activity{
		Started: l.now, State: BoundsSet, Schedule: s.action, Min: s.min, Max: s.max, Repeats: s.firings - 1,
		Reason: fmt.Sprintf("schedule %q sets the bounds to %d..%d", s.action, s.min, s.max),
	}
	switch {
	case s.skipped:
		a.State, a.Hold, a.Problem = NotScaled, HoldSuspended, "scheduled actions are suspended"
	case s.min > s.max:
		a.State, a.Problem = Failed, "the minimum would be above the maximum"
	}
	l.closeHold()
	l.close(&a, a.State, a.Problem)
}

func (l *ledger) alarmChanged(a *runningAlarm, from AlarmState) {
	if !a.Muted {
		l.events = append(l.events, fleetkit.Event{
			Message: fmt.Sprintf("alarm %q went from %s to %s: %s", a.Name, from, a.state, a.explain()),
			Detail:  fleetkit.AlarmChanged{Alarm: a.Name, From: string(from), To: string(a.state)},
		})
	}
}

func (l *ledger) announce(a Activity) {
	message := fmt.Sprintf("%s: %s", a.State, a.Reason)
	if a.Problem != "" {
		message += "; " + a.Problem
	}
	l.events, l.dirty = append(l.events, fleetkit.Event{Message: message, Detail: fleetkit.ScalingActivity{
		State: string(a.State), From: a.From, To: a.To, Min: a.Min, Max: a.Max,
		Hold: string(a.Hold), Policy: a.Policy, Schedule: a.Schedule,
	}}), true
}
