package fleetkit

import (
	"errors"
	"fmt"
)

// The errors that every package shares. Test for them with [errors.Is].
var (
	// ErrNotFound means that the named thing does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists means that the name is taken.
	ErrExists = errors.New("already exists")
	// ErrConflict means that the thing changed since the caller read it.
	// Read it again before retrying.
	ErrConflict = errors.New("conflict")
	// ErrLimit means that the request passes a stated limit.
	ErrLimit = errors.New("limit exceeded")
	// ErrInvalid matches every [FieldError].
	ErrInvalid = errors.New("invalid input")
	// ErrInvalidTarget is the cause of a [FieldError] about a selector or a
	// resource group.
	ErrInvalidTarget = errors.New("invalid target")
	// ErrInvalidSchedule is the cause of a [FieldError] about a schedule.
	ErrInvalidSchedule = errors.New("invalid schedule")
	// ErrUnreadable means that stored state is damaged, or was written by a
	// newer release. It concerns one group, association or scaler; the others
	// carry on.
	ErrUnreadable = errors.New("stored state is unreadable")
	// ErrUnconfirmed means that the store is a copy or was restored, so it may
	// not know what the machines are doing. Nothing is launched, removed or run
	// until the host calls the store's Confirm.
	ErrUnconfirmed = errors.New("the store is a copy or was restored, and has not been confirmed")
	// ErrPruned means that the history asked for is past its retention.
	ErrPruned = errors.New("history was pruned")
)

// FieldError reports bad input. Nothing was changed.
type FieldError struct {
	// Field is the path to the offending field, such as "Hooks[1].Timeout".
	Field string
	// Err says what is wrong with it.
	Err error
}

// Invalid returns a [FieldError] whose cause is formatted by [fmt.Errorf].
func Invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Err: fmt.Errorf(format, args...)}
}

// Error returns the field followed by what is wrong with it.
func (e *FieldError) Error() string { return e.Field + ": " + e.Err.Error() }

// Unwrap returns [ErrInvalid] and the cause.
func (e *FieldError) Unwrap() []error { return []error{ErrInvalid, e.Err} }
