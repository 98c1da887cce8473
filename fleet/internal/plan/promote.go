package plan

import (
	"cmp"

	"github.com/fleetkit/fleetkit/backend"
)

// promote starts one warm member on its way into service, and reports whether it
// found any. One that is ready goes before one that is still being prepared.
func (s *Step) promote(cause string) bool {
	if s.Warm == 0 {
		return false
	}
	l := s.layout()
	best := cmp.Or(s.nextWarm(l, warmIn), s.nextWarm(l, warmSoon))
	if best == nil {
		return false
	}
	m := *best
	if m.arriving() {
		s.finish(m.activity(launching), Cancelled, "it is needed in service")
		s.beginActivity(&m, cause)
	} else {
		m.Parked = m.Parked && !m.stopRefused()
		s.boot(&m, cause)
		m.Launched = s.Now // Its lifetime begins here.
		if m.Parked {
			m.Order.Action = Start
		}
	}
	m.Warm, m.Promoted = false, true
	s.save(m)
	return true
}

// nextWarm returns a usable member of a kind, from the emptiest zone that has one.
func (s *Step) nextWarm(l *layout, kind setKind) (best *Member) {
	for _, z := range s.Rules.Zones {
		m := s.firstAmong(set{kind, z.Name}, func(c cohort) bool { return !s.outdated(c) })
		if m != nil && s.mayPromote(m) && (best == nil || l.zones[m.Zone] < l.zones[best.Zone]) {
			best = m
		}
	}
	// A move must land in the emptiest zone, even if that takes a cold start.
	if best != nil && (s.Rules.StrictZone || s.Head.Moving) {
		if to, ok := s.emptiest(l, backend.OnDemand); ok && l.zones[to.Zone] < l.zones[best.Zone] {
			return nil
		}
	}
	return best
}

// returnToWarmPool takes back a member that could not be started. It is
// stopped again, since a request that fails may have started some of its instances.
func (s *Step) returnToWarmPool(m *Member, problem string) {
	s.finish(m.activity(launching), Failed, problem)
	s.noteRefusedStart(m, problem)
	m.Warm = true
	s.enterWarmPool(m, problem)
}
