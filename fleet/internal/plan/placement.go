package plan

import (
	"cmp"
	"maps"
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

func (l *layout) clone() *layout {
	return &layout{maps.Clone(l.zones), maps.Clone(l.markets), maps.Clone(l.offerings)}
}

// layout returns the kept capacity, with the background launches in flight and
// without what is on trial.
func (x *Index) layout() *layout {
	l := &layout{map[string]int{}, map[backend.Market]int{}, map[Offering]int{}}
	for o, units := range x.keptBy {
		l.add(o, units)
	}
	for _, m := range x.trials {
		if m.kept() {
			l.add(Offering{m.Zone, m.Market, m.Type}, -m.Weight)
		}
	}
	for _, open := range x.open {
		if open.Call == "" && !open.Warm && !open.Trial {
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
	if !s.usesZone(zone) {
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

// marketShare returns the capacity that belongs in a market now.
func (s *Step) marketShare(market backend.Market) int {
	return s.Rules.share(market, max(s.target()-s.uncounted(), 0))
}

func (s *Step) overShare(l *layout, market backend.Market) bool {
	return l.markets[market] > s.marketShare(market)
}

// place chooses the market and zone of the next instance: a market that is
// short of its share, on-demand first, and in it the emptiest zone. Under
// strict balance the answer may be a zone that is not available.
func (s *Step) place(l *layout, least standing) (Offering, bool) {
	r := s.Rules
	short := func(m backend.Market) bool { return l.markets[m] < s.marketShare(m) }
	if short(backend.OnDemand) || !short(backend.Spot) {
		o, ok := s.emptiestAs(l, backend.OnDemand, least)
		if ok || !short(backend.Spot) || l.markets[backend.OnDemand] < r.OnDemandBase {
			return o, ok
		}
	}
	o, ok := s.emptiestAs(l, backend.Spot, least)
	if r.SpotFallback && (!ok || !s.availableAs(o, least)) {
		return s.emptiestAs(l, backend.OnDemand, least)
	}
	return o, ok
}

// emptiest returns the emptiest zone in which a market is trusted.
func (s *Step) emptiest(l *layout, market backend.Market) (Offering, bool) {
	return s.emptiestAs(l, market, trusted)
}

func (s *Step) emptiestAs(l *layout, market backend.Market, least standing) (Offering, bool) {
	var choices []Offering
	for _, z := range s.zones() {
		if o := (Offering{Zone: z.Name, Market: market}); s.Rules.StrictZone || s.availableAs(o, least) {
			choices = append(choices, o)
		}
	}
	if len(choices) == 0 {
		return Offering{}, false
	}
	return slices.MinFunc(choices, func(a, b Offering) int {
		return cmp.Or(
			cmp.Compare(l.zones[a.Zone], l.zones[b.Zone]),
			falseFirst(!s.availableAs(a, least), !s.availableAs(b, least)),
			cmp.Compare(l.offerings[a], l.offerings[b]),
		)
	}), true
}
