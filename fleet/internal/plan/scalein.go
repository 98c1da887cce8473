package plan

import (
	"cmp"
	"slices"
)

// target returns the capacity to keep: what is desired, and the slots that a
// pool is holding but cannot offer.
func (x *Index) target() int {
	stranded := x.StrandedBusy
	// A termination function can only choose from an excess, so with one an idle
	// member is made up for only while someone wants a slot.
	if !x.Rules.CustomVictims || x.Wanted() {
		stranded += x.StrandedIdle
	}
	if x.Wanted() { // Otherwise there is time to see what becomes of them.
		stranded += x.FailingSlots
	}
	if stranded == 0 {
		return x.adjustTarget(x.Head.Desired)
	}
	// A scaler counts on every slot of the last instance that it asked for.
	return x.adjustTarget(ceilDiv(x.Head.Desired, x.Rules.Slots)*x.Rules.Slots + stranded)
}

// Excess returns the kept capacity beyond the target.
func (s *Step) Excess() int { return s.Kept - s.target() }

// scaleIn removes idle members beyond the desired capacity, never going below
// it, and drains as many busy ones as are still too many.
func (s *Step) scaleIn() {
	s.removeCordoned()
	for s.Excess() > 0 && s.Head.Allows(ProcessTerminate) {
		candidates := s.removable()
		s.work.NeedVictims = s.Rules.CustomVictims && len(candidates) > 0
		if s.work.NeedVictims || s.removeBest(candidates) == nil {
			break
		}
	}
	s.drainSurplus()
}

// removeCordoned removes the idle cordoned members once the desired capacity has
// fallen. They never show as an excess, being made up for.
func (s *Step) removeCordoned() {
	for m := s.first(cordonedIdle, ""); m != nil && !s.Rules.CustomVictims; m = s.first(cordonedIdle, "") {
		if level := s.cordonLevel(m); m.CordonedAt == 0 && level > 0 { // Format 1 did not store it.
			s.edit(m.ID, func(m *Member) { m.CordonedAt = level })
			continue
		}
		if s.Head.Desired >= max(m.CordonedAt, 1) || !s.removeByChoice(m, forScaleIn, s.scaleInCause()) {
			return
		}
	}
}

// FullWithCordoned reports whether a pool has no room to make up for idle cordoned members.
func (x *Index) FullWithCordoned() bool {
	return x.first(cordonedIdle, "") != nil && x.Kept < x.target() && x.instanceRoom() <= 0
}

// cordonLevel returns CordonedAt for a member that is cordoned now. If the pool
// has a whole such member too many, the fall has come already.
func (x *Index) cordonLevel(m *Member) int {
	if usable := x.Kept - x.StrandedIdle - x.StrandedBusy; usable-m.Weight >= x.Head.Desired {
		return usable
	}
	return x.Head.Desired
}

// raiseCordonLevels follows a rise of the desired capacity, so that the next fall
// counts even if it ends where the pool began.
func (s *Step) raiseCordonLevels() {
	for _, m := range s.sorted(set{kind: cordoned}) {
		if m.CordonedAt < s.Head.Desired {
			s.edit(m.ID, func(m *Member) { m.CordonedAt = s.Head.Desired })
		}
	}
}

func (s *Step) scaleInCause() string {
	return cmp.Or(s.Head.Cause, "the group is above its desired capacity")
}

// ScaleInNamed scales in among the members that the host's function named.
func (s *Step) ScaleInNamed(ids []string) {
	named := classes{}
	for _, id := range ids {
		if m := s.Member(id); m != nil {
			named.add(m)
		}
	}
	for s.Head.Deletion == "" {
		victim := s.removeBest(named.candidates(s.dispensable))
		if victim == nil {
			break
		}
		named.remove(victim)
	}
	if len(s.removable()) > 0 { // The function wants them kept, so they go on serving.
		s.limitSurplus(0)
	}
}

// Reclaimable returns every member that scale-in could take, oldest first.
func (x *Index) Reclaimable() []*Member {
	return slices.DeleteFunc(x.everyMember(), func(m *Member) bool { return !m.reclaimable() })
}

// removeBest removes one of the candidates and returns it, or nil if it cannot.
func (s *Step) removeBest(candidates []*Member) *Member {
	if len(candidates) == 0 {
		return nil
	}
	victim := slices.MinFunc(candidates, s.victimOrder(s.layout()))
	if !s.removeByChoice(victim, forScaleIn, s.scaleInCause()) {
		return nil
	}
	return victim
}

// drainSurplus keeps new sessions off the emptiest busy members that are too
// many. The mark binds nobody: whichever member falls idle first is removed.
func (s *Step) drainSurplus() {
	excess := max(s.Excess(), 0)
	if !s.Head.Allows(ProcessTerminate) {
		excess = 0
	}
	s.limitSurplus(excess)
	if s.work.NeedVictims {
		return
	}
	for m := s.first(drainable, ""); m != nil && s.Surplus+m.Weight <= excess; m = s.first(drainable, "") {
		s.edit(m.ID, func(m *Member) { m.Surplus = true })
	}
}

// limitSurplus has the fullest draining members serve again, until they fit in an excess.
func (s *Step) limitSurplus(excess int) {
	for s.Surplus > excess {
		s.edit(s.first(surplus, "").ID, func(m *Member) { m.Surplus = false })
	}
}
