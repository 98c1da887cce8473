package plan

import "slices"

// Reason is why a member is removed by choice.
type Reason string

const (
	forHealth   Reason = "it is unhealthy"
	forNotice   Reason = "the provider is about to take it back"
	forRefresh  Reason = "a refresh is replacing it"
	forLifetime Reason = "it reached the maximum lifetime"
	forMarket   Reason = "its market is over its share"
	forZone     Reason = "its zone is over its share"
	forScaleIn  Reason = "scale-in"
	forSessions Reason = "it served its last session"
)

var (
	// markedReasons apply to members ahead of their turn, most urgent first.
	markedReasons = []Reason{forHealth, forNotice, forRefresh, forLifetime}
	moveReasons   = []Reason{forMarket, forZone}
	allReasons    = slices.Concat(markedReasons, moveReasons)
)

// urgent reports whether the reason is that the member may not last.
func (why Reason) urgent() bool { return why == forHealth || why == forNotice }

// protects reports whether protection keeps a member from going for a reason.
func (x *Index) protects(protected bool, why Reason) bool {
	return protected && why != forHealth && (why != forRefresh || !x.Head.Refresh.TakeProtected)
}

// marked reports whether the member's own record gives it a reason to be
// replaced. Refreshes and moves depend on the group, so any member qualifies.
func (m *Member) marked(why Reason) bool {
	switch why {
	case forHealth:
		return m.Unhealthy
	case forNotice:
		return m.Noticed
	case forLifetime:
		return m.Expired
	default:
		return true
	}
}

// replaceable reports whether a marked member of a cohort may go for a reason.
func (x *Index) replaceable(c cohort, why Reason) bool {
	return !x.protects(c.protected, why) && (why != forRefresh || x.outdated(c))
}

// firstDue returns the first member of a set that may go for a reason, or nil.
func (x *Index) firstDue(kind setKind, why Reason) *Member {
	return x.firstAmong(set{kind, string(why)}, func(c cohort) bool { return x.replaceable(c, why) })
}

// enabled reports whether new replacements may begin for a reason.
func (s *Step) enabled(why Reason) bool {
	switch why {
	case forHealth:
		return s.Head.Allows(ProcessTerminate, ProcessReplaceUnhealthy)
	case forNotice:
		return s.Rules.ReplaceOnNotice && s.Head.Allows(ProcessLaunch)
	case forRefresh:
		return s.Head.Allows(ProcessLaunch, ProcessTerminate, ProcessRefresh) && !s.atCheckpoint()
	case forZone:
		return s.Head.Allows(ProcessLaunch, ProcessRebalance)
	default:
		return s.Head.Allows(ProcessLaunch, ProcessTerminate)
	}
}

// replace removes the retiring members that can be spared, and retires more.
func (s *Step) replace() {
	s.updatePace()
	s.removeRetiring()
	s.advanceRefresh() // Before other replacements give it more to wait for.
	for _, why := range markedReasons {
		for _, kind := range []setKind{dueIdle, dueBusy} {
			for m := s.firstDue(kind, why); m != nil && s.mayRetire(m, why); m = s.firstDue(kind, why) {
				s.retire(m, why)
			}
		}
	}
	s.move()
	s.removeRetiring()
}

// retire gives a member its turn to be replaced or, with no reason, takes it back.
func (s *Step) retire(m *Member, why Reason) {
	s.edit(m.ID, func(m *Member) { m.Retiring, m.StillServing = why, s.Rules.Slots > 0 })
}

// removeRetiring removes the idle retiring members that can be spared.
func (s *Step) removeRetiring() {
	for _, why := range allReasons {
		for {
			m, capacity := s.first(retiringIdle, string(why)), s.ready()+s.RetiringIdle
			if m == nil || m.StillServing || !s.canSpare(m) || !s.removeByChoice(m, why, m.RetiringCause()) {
				break
			}
			if capacity > s.Head.ReadyBefore {
				s.editHead(func(h *Head) { h.ReadyBefore = capacity })
			}
		}
	}
}

// RetiringCause says why a member is being replaced, or is empty.
func (m *Member) RetiringCause() string {
	if m.Retiring == forHealth {
		return withDetail(string(forHealth), m.HealthProblem())
	}
	return string(m.Retiring)
}
