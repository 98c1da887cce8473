package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Drain is an operator's order to leave a zone.
type Drain struct {
	Zone          string
	Reason, Actor string `json:",omitzero"`
	Since         time.Time
}

func (x *Index) drained(zone string) bool {
	return slices.ContainsFunc(x.Head.Drains, func(d Drain) bool { return d.Zone == zone })
}

// usesZone reports whether the group wants instances in a zone.
func (x *Index) usesZone(name string) bool {
	_, listed := x.Rules.zone(name)
	return listed && !x.drained(name)
}

// zones returns those that the group launches in.
func (x *Index) zones() []Zone {
	if len(x.Head.Drains) == 0 {
		return x.Rules.Zones
	}
	return slices.DeleteFunc(slices.Clone(x.Rules.Zones), func(z Zone) bool { return x.drained(z.Name) })
}

// AllDrained reports whether a spec has left the group only zones that are drained.
func (x *Index) AllDrained() bool { return len(x.zones()) == 0 }

// DrainZone has the group leave a zone. Repeating it changes nothing.
func (s *Step) DrainZone(zone, reason string) error {
	switch {
	case s.drained(zone):
		return nil
	case !s.usesZone(zone):
		return s.Rules.foreignZone("Zone", zone)
	case len(s.zones()) == 1:
		return fmt.Errorf("%w: %q is the last zone that the group can use", fleetkit.ErrConflict, zone)
	}
	s.editHead(func(h *Head) { h.Drains = append(slices.Clone(h.Drains), Drain{zone, reason, s.Actor, s.Now}) })
	s.Note("Draining zone "+zone, reason, "")
	return nil
}

// UndrainZone lets the group use a zone again.
func (s *Step) UndrainZone(zone string) error {
	if !s.drained(zone) {
		if s.usesZone(zone) {
			return nil
		}
		return s.Rules.foreignZone("Zone", zone)
	}
	s.editHead(func(h *Head) {
		h.Drains = slices.DeleteFunc(slices.Clone(h.Drains), func(d Drain) bool { return d.Zone == zone })
	})
	for _, m := range s.sorted(set{retiringBusy, string(forZone)}) {
		if m.Zone == zone {
			s.retire(m, "")
		}
	}
	s.Note("Returning to zone "+zone, "a caller ended its drain", "")
	return nil
}

// drainBusy retires busy members of drained zones, which a steady queue would
// otherwise never leave idle for a move.
func (s *Step) drainBusy(l *layout) {
	for _, d := range s.Head.Drains {
		for s.busyIn[d.Zone] > 0 {
			m := s.oldestBusyIn(d.Zone)
			to, ok := s.place(l, trusted)
			if m == nil || !ok || !s.available(to) || !s.mayRetire(m, forZone) {
				break
			}
			s.retire(m, forZone)
		}
	}
}

func (x *Index) oldestBusyIn(zone string) (first *Member) {
	for m := range x.all(set{kind: drainable}) {
		if m.Zone == zone && !m.Pinned && (first == nil || oldest(m, first) < 0) {
			first = m
		}
	}
	return first
}

// rezone follows a spec that has gained its first zones or lost its last, so
// that no instance is replaced for being where it may stay.
func (s *Step) rezone(was *Rules) {
	if (was.Zones[0].Name == "") == (s.Rules.Zones[0].Name == "") {
		return
	}
	for _, old := range s.everyMember() {
		m := *old
		s.Rules.assignZone(&m)
		if m.Zone != old.Zone {
			s.save(m)
		}
	}
}

func (r *Rules) assignZone(m *Member) {
	if r.Zones[0].Name == "" {
		m.Zone, m.ProviderZone = "", m.Location()
	} else if _, listed := r.zone(m.ProviderZone); listed && m.Zone == "" {
		m.Zone, m.ProviderZone = m.ProviderZone, ""
	}
}
