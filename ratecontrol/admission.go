package ratecontrol

import (
	"cmp"

	"github.com/fleetkit/fleetkit"
)

// DefaultConcurrency is the number of tasks that run at once by default.
const DefaultConcurrency = 50

// Limits says how fast tasks may start, and when to stop starting them.
type Limits struct {
	// MaxConcurrency is how many tasks may run at once. It may not be 0 or 0%;
	// a percentage that rounds down to 0 allows 1. The default is
	// [DefaultConcurrency].
	MaxConcurrency Limit `json:",omitzero"`
	// MaxErrors is how many tasks may fail: one more, and no other task
	// starts. The default is 100%, which never stops.
	MaxErrors Limit `json:",omitzero"`
	// Ramp starts with one task, and allows one more at once for each that
	// succeeds. That doubles the concurrency each round, up to MaxConcurrency.
	Ramp bool `json:",omitzero"`
}

// Validate returns a [fleetkit.FieldError] if a limit is out of range.
func (l Limits) Validate() error {
	if err := l.MaxConcurrency.check(1); err != nil {
		return &fleetkit.FieldError{Field: "MaxConcurrency", Err: err}
	}
	if err := l.MaxErrors.check(0); err != nil {
		return &fleetkit.FieldError{Field: "MaxErrors", Err: err}
	}
	return nil
}

// Outcome is how an admitted task ended.
type Outcome string

const (
	// Succeeded widens the ramp.
	Succeeded Outcome = "succeeded"
	// Failed spends the error budget. It covers panics, timeouts and tasks
	// whose result is unknown.
	Failed Outcome = "failed"
	// NotRun does neither: the task turned out not to start.
	NotRun Outcome = "not-run"
)

// Unlimited is the [Admission.Budget] that no number of errors exceeds.
const Unlimited = -1

// Admission decides whether another task may start. It is a plain value with
// no clock and no lock: copy it, compare it, or store it as JSON and carry on
// after a restart. The zero value admits nothing until [Admission.Begin].
//
// Work is divided into intervals, each with an error budget and a ramp of its
// own. Exempt tasks stand outside the interval: they share its concurrency
// cap, and nothing else.
type Admission struct {
	// Cap is the most tasks that may hold a slot, exempt ones included.
	Cap int `json:",omitzero"`
	// Budget is the most errors that the interval tolerates, or [Unlimited].
	Budget int `json:",omitzero"`
	// Window is the most tasks of the interval that the ramp allows at once
	// so far. It is 0 without a ramp.
	Window int `json:",omitzero"`
	// Running counts the interval's tasks that hold a slot.
	Running int `json:",omitzero"`
	// Exempt counts the other tasks that hold a slot.
	Exempt int `json:",omitzero"`
	// Errors counts the interval's tasks that failed.
	Errors int `json:",omitzero"`
}

// Begin starts an interval of total tasks under limits, which must be valid.
// Percentages are fixed now, even if more tasks join later. Tasks that are
// still running keep their slots and become exempt: end each of them with
// [Admission.FinishExempt].
func (a *Admission) Begin(limits Limits, total int) {
	*a = Admission{
		Cap:    max(1, cmp.Or(limits.MaxConcurrency, Count(DefaultConcurrency)).Of(total)),
		Budget: limits.MaxErrors.Of(total),
		Exempt: a.Exempt + a.Running,
	}
	if limits.MaxErrors.IsZero() || limits.MaxErrors == Percent(100) {
		a.Budget = Unlimited
	}
	if limits.Ramp {
		a.Window = 1
	}
}

// Tripped reports whether the errors exceed the budget. If so, the interval
// admits nothing more.
func (a Admission) Tripped() bool { return a.Budget != Unlimited && a.Errors > a.Budget }

// Free returns how many of the interval's tasks could be admitted now.
func (a Admission) Free() int {
	switch {
	case a.Tripped():
		return 0
	case a.Window > 0:
		return min(a.FreeExempt(), max(0, a.Window-a.Running))
	default:
		return a.FreeExempt()
	}
}

// Admit takes a slot for one of the interval's tasks, and reports whether it
// could. Give the slot back with [Admission.Finish].
func (a *Admission) Admit() bool {
	if a.Free() == 0 {
		return false
	}
	a.Running++
	return true
}

// Finish records how one of the interval's tasks ended and frees its slot, in
// one step, so that a failure is counted before the slot can be refilled.
func (a *Admission) Finish(outcome Outcome) {
	a.Running = max(0, a.Running-1)
	switch {
	case outcome == Failed:
		a.Errors++
	case outcome == Succeeded && a.Window > 0:
		a.Window = min(a.Window+1, a.Cap)
	}
}

// Abandon counts one of the interval's tasks as failed although it may still
// be running. The task keeps its slot and becomes exempt.
func (a *Admission) Abandon() {
	a.Finish(Failed)
	a.Exempt++
}

// FreeExempt returns how many exempt tasks could be admitted now.
func (a Admission) FreeExempt() int { return max(0, a.Cap-a.Running-a.Exempt) }

// AdmitExempt takes a slot for an exempt task, whatever the budget and the
// ramp say, and reports whether it could. Give the slot back with
// [Admission.FinishExempt].
func (a *Admission) AdmitExempt() bool {
	if a.FreeExempt() == 0 {
		return false
	}
	a.Exempt++
	return true
}

// FinishExempt frees the slot of an exempt task, however it ended.
func (a *Admission) FinishExempt() { a.Exempt = max(0, a.Exempt-1) }
