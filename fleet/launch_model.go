package fleet

import (
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// launchModel is the part of a model that is about launching.
type launchModel struct {
	offers offers
	ledger ledger
}

func (g *model) launchRecords(s *state.Schema) plan.LaunchRecords {
	g.ledger = g.manager.newLedger(s)
	return plan.LaunchRecords{
		BudgetAccounts: table(g, s, "account", g.index.OnAccount),
		Launches:       table(g, s, "launch", g.index.OnLaunch),
		Calls:          table(g, s, "call", g.index.OnCall),
		Backoffs:       table(g, s, "backoff", g.index.OnBackoff),
	}
}

// followMember keeps what the manager knows of all groups' members.
func (g *model) followMember(id string, was, now *plan.Member) {
	m := g.manager
	if (was == nil) != (now == nil) {
		m.watch.follow(g.name, id, now != nil)
	}
	if change := now.QuotaUse() - was.QuotaUse(); change != 0 {
		for _, group := range m.quota.add(change) {
			m.runner.Wake(group)
		}
	}
}
