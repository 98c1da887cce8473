package fleet

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// launchModel is the part of a model that is about launching.
type launchModel struct {
	offers offers
}

func (g *model) launchRecords(s *state.Schema) plan.LaunchRecords {
	return plan.LaunchRecords{
		Launches: table(g, s, "launch", g.index.OnLaunch),
		Calls:    table(g, s, "call", g.index.OnCall),
		Backoffs: table(g, s, "backoff", g.index.OnBackoff),
	}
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
