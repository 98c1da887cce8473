package plan

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Failure is why part of a launch did not happen, in a form that can be stored.
type Failure struct {
	Offering
	Subnet string `json:",omitzero"`
	Code   string `json:",omitzero"`
	Kind   string `json:",omitzero"`
	// Quota means that the lack of capacity is the account's own limit.
	Quota   bool `json:",omitzero"`
	Message string
}

// The kinds of failure.
const (
	noCapacity  = "no-capacity"
	throttled   = "throttled"
	unreachable = "unreachable"
	permanent   = "permanent"
	notFound    = "not-found"
	overLimit   = "limit"
)

var sentinels = map[string]error{
	noCapacity:  backend.ErrNoCapacity,
	throttled:   backend.ErrThrottled,
	unreachable: backend.ErrUnreachable,
	permanent:   backend.ErrPermanent,
	notFound:    backend.ErrNotFound,
	overLimit:   fleetkit.ErrLimit,
}

// kindOf returns the kind of an error that promises that a call had no effect,
// and the empty string for any other.
func kindOf(err error) string {
	for _, kind := range []string{throttled, unreachable, noCapacity, permanent, notFound} {
		if errors.Is(err, sentinels[kind]) {
			return kind
		}
	}
	return ""
}

// UnlessRefusal returns a launch's error unless it becomes a [Backoff], which
// leaves throttling and unknown outcomes.
func UnlessRefusal(err error) error {
	if kind := kindOf(err); kind != "" && kind != throttled {
		return nil
	}
	return err
}

// Err returns an error with the failure's message that wraps its sentinel.
func (f Failure) Err() error {
	if f.Quota {
		return plainError{f.Message, backend.ErrQuota}
	}
	return plainError{f.Message, sentinels[f.Kind]}
}

func (f Failure) transient() bool { return f.Kind == throttled || f.Kind == unreachable }

// plainError wraps a sentinel without repeating its text.
type plainError struct {
	message string
	kind    error
}

func (e plainError) Error() string { return e.message }
func (e plainError) Unwrap() error { return e.kind }

// failuresOf converts what a provider reported. A shortfall always has one.
func failuresOf(l *Launch, reported []backend.LaunchFailure) []Failure {
	if len(reported) == 0 && l.outstanding() > 0 {
		reported = []backend.LaunchFailure{{Err: fmt.Errorf("%w: the provider gave no reason", backend.ErrNoCapacity)}}
	}
	var failures []Failure
	for _, r := range reported {
		f := Failure{
			Offering: Offering{l.Zone, l.Request.Market, r.Type},
			Subnet:   l.Request.Subnet, Code: r.Code, Kind: kindOf(r.Err), Quota: errors.Is(r.Err, backend.ErrQuota), Message: r.Code,
		}
		if r.Err != nil {
			f.Message = clip(r.Err.Error())
		}
		failures = append(failures, f)
	}
	return failures
}

// clip shortens text from outside before it is stored.
func clip(text string) string {
	const limit = 1000
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
