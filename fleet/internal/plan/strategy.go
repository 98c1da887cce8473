package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// Ranks reports whether launches in a market are ordered by [Env.Offers].
func (r *Rules) Ranks(market backend.Market) bool {
	used := market == backend.OnDemand || r.SpotPercent > 0
	return used && len(r.Recipe) > 1 && r.Strategies[market] != backend.Prioritized
}

// NeedsOffers reports whether any of the group's launches are.
func (r *Rules) NeedsOffers() bool { return r.Ranks(backend.OnDemand) || r.Ranks(backend.Spot) }

// rank orders a recipe by the market's strategy. Types that the provider said
// nothing about come last, and ties keep the listed order.
func (s *Step) rank(recipe Recipe, zone string, market backend.Market) Recipe {
	strategy := s.Rules.Strategies[market]
	if strategy == backend.Prioritized || len(s.Offers) == 0 {
		return recipe
	}
	offer := func(c Choice) backend.Offer {
		if o, ok := s.Offers[Offering{zone, market, c.Type}]; ok {
			return o
		}
		return backend.Offer{Price: math.Inf(1), Depth: math.Inf(-1)}
	}
	deepest := math.Inf(-1)
	for _, c := range recipe {
		deepest = max(deepest, offer(c).Depth)
	}
	shallow := func(c Choice) bool { return offer(c).Depth < deepest/2 }
	unitPrice := func(c Choice) float64 { return offer(c).Price / float64(c.Weight) }
	return slices.SortedStableFunc(slices.Values(recipe), func(a, b Choice) int {
		switch strategy {
		case backend.CapacityOptimized:
			return cmp.Compare(offer(b).Depth, offer(a).Depth)
		case backend.CapacityOptimizedPrioritized:
			return falseFirst(shallow(a), shallow(b))
		case backend.PriceCapacityOptimized:
			return cmp.Or(falseFirst(shallow(a), shallow(b)), cmp.Compare(unitPrice(a), unitPrice(b)))
		default:
			return cmp.Compare(unitPrice(a), unitPrice(b))
		}
	})
}

// spread narrows a placement to the least used of the zone's cheapest spot
// types, if that is the strategy and prices are known.
func (s *Step) spread(l *layout, o Offering) Offering {
	r := s.Rules
	if o.Market != backend.Spot || r.Strategies[o.Market] != backend.LowestPrice || r.SpotPools < 2 || len(s.Offers) == 0 {
		return o
	}
	cheapest := s.usable(o)
	if len(cheapest) > 0 {
		o.Type = slices.MinFunc(cheapest[:min(r.SpotPools, len(cheapest))], func(a, b Choice) int {
			return cmp.Compare(l.offerings[Offering{o.Zone, o.Market, a.Type}], l.offerings[Offering{o.Zone, o.Market, b.Type}])
		}).Type
	}
	return o
}
