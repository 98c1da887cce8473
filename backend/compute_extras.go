package backend

import (
	"context"
	"time"
)

// Pricer is a [Compute] that knows prices and spare capacity, by which the
// allocation strategies rank types. Without it they keep the listed order, and
// leave the choice to Launch.
type Pricer interface {
	// Offers describes the given types, leaving out those it does not know.
	// The answer may be stale: it only orders a launch's choices.
	Offers(ctx context.Context, zone string, market Market, types []string) ([]Offer, error)
}

// Offer describes one type in one zone and market.
type Offer struct {
	Type string
	// Price is for one instance for an hour.
	Price float64
	// Depth is spare capacity, on any scale where more is better.
	Depth float64
}

// Stopper is a [Compute] whose instances can be stopped and started again,
// keeping their IDs and disks. A warm pool of stopped instances needs it.
type Stopper interface {
	// Stop begins to stop the instances. Unknown or stopped ones are no error.
	Stop(ctx context.Context, ids []string) error
	// Start begins to start the instances. Unknown or running ones are no
	// error. It may fail with [ErrNoCapacity].
	Start(ctx context.Context, ids []string) error
}

// HealthChecker is a [Compute] that can tell a running instance from a working
// one.
type HealthChecker interface {
	// Impaired returns those of the instances that are failing the provider's
	// checks. One that it has no news of is not impaired.
	Impaired(ctx context.Context, ids []string) ([]string, error)
}

// InterruptionSource is a [Compute] that warns before it takes instances back.
type InterruptionSource interface {
	// Interruptions returns every warning that still stands. It does not wait
	// for one, and may include instances that are not the caller's.
	Interruptions(ctx context.Context) ([]Interruption, error)
}

// Interruption warns that an instance is about to be lost.
type Interruption struct {
	ID string
	// At is when it will go, or zero if that is not known.
	At time.Time
}

// SubnetMapper is a [Compute] that knows which zone each subnet is in.
type SubnetMapper interface {
	// SubnetZones maps each subnet to its zone. An unknown subnet is an error
	// that wraps [ErrNotFound].
	SubnetZones(ctx context.Context, subnets []string) (map[string]string, error)
}

// Identifier is a [Compute] that can say whose machines it sees. A group stores
// the answer, and does nothing but alert while it differs, as it does with
// credentials for the wrong account.
type Identifier interface {
	// Identity names the account and region, the engine or the cluster. It is
	// never empty, and changes only if List would show other machines. It is
	// called beside most other calls, so cache it for as long as the
	// credentials stay the same.
	Identity(ctx context.Context) (string, error)
}

// LaunchChecker is a [Compute] that can refuse a spec when it is put, rather
// than at each launch.
type LaunchChecker interface {
	// CheckLaunch returns a *fleetkit.FieldError if the provider would never
	// accept the request's tags, types or templates. It calls no provider.
	CheckLaunch(req LaunchRequest) error
}

// InstanceWatcher is a [Compute] that announces changes, so that a boot or a
// death is noticed when it happens.
type InstanceWatcher interface {
	// WatchInstances calls changed with an instance's ID soon after List would
	// show it differently, until ctx ends or watching fails. It may repeat or
	// miss announcements: each only prompts a look-up. changed does not block,
	// and may be called concurrently.
	WatchInstances(ctx context.Context, changed func(id string)) error
}

// Retagger is a [Compute] that can change an instance's tags, so that one which
// is attached to a group, or detached from it, says so at the provider.
type Retagger interface {
	// Retag gives the instances the tags in set, and takes away those named in
	// remove. Unknown instances are no error, and it is safe to repeat.
	Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error
}
