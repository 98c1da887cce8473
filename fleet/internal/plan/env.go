package plan

import (
	"math/rand/v2"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Env is what a step knows of the world outside its group.
type Env struct {
	Now    time.Time
	Random rand.Source
	backend.Traits
	// Replicas lists those that are alive, and Replica is this one. Both are
	// empty in a process that writes no heartbeat.
	Replica  string
	Replicas []string
	// Process names this run of the host. Exclusive means that no other lives.
	Process   string
	Exclusive bool
	// Store names the store, for tagging instances.
	Store string
	// Throttled and OrdersThrottled mean that the provider must not be sent
	// launches, or orders, now.
	Throttled, OrdersThrottled bool
	// QuotaLevel sums [Member.QuotaUse] over all of the manager's groups.
	QuotaLevel int
	// Offers ranks types. It is nil if they have to be fetched first.
	Offers map[Offering]backend.Offer
}

// Work is what to do once a step's changes are stored.
type Work struct {
	// Send holds launches to send, and Search those to look for by their tags.
	Send, Search []Launch
	// Orders holds the IDs to terminate, stop and start.
	Orders map[Action][]string
	// NeedOffers asks for [Env.Offers], and NeedVictims for [Step.ScaleInNamed].
	NeedOffers, NeedVictims bool
	// QuotaWait, unless zero, asks for a step once [Env.QuotaLevel] is below it.
	QuotaWait int

	// budgetWanted is the cost of what more the step would launch if it had the units.
	budgetWanted int
}

// Pending reports whether there is anything to do.
func (w Work) Pending() bool {
	return len(w.Send)+len(w.Search)+len(w.Orders) > 0 || w.NeedOffers || w.NeedVictims
}
