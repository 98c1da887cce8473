package fleetkit

import "time"

// InstanceChanged reports that an instance of a group moved to another state.
type InstanceChanged struct {
	ID   string
	Zone string
	// From and To are values of fleet.State. From is empty for a new instance.
	From, To string
	// Reason says why, if the move was not a plain step forward.
	Reason string
	// Failed reports that the instance left before it ever became ready,
	// through a fault of its own.
	Failed bool
}

// LaunchFinished reports the outcome of one request to the provider.
type LaunchFinished struct {
	// Token is the caller's, for a synchronous launch, and otherwise empty.
	Token  string
	Zone   string
	Market string
	// Requested and Launched are in units of weight.
	Requested, Launched int
	// Instances counts the instances that make up Launched.
	Instances int
	// Err explains a shortfall, and is nil without one.
	Err error
}

// CapacityChanged reports a group's capacity after any part of it changed, in
// units of weight, or in session slots for a pool.
type CapacityChanged struct {
	Desired, Ready, Pending, InUse int
}

// SessionEnded reports a session that ended without being released.
type SessionEnded struct {
	ID         string
	Generation int64
	Instance   string
	// Expired reports that it was not renewed in time. Otherwise it was lost
	// with its instance.
	Expired bool
	// Spent reports that the instance was to take no more sessions, so its going
	// may have been a planned power-off after this one's work.
	Spent bool
}

// RefreshFinished reports the end of a rolling refresh.
type RefreshFinished struct {
	// State is a value of fleet.RefreshState.
	State            string
	Replaced, Errors int
}

// RefreshPaused reports that a refresh has reached one of its checkpoints.
type RefreshPaused struct {
	Percent int
	// Until is when it goes on by itself, or zero if it waits to be resumed.
	Until time.Time
}

// UnknownInstances reports instances that carry this store's tags but that no
// group has a record of, as after a restored backup. They are left alone. Each
// is reported once by a running manager.
type UnknownInstances struct {
	IDs []string
}

// GroupDeleted reports that a deleted group's last instance has gone.
type GroupDeleted struct{}

func (GroupDeleted) detail()     {}
func (InstanceChanged) detail()  {}
func (LaunchFinished) detail()   {}
func (CapacityChanged) detail()  {}
func (SessionEnded) detail()     {}
func (RefreshPaused) detail()    {}
func (RefreshFinished) detail()  {}
func (UnknownInstances) detail() {}
