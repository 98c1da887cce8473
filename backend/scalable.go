package backend

import (
	"context"
	"time"
)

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
	// Waiting is the part of Demand that is waiting in line.
	Waiting int
	// Arrivals counts every session that ever asked for a slot, once each, and
	// Late those that waited longer than [DemandRule.Within] for it.
	Arrivals, Late int64
	// SingleUse says that an instance is destroyed when its session ends.
	SingleUse bool
	// Rule is the one in force on a [DemandFollower], or the zero value.
	Rule DemandRule

	// Bounded says that the resource refuses any Desired outside Min and Max.
	Bounded  bool
	Min, Max int
	// Overridden says that an operator has set Min and Max for a while. They then
	// replace a scaler's own bounds, rather than narrowing them.
	Overridden bool

	// PoliciesSuspended and SchedulesSuspended ask the scaler not to act on
	// its policies, or on its scheduled actions.
	PoliciesSuspended, SchedulesSuspended bool
}

// DemandFollower is a [Scalable] that can size itself as sessions come and go,
// so that nobody waits for a scaler's next decision.
type DemandFollower interface {
	Scalable
	// FollowDemand stores the rule and applies it, now and at each change of
	// demand, until the next FollowDemand or SetCapacity. The zero rule stops
	// it, and leaves the desired capacity as it is. An unchanged rule does
	// nothing.
	// While [Capacity.Overridden], the override's maximum replaces the rule's.
	FollowDemand(ctx context.Context, rule DemandRule) error
}

// DemandRule sets a desired capacity of demand plus spare, within bounds.
type DemandRule struct {
	Min int `json:",omitzero"`
	Max int `json:",omitzero"`
	// The spare capacity is the larger of Spare, and Percent of demand rounded up.
	Spare   int     `json:",omitzero"`
	Percent float64 `json:",omitzero"`
	// Keep is spare capacity, ready or booting, that is not given up once it is
	// there. It never launches, and has no effect below the spare capacity.
	Keep int `json:",omitzero"`
	// IdleTime is how long capacity that is ready outlasts the demand for it.
	// It keeps instances, and never launches one.
	IdleTime time.Duration `json:",omitzero"`
	// Within is the longest wait that does not count in [Capacity.Late].
	Within time.Duration `json:",omitzero"`
}

// CapacityWatcher is a [Scalable] that announces changes, so that a policy can
// follow them closely without polling.
type CapacityWatcher interface {
	Scalable
	// WatchCapacity calls changed soon after the [Capacity] changes, until ctx
	// ends or watching fails. It may merge or repeat announcements. changed
	// must not block.
	WatchCapacity(ctx context.Context, changed func()) error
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
