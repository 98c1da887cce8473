package fleet

import (
	"cmp"
	"regexp"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// LaunchRequest asks [Group.Launch] for capacity now.
type LaunchRequest struct {
	// Capacity is in units of weight, or sessions for a pool, and at least 1.
	// One call launches at most 100 instances, and reports the rest as failed.
	Capacity int
	// Token makes the call safe to repeat for 8 hours from its first use. It
	// is 1 to 64 of A-Z, a-z, 0-9, _, / and -. The default is a random one.
	Token string `json:",omitzero"`
	// Zone is one of the group's. It may be left out if the group has only one, or
	// if Subnet implies it. Rebalancing never moves an instance whose zone was
	// named.
	Zone string `json:",omitzero"`
	// Subnet is one of the group's, in Zone. The default is any in Zone.
	Subnet string `json:",omitzero"`
	// FallbackZones are tried in order for what Zone could not supply.
	FallbackZones []string `json:",omitempty"`
	// RetryInBackground adds the whole request to the desired capacity even if
	// the provider lacks capacity, so that the group goes on trying.
	RetryInBackground bool `json:",omitzero"`
	// AllOrNothing terminates a partial launch. It excludes RetryInBackground.
	AllOrNothing bool `json:",omitzero"`
	// Unprotected leaves the instances open to scale-in. By default they are
	// the caller's until [Group.Unprotect] or [Group.Terminate]. A pool's
	// instances are guarded by their sessions instead.
	Unprotected bool `json:",omitzero"`
}

var tokenPattern = regexp.MustCompile(`^[A-Za-z0-9_/-]{0,64}$`)

// Validate returns a [fleetkit.FieldError] for the first field that is wrong
// whatever the group.
func (r LaunchRequest) Validate() error {
	return cmp.Or(
		check.Range("Capacity", r.Capacity, 1, maxSize),
		check.That(tokenPattern.MatchString(r.Token), "Token", "must be 1 to 64 of A-Z, a-z, 0-9, _, / and -"),
		checkNames("FallbackZones", r.FallbackZones, maxPlaces),
		check.That(!r.AllOrNothing || !r.RetryInBackground, "AllOrNothing", "cannot be used with RetryInBackground"),
	)
}

// LaunchResult is what a synchronous launch achieved. Partial success is
// normal, so Instances and Failures may both have entries.
type LaunchResult struct {
	// Token names the launch. It is set even beside an error.
	Token string
	// Capacity is the total weight of Instances.
	Capacity int
	// Instances are as they were at launch: [Pending], and still able to fail.
	Instances []Instance
	// Failures explain a shortfall. They may accompany a full launch.
	Failures []LaunchFailure
}

// IDs returns the ID of each instance.
func (r LaunchResult) IDs() []string {
	ids := make([]string, len(r.Instances))
	for i, instance := range r.Instances {
		ids[i] = instance.ID
	}
	return ids
}

// LaunchFailure says why part of a launch did not happen.
type LaunchFailure struct {
	Zone   string
	Subnet string
	// Type is empty if the failure concerns every type.
	Type   string
	Market backend.Market
	// Code is the provider's own, if it gave one.
	Code string
	// Err wraps [backend.ErrNoCapacity], [backend.ErrThrottled],
	// [backend.ErrUnreachable], [backend.ErrPermanent] or [fleetkit.ErrLimit]
	// where one applies.
	Err error
}

// LaunchError is a synchronous launch that was refused, or has no result yet.
type LaunchError struct {
	Code LaunchCode
	// Token names the launch, for repeating it.
	Token string
	// Err is the cause. Each code says what it wraps.
	Err error
}

// Error returns the code followed by the cause.
func (e *LaunchError) Error() string { return string(e.Code) + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *LaunchError) Unwrap() error { return e.Err }

// LaunchCode classifies a [LaunchError]. The values are those of AWS's
// LaunchInstances where it has one, so that a host can pass them on.
type LaunchCode string

// The codes of a [LaunchError].
const (
	// CodeInvalid is a request that the group cannot take as it stands. The
	// cause is a [fleetkit.FieldError] that names a field of the request or spec,
	// [fleetkit.ErrNotFound] if the group is gone, [fleetkit.ErrUnconfirmed] or
	// [ErrWrongProvider].
	CodeInvalid LaunchCode = "ValidationError"
	// CodeUnsupported is a group with a warm pool. It wraps [errors.ErrUnsupported].
	CodeUnsupported LaunchCode = "UnsupportedOperation"
	// CodeTokenMismatch is a token that was used with other parameters. It
	// wraps [fleetkit.ErrConflict].
	CodeTokenMismatch LaunchCode = "IdempotentParameterMismatch"
	// CodeInProgress is a token whose first call is still running. Repeat the
	// request later. It wraps [fleetkit.ErrConflict].
	CodeInProgress LaunchCode = "IdempotentCallInProgress"
	// CodeContention is a provider that is throttling or unreachable, and wraps
	// the backend's error. Nothing was launched. Repeat the request later.
	CodeContention LaunchCode = "ResourceContention"
	// CodeOutcomeUnknown is a call that was cancelled, or lost touch with the
	// provider or the store. The group follows the launch up; repeat the
	// request to learn the result.
	CodeOutcomeUnknown LaunchCode = "OutcomeUnknown"
)
