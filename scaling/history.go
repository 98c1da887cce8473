package scaling

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

// openActivities holds the entries that may still change, and so are not in the
// history log yet. A zero entry is none.
type openActivities struct {
	// Request and Flight go with the progress's Intent and Flight.
	Request Activity `json:",omitzero"`
	Flight  Activity `json:",omitzero"`
	// Hold is the last decision not to act, into which its repeats are merged.
	Hold Activity `json:",omitzero"`
}

// list returns the entries, newest first.
func (o openActivities) list() []Activity {
	return slices.DeleteFunc([]Activity{o.Request, o.Hold, o.Flight}, func(a Activity) bool { return a.State == "" })
}

// history is the engine.Journal of a worker. It gathers the entries and events
// that go into the next commit.
type history struct {
	now    time.Time
	open   openActivities
	closed []Activity
	events []fleetkit.Event
	// following says that the resource has a rule.
	following bool
	// dirty says that there is something to commit.
	dirty bool
}

// reopen starts again from the stored entries. It keeps the repeats of a hold
// that were counted since it was stored.
func (h *history) reopen(stored openActivities) {
	if held := h.open.Hold; held.Started.Equal(stored.Hold.Started) && h.repeats(held, stored.Hold) {
		stored.Hold = held
	}
	*h = history{open: stored}
}

// decided records a decision, unless no policy asked for a change.
func (h *history) decided(a Activity, dryRun bool) {
	switch {
	case a.Hold == HoldSteady || a.Hold == HoldFollowing:
	case a.Hold != "":
		h.hold(a, NotScaled)
	case dryRun:
		h.hold(a, Simulated)
	default:
		h.closeHold()
		a.State = Requested
		h.open.Request, h.dirty = a, true
	}
}

// holdLapse is the pause after which the same hold gets a new entry.
const holdLapse = time.Hour

// repeats reports whether a is the same decision as last. The capacity of a
// resource that follows demand changes with each session, and does not count.
func (h *history) repeats(a, last Activity) bool {
	if h.following {
		a.From, a.To = last.From, last.To
	}
	return a.State == last.State && a.Decision == last.Decision
}

// hold records a decision that changes nothing. A repeat is only counted, in
// memory, until something else is committed.
func (h *history) hold(a Activity, outcome ActivityState) {
	a.State, a.Finished = outcome, h.now
	if last := &h.open.Hold; h.repeats(a, *last) && h.now.Sub(last.Finished) <= holdLapse {
		last.Finished = h.now
		last.Repeats++
		return
	}
	h.closeHold()
	h.open.Hold = a
	h.announce(a)
}

func (h *history) closeHold() {
	if h.open.Hold.State != "" {
		h.closed, h.open.Hold = append(h.closed, h.open.Hold), Activity{}
	}
}

// close gives an open entry its outcome and moves it to the log.
func (h *history) close(a *Activity, outcome ActivityState, problem string) {
	if a.State == "" {
		return
	}
	a.State, a.Problem, a.Finished = outcome, problem, h.now
	h.announce(*a)
	h.closed, *a = append(h.closed, *a), Activity{}
}

func (h *history) ChangeApplied(err error) {
	request := &h.open.Request
	if err != nil {
		h.close(request, Failed, cmp.Or(request.Problem, err.Error()))
		return
	}
	request.State, request.Problem = InProgress, ""
	h.announce(*request)
	h.open.Flight, *request = *request, Activity{}
}

func (h *history) ChangeFinished(result engine.Result, why string) {
	h.close(&h.open.Flight, ActivityState(result), why)
}

func (h *history) ActionFired(f engine.Fired) {
	a := Activity{
		Started: h.now, State: BoundsSet, Schedule: f.Action, Min: f.Min, Max: f.Max, Repeats: f.Firings - 1,
		Reason: fmt.Sprintf("schedule %q sets the bounds to %d..%d", f.Action, f.Min, f.Max),
	}
	if f.Desired != timetable.Unchanged {
		a.Reason += fmt.Sprintf(" and the capacity to %d", f.Desired)
	}
	switch {
	case f.Skipped:
		a.State, a.Hold, a.Problem = NotScaled, HoldSuspended, "scheduled actions are suspended"
	case f.Min > f.Max:
		a.State, a.Problem = Failed, "the minimum would be above the maximum"
	}
	h.add(a)
}

func (h *history) AlarmChanged(a *alarm.Alarm, from alarm.State) {
	h.events = append(h.events, fleetkit.Event{
		Message: fmt.Sprintf("alarm %q went from %s to %s: %s", a.Name, from, a.State(), a.Explain()),
		Detail:  fleetkit.AlarmChanged{Alarm: a.Name, From: string(from), To: string(a.State())},
	})
}

// ruleSet records that the resource was given a rule, or the zero rule.
func (h *history) ruleSet(rule backend.DemandRule) {
	reason := "the resource no longer follows its demand"
	if rule != (backend.DemandRule{}) {
		reason = fmt.Sprintf("the resource follows its demand plus %s spare, within %d..%d", spareText(rule), rule.Min, rule.Max)
	}
	h.add(Activity{Started: h.now, State: RuleSet, Min: rule.Min, Max: rule.Max, Reason: reason})
}

func spareText(rule backend.DemandRule) string {
	if rule.Percent > 0 {
		return fmt.Sprintf("%g%% or at least %d", rule.Percent, rule.Spare)
	}
	return strconv.Itoa(rule.Spare)
}

// add records an entry that is complete.
func (h *history) add(a Activity) {
	h.closeHold()
	h.close(&a, a.State, a.Problem)
}

func (h *history) announce(a Activity) {
	message := fmt.Sprintf("%s: %s", a.State, a.Reason)
	if a.Problem != "" {
		message += "; " + a.Problem
	}
	h.events, h.dirty = append(h.events, fleetkit.Event{Message: message, Detail: fleetkit.ScalingActivity{
		State: string(a.State), From: a.From, To: a.To, Min: a.Min, Max: a.Max,
		Hold: string(a.Hold), Policy: a.Policy, Schedule: a.Schedule,
	}}), true
}
