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

// busyZonesToLeave returns the zones that are drained or have left the spec, and still
// have busy members to retire.
func (x *Index) busyZonesToLeave() (zones []string) {
	for zone := range x.busyIn {
		if !x.usesZone(zone) {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones
}

// drainBusy retires the busy members of those zones, which a steady queue would
// otherwise never leave idle for a move.
func (s *Step) drainBusy(l *layout) {
	for _, zone := range s.busyZonesToLeave() {
		for s.busyIn[zone] > 0 {
			m := s.oldestBusyIn(zone)
			to, ok := s.place(l, trusted)
			if m == nil || !ok || !s.available(to) || !s.mayRetire(m, forZone) {
				break
			}
			s.retire(m, forZone)
		}
	}
}

// drainsBusy reports whether a drain must retire the member while it is busy. One
// that has been given its last session goes by itself.
func (m *Member) drainsBusy() bool {
	return m.kept() && m.busy() && !m.Protected && !m.Pinned && !m.spent()
}

// heldBack reports whether a budget, a quota or its limit on instances is what keeps
// the group short, so that only its own terminations make room.
func (s *Step) heldBack() bool {
	return (s.account().Limited || s.atQuota() || s.FullWithCordoned() && len(s.open) == 0) && !s.Probing()
}

// drainWithoutRoom empties drained zones one instance at a time, terminating
// first, in a group that is held back.
func (s *Step) drainWithoutRoom() {
	if len(s.Head.Drains) == 0 || !s.heldBack() || !s.enabled(forZone) || s.AllDrained() {
		return
	}
	for _, m := range s.sorted(set{retiringIdle, string(forZone)}) {
		if s.drained(m.Zone) {
			s.removeByChoice(m, forZone, drainedCause)
		}
	}
	if s.Unproven+s.Departing > 0 || s.first(retiringBusy, string(forZone)) != nil {
		return
	}
	if idle := s.classes.candidates(func(c class) bool { return s.drained(c.Zone) && !c.pinned }); len(idle) > 0 {
		s.removeByChoice(slices.MinFunc(idle, oldest), forZone, drainedCause)
		return
	}
	for _, zone := range s.busyZonesToLeave() {
		if m := s.oldestBusyIn(zone); m != nil && s.drained(zone) {
			s.edit(m.ID, func(m *Member) { m.Retiring, m.StillServing = forZone, false })
			return
		}
	}
}

const drainedCause = "its zone is drained"

func (x *Index) oldestBusyIn(zone string) (first *Member) {
	for m := range x.all(set{kind: drainable}) {
		if m.Zone == zone && m.drainsBusy() && (first == nil || oldest(m, first) < 0) {
			first = m
		}
	}
	return first
}

// rezone follows a changed spec. If that has gained its first zones or lost its
// last, no instance is replaced for being where it may stay.
func (s *Step) rezone(was *Rules) {
	s.keepFormerCosts(was)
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
