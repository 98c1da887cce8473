package backend

import "context"

// Scalable is anything whose capacity a scaler can set: a group, a pool, or a
// plain count of workers.
type Scalable interface {
	// Capacity reports the present state.
	Capacity(ctx context.Context) (Capacity, error)
	// SetCapacity changes the desired capacity from one value to another, and
	// returns without waiting for the resource to follow. If the desired
	// capacity is no longer from, it changes nothing and returns an error that
	// wraps fleetkit.ErrConflict.
	SetCapacity(ctx context.Context, from, to int) error
}

// Capacity is the state of a [Scalable], in its own units: session slots for a
// pool, units of weight for a group. A plain counter fills only Desired.
type Capacity struct {
	// Desired is what the resource is converging on.
	Desired int

	// SlotsPerInstance is the size of the steps in which capacity comes. It is
	// zero for a plain counter, whose Ready is then taken to equal Desired.
	SlotsPerInstance int
	// Ready is serving or able to serve, InUse included.
	Ready int
	// Pending has been launched and is not ready yet.
	Pending int
	// Booted counts all capacity that ever became ready, which shows the boot
	// time even when as much is leaving. It is zero if it is not measured.
	Booted int64

	// Sessions says that the resource measures InUse, Demand and Refusals.
	Sessions bool
	// InUse is held by sessions.
	InUse int
	// Demand is InUse plus the distinct sessions that are waiting, or were
	// refused in the last minute.
	Demand int
	// Refusals counts every request ever refused for lack of capacity.
	Refusals int64

	// Bounded says that the resource refuses any Desired outside Min and Max.
	Bounded  bool
	Min, Max int

	// PoliciesSuspended and SchedulesSuspended ask the scaler not to act on
	// its policies, or on its scheduled actions.
	PoliciesSuspended, SchedulesSuspended bool
}

// Resources finds a [Scalable] by the name that a scaling spec gives.
type Resources interface {
	// Scalable returns the named resource, or an error that wraps
	// [ErrNotFound].
	Scalable(ctx context.Context, name string) (Scalable, error)
}

// ResourcesFunc makes a function a [Resources].
type ResourcesFunc func(ctx context.Context, name string) (Scalable, error)

// Scalable calls f.
func (f ResourcesFunc) Scalable(ctx context.Context, name string) (Scalable, error) {
	return f(ctx, name)
}
