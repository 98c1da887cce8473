package fleet

import (
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// LaunchStatus is the part of a [Status] that says what keeps a group from
// launching.
type LaunchStatus struct {
	// Problems lists the work that keeps failing, such as a call to the provider.
	Problems []fleetkit.Problem
	// Backoffs says what launches are avoiding, and why.
	Backoffs []Backoff
	// Probing reports that instances keep failing wherever the group can launch,
	// so that it launches only trials until one succeeds.
	Probing bool
}

// Backoff is a pause in launching one type in one zone and market.
type Backoff struct {
	Zone   string
	Market backend.Market
	Type   string
	Until  time.Time
	Reason string
}

// launchStatus fills the fields of a status that are about launching.
func (g *model) launchStatus(status *Status) {
	x := g.index
	status.Probing = x.Head.Probing()
	for _, b := range x.Avoided() {
		status.Backoffs = append(status.Backoffs, Backoff{b.Zone, b.Market, b.Type, b.Timer.At, b.Reason})
	}
}

// obstacle says why the group may not be growing, or is empty.
func (g *model) obstacle() string {
	if reason := g.index.Obstacle(); reason != "" {
		return "launches are failing: " + reason
	}
	return ""
}
