package fleet

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
)

// offersLifetime is how long prices and depths are used before asking again.
const offersLifetime = time.Minute

// pricesSource names the problem of prices that cannot be fetched. It ends once
// no group has asked for them in pricesMemory.
const (
	pricesSource = "get prices"
	pricesMemory = 10 * time.Minute
)

func (m *Manager) expirePricesProblem() {
	if asked := m.pricesAsked.Load(); asked != nil && m.runner.Now().Sub(*asked).Abs() > pricesMemory {
		m.runner.Report(pricesSource, nil, 0)
	}
}

// offers is what the provider last said of a group's types. It is not stored.
type offers struct {
	at     time.Time
	byType map[plan.Offering]backend.Offer
}

var noOffers = map[plan.Offering]backend.Offer{}

// freshOffers returns nil if the offers need fetching.
func (g *model) freshOffers(now time.Time) map[plan.Offering]backend.Offer {
	if _, ok := g.manager.config.Compute.(backend.Pricer); !ok {
		return noOffers
	}
	if now.Sub(g.offers.at).Abs() >= offersLifetime {
		return nil
	}
	return g.offers.byType
}

// fetchOffers refreshes a group's offers, if it needs any. What the provider
// cannot say is left out, so that a launch never waits on prices twice.
func (m *Manager) fetchOffers(ctx context.Context, name string) error {
	var rules *plan.Rules
	if err := m.runner.Peek(ctx, name, func(g *model) error {
		if g.index.Rules != nil && g.index.Rules.NeedsOffers() && g.freshOffers(m.runner.Now()) == nil {
			rules = g.index.Rules
		}
		return nil
	}); err != nil || rules == nil {
		return err
	}
	var types []string
	for _, c := range rules.Recipe {
		types = append(types, c.Type)
	}
	byType := map[plan.Offering]backend.Offer{}
	for _, market := range []backend.Market{backend.OnDemand, backend.Spot} {
		for _, zone := range rules.Zones {
			if !rules.Ranks(market) {
				break
			}
			found, err := ask(ctx, m.provider, reading, func(ctx context.Context) ([]backend.Offer, error) {
				return m.config.Compute.(backend.Pricer).Offers(ctx, zone.Provider, market, types)
			})
			m.pricesAsked.Store(new(m.runner.Now()))
			m.report(ctx, pricesSource, err)
			if err != nil {
				break
			}
			for _, offer := range found {
				byType[plan.Offering{Zone: zone.Name, Market: market, Type: offer.Type}] = offer
			}
		}
	}
	return m.runner.Peek(ctx, name, func(g *model) error {
		if g.index.Rules == rules {
			g.offers = offers{m.runner.Now(), byType}
		}
		return nil
	})
}
