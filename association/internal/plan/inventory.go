package plan

import (
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// Inventory is one association's view of the nodes. It does not change during a
// decision.
type Inventory interface {
	// LookUp says whether a node can run anything: it is Ready, Absent or Offline.
	LookUp(id string) (target.Node, Availability)
	// Check says whether a node can run this association.
	Check(id string) (target.Node, Availability)
	// Termination returns the confirmation that a node has ended, if there is one.
	Termination(id string) (backend.Termination, bool)
	// Credible reports whether a node's absence means anything.
	Credible() bool
	Select(s target.Selector) (target.Selection, error)
	// Count returns the number of targets. A missing group has none.
	Count(s target.Selector) int
}

// Availability says whether a node can run now.
type Availability int

// The availabilities.
const (
	Ready Availability = iota
	Absent
	Offline
	Untargeted
	OverLimit
)

// String gives the availability as a reason.
func (a Availability) String() string {
	return [...]string{
		Ready:      "it is ready",
		Absent:     "it is not in the inventory",
		Offline:    "it is offline",
		Untargeted: "it is no longer targeted",
		OverLimit:  "it has as many older associations as a node may have",
	}[a]
}
