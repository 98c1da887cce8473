package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// layout is capacity by zone, market and type, for trying placements on.
type layout struct {
	zones     map[string]int
	markets   map[backend.Market]int
	offerings map[Offering]int // an empty Type sums a zone's market
}

func (l *layout) add(o Offering, units int) {
	l.zones[o.Zone] += units
	l.markets[o.Market] += units
	l.offerings[Offering{Zone: o.Zone, Market: o.Market}] += units
	if o.Type != "" {
		l.offerings[o] += units
	}
}

// layout returns the kept capacity, with the background launches in flight.
func (x *Index) layout() *layout {
	l := &layout{map[string]int{}, map[backend.Market]int{}, map[Offering]int{}}
	for o, units := range x.keptBy {
		l.add(o, units)
	}
	for _, open := range x.open {
		if open.Call == "" && !open.Warm {
			l.add(Offering{open.Zone, open.Request.Market, open.Request.Types[0].Type}, open.outstanding())
		}
	}
	return l
}

// Zones returns the kept capacity of each zone that has any.
func (x *Index) Zones() map[string]int {
	zones := map[string]int{}
	for o, units := range x.keptBy {
		zones[o.Zone] += units
	}
	return zones
}

// crowding is a zone's capacity, or more than any if the group has left it.
func (s *Step) crowding(l *layout, zone string) int {
	if _, listed := s.Rules.zone(zone); !listed {
		return math.MaxInt
	}
	return l.zones[zone]
}

// base returns how much of a desired capacity is always on-demand.
func (r *Rules) base(desired int) int { return min(r.OnDemandBase, desired) }

// share returns how much of a desired capacity belongs in a market.
func (r *Rules) share(market backend.Market, desired int) int {
	spot := percentOf(max(desired-r.OnDemandBase, 0), r.SpotPercent)
	if market == backend.Spot {
		return spot
	}
	return desired - spot
}

func (s *Step) overShare(l *layout, market backend.Market) bool {
	return l.markets[market] > s.Rules.share(market, s.target())
}

// place chooses the market and zone of the next instance: a market that is
// short of its share, on-demand first, and in it the emptiest zone. Under
// strict balance the answer may be a zone that is not available.
func (s *Step) place(l *layout) (Offering, bool) {
	r := s.Rules
	short := func(m backend.Market) bool { return l.markets[m] < r.share(m, s.target()) }
	if short(backend.OnDemand) || !short(backend.Spot) {
		o, ok := s.emptiest(l, backend.OnDemand)
		if ok || !short(backend.Spot) || l.markets[backend.OnDemand] < r.OnDemandBase {
			return o, ok
		}
	}
	o, ok := s.emptiest(l, backend.Spot)
	if r.SpotFallback && (!ok || !s.available(o)) {
		return s.emptiest(l, backend.OnDemand)
	}
	return o, ok
}

func (s *Step) emptiest(l *layout, market backend.Market) (Offering, bool) {
	var choices []Offering
	for _, z := range s.Rules.Zones {
		if o := (Offering{Zone: z.Name, Market: market}); s.Rules.StrictZone || s.available(o) {
			choices = append(choices, o)
		}
	}
	if len(choices) == 0 {
		return Offering{}, false
	}
	return slices.MinFunc(choices, func(a, b Offering) int {
		return cmp.Or(
			cmp.Compare(l.zones[a.Zone], l.zones[b.Zone]),
			falseFirst(!s.available(a), !s.available(b)),
			cmp.Compare(l.offerings[a], l.offerings[b]),
		)
	}), true
}
