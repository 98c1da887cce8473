package fleet

import (
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
)

// step returns a planner step at a time. One without a journal may only read.
func (g *model) step(now time.Time, j plan.Journal) *plan.Step {
	m := g.manager
	return &plan.Step{
		Env: plan.Env{
			Now: now, Random: m.runner.Env, Traits: m.provider.traits, Offers: g.freshOffers(now),
			Store: m.runner.StoreID(), Exclusive: m.config.Store.Exclusive(), QuotaLevel: int(m.quota.level.Load()),
		},
		Records: g.records, Journal: j, Index: g.index,
	}
}
