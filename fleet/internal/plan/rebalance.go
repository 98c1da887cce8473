package plan

import (
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// move retires idle members whose replacements would land in a market or zone
// that is short of its share.
func (s *Step) move() {
	if s.shortfall() > 0 {
		s.drainWithoutRoom()
		return
	}
	if len(s.openCalls) == 0 && len(s.classes)+len(s.Head.Drains)+len(s.busyZonesToLeave()) > 0 {
		l := s.layout()
		for _, why := range moveReasons {
			for s.moveOne(l, why) {
			}
		}
		s.drainBusy(l)
	}
	// This outlasts a member that goes before its replacement is launched.
	if moving := s.first(retiringIdle, string(forZone)) != nil; moving != s.Head.Moving {
		s.editHead(func(h *Head) { h.Moving = moving })
	}
}

func (s *Step) moveOne(l *layout, why Reason) bool {
	candidates := s.classes.candidates(func(c class) bool {
		// What fits in the excess is for scale-in, unless that would leave it in a dropped zone.
		surplus := c.weight <= s.Excess() && (s.usesZone(c.Zone) || s.dispensable(c))
		return !c.arriving && !c.pinned && !surplus && s.misplaced(l, c, why)
	})
	slices.SortFunc(candidates, s.victimOrder(l))
	for _, m := range slices.Compact(candidates) {
		if !s.mayRetire(m, why) {
			return false
		}
		from := Offering{m.Zone, m.Market, m.Type}
		l.add(from, -m.Weight)
		to, better := s.betterPlace(l, m, why)
		// A move that must terminate first is not tried where launches have
		// lately failed, where each attempt would cost an instance.
		launchesFirst := s.bounds(why, m.Weight).floor >= s.Head.Desired && s.capRoom() > 0
		if better && (launchesFirst || !s.recentlyFailed(to)) && !s.partlyReturns(l, m, why) {
			l.add(to, m.Weight)
			s.retire(m, why)
			return true
		}
		l.add(from, m.Weight)
	}
	return false
}

// misplaced is a quick test of whether a move could help a class.
func (s *Step) misplaced(l *layout, c class, why Reason) bool {
	if why == forMarket {
		return l.markets[c.Market]-c.weight >= s.marketShare(c.Market) ||
			c.Market == backend.Spot && l.markets[backend.OnDemand] < s.Rules.base(s.Head.Desired)
	}
	crowding := s.crowding(l, c.Zone)
	return slices.ContainsFunc(s.zones(), func(z Zone) bool { return crowding-l.zones[z.Name] > c.weight })
}

// betterPlace returns where the replacement of m would go, in a layout without
// m, and whether that is an improvement.
func (s *Step) betterPlace(l *layout, m *Member, why Reason) (Offering, bool) {
	to, ok := s.place(l, trusted)
	if !ok || !s.available(to) {
		return to, false
	}
	if why == forMarket {
		return to, to.Market != m.Market
	}
	// Mixed weights can overshoot, which must not tip the balance the other way.
	least, most := s.recipe().weights()
	fellBack := m.Market == backend.Spot && to.Market != backend.Spot &&
		l.markets[to.Market] >= s.marketShare(to.Market)
	return to, l.zones[to.Zone]+most-least < s.crowding(l, m.Zone) && !fellBack
}

// partlyReturns reports whether, in a layout without m, any of the lighter
// instances that may replace it would land where it is now. That one could be as
// heavy as m, which would undo the move. The on-demand base is worth the risk.
func (s *Step) partlyReturns(l *layout, m *Member, why Reason) bool {
	least, _ := s.recipe().weights()
	if m.Weight <= least || why == forMarket && l.markets[backend.OnDemand] < s.Rules.base(s.Head.Desired) {
		return false
	}
	places, _ := s.apportion(m.Weight-max(s.Excess(), 0), least, l.clone())
	return slices.ContainsFunc(places, func(to Offering) bool {
		return why == forMarket && to.Market == m.Market || why == forZone && to.Zone == m.Zone
	})
}

// abandonMoves keeps the members whose replacements can no longer do better.
func (s *Step) abandonMoves() {
	for _, why := range moveReasons {
		for {
			m := s.first(retiringIdle, string(why))
			if m == nil || s.shortfall() <= 0 || s.drained(m.Zone) && s.heldBack() {
				break
			}
			if _, better := s.betterPlace(s.layout(), m, why); (better || s.partlyReplaced(m)) && s.enabled(why) {
				break
			}
			s.retire(m, "")
		}
	}
}

// partlyReplaced reports whether keeping a retiring member would make lighter
// ones surplus. Scale-in would then undo its move, only for it to begin again.
func (s *Step) partlyReplaced(m *Member) bool {
	excess := m.Weight - s.shortfall()
	return len(s.classes.candidates(func(c class) bool { return c.weight <= excess })) > 0
}
