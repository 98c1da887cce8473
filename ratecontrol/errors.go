package ratecontrol

import (
	"errors"
	"fmt"
)

var (
	// ErrBudgetExceeded means that more tasks failed than
	// [Limits.MaxErrors] allows.
	ErrBudgetExceeded = errors.New("error budget exceeded")
	// ErrNotStarted is the [Result.Err] of a task that never ran, because the
	// run stopped first.
	ErrNotStarted = errors.New("task not started")
)

// Error reports a [Run] in which some task did not succeed.
type Error struct {
	// Succeeded, Failed and NotStarted add up to the number of tasks.
	Succeeded, Failed, NotStarted int
	// First is the error of the first task to fail, or nil if none did.
	First error
	// Stopped is [ErrBudgetExceeded], or the context's error if the context
	// ended first. It is nil if neither happened: every task ran, and the
	// failures were within the budget.
	Stopped error
}

// Error summarises the run in one line.
func (e *Error) Error() string {
	s := fmt.Sprintf("%d of %d tasks failed", e.Failed, e.Succeeded+e.Failed+e.NotStarted)
	if e.Stopped != nil {
		s += fmt.Sprintf(", %d not started (%v)", e.NotStarted, e.Stopped)
	}
	if e.First != nil {
		s += ": " + e.First.Error()
	}
	return s
}

// Unwrap returns Stopped and First, where they are set.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, err := range []error{e.Stopped, e.First} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// PanicError is the [Result.Err] of a task that panicked or called
// [runtime.Goexit].
type PanicError struct {
	// Value is what was passed to panic, and nil after Goexit.
	Value any
	// Stack is the task's stack trace at that moment.
	Stack []byte
}

// Error returns the panic's value, without the stack.
func (e *PanicError) Error() string {
	if e.Value == nil {
		return "task exited its goroutine"
	}
	return fmt.Sprintf("task panicked: %v", e.Value)
}
