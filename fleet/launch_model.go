package fleet

import (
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

func (g *model) followMember(_ string, _, _ *plan.Member) {}
