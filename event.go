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

// Stalled reports that background work on Event.Name keeps failing, or that
// this replica cannot do it. Event.Name is empty if the whole manager is
// affected. The manager keeps trying. The event is repeated only when the error
// changes, and then at most once a minute.
type Stalled struct {
	// Source is that of the [Problem].
	Source string
	Err    error
}

// Recovered reports that this replica no longer has a problem that it reported
// as [Stalled]: the work succeeded, is no longer needed, or has another owner.
type Recovered struct {
	Source string
}

func (Stalled) detail()   {}
func (Recovered) detail() {}

// Problem is a reason for which work is [Stalled] at present.
type Problem struct {
	// Source says what fails, such as "store", "reconcile" or "terminate".
	Source string
	// Message is the first line of the error.
	Message string
	// Since is the time of the first failure.
	Since time.Time
}

// Timing measures one piece of a manager's own work, for metrics.
type Timing struct {
	// Manager is "association", "fleet" or "scaling".
	Manager string
	// Name is the group, association or scaled resource.
	Name string
	// Operation is "reconcile" for one background step on it, and "commit" for
	// one write to the store. It is "forget", with no duration, when a replica
	// finds that it has been deleted, so that its metrics can be dropped.
	Operation string
	// Duration is the real time taken, whatever the manager's clock.
	Duration time.Duration
	// Failed reports whether it ended in an error.
	Failed bool
}
