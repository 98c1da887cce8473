package backend

import (
	"errors"
	"fmt"

	"github.com/fleetkit/fleetkit"
)

// Each of these errors, wrapped or bare, promises that the call had no effect;
// from Terminate, Stop or Start, that it had none on some of the instances. None
// says anything about an earlier call with the same token or key.
var (
	// ErrNoCapacity means that there is no room, or no quota, for this zone,
	// type or market now. The caller tries another, or waits.
	ErrNoCapacity = errors.New("insufficient capacity")
	// ErrQuota is an [ErrNoCapacity] that comes from the account's own limit.
	// Terminating its instances makes room, and trying another zone does not.
	ErrQuota = fmt.Errorf("%w: quota reached", ErrNoCapacity)
	// ErrThrottled means that the provider wants fewer calls. All callers back
	// off together.
	ErrThrottled = errors.New("throttled")
	// ErrNotFound means that the named thing does not exist.
	ErrNotFound = fleetkit.ErrNotFound
	// ErrUnreachable means that the request never got to the node or provider.
	// The caller tries again later.
	ErrUnreachable = errors.New("unreachable")
	// ErrPermanent means that the same request would be refused again.
	ErrPermanent = errors.New("permanent failure")
)
