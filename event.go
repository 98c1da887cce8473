package fleetkit

import "time"

// Event tells a host that something happened. A manager reports an event only
// after storing the change, and only on the replica that made it. Events
// arrive in order, on one goroutine per manager, and are dropped if the
// callback falls far behind: history is the record.
type Event struct {
	// Time is when it happened, by the manager's clock.
	Time time.Time
	// Name is the group, association or scaled resource concerned.
	Name string
	// Message says what happened and why, in words for an operator.
	Message string
	// Detail holds the same facts for a program. Switch on its type.
	Detail Detail
}

// Detail is the typed part of an [Event]. The types in this package are its
// only implementations.
type Detail interface{ detail() }

// Stalled reports that background work on Event.Name failed, or that this
// replica cannot do it. The manager keeps trying; the event is repeated only
// when the error changes.
type Stalled struct {
	Err error
}

func (Stalled) detail() {}

// Timing measures one piece of a manager's own work, for metrics.
type Timing struct {
	// Manager is "association", "fleet" or "scaling".
	Manager string
	// Operation is "reconcile" for one background step on one group,
	// association or scaler, and "commit" for one write to the store.
	Operation string
	// Duration is the real time taken, whatever the manager's clock.
	Duration time.Duration
	// Failed reports whether it ended in an error.
	Failed bool
}
