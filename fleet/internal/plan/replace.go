package plan

import (
	"math"
	"slices"
)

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

// shielded reports whether protection keeps a member from going for a reason.
func (x *Index) shielded(protected bool, why Reason) bool {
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
	return !x.shielded(c.protected, why) && (why != forRefresh || x.outdated(c))
}

// firstDue returns the first member of a set that may go for a reason, or nil.
func (x *Index) firstDue(kind setKind, why Reason) *Member {
	return x.firstAmong(set{kind, string(why)}, func(c cohort) bool { return x.replaceable(c, why) })
}

// bounds limit the replacements for one reason, in units of weight.
type bounds struct {
	floor   int // must stay in service
	ceiling int // may exist, not counting busy members that are draining
	batch   int // may be in the course of replacement
}

// healthyBounds applies a range of percentages to a size. One is the weight of
// an instance.
func healthyBounds(r Range, size, one int) bounds {
	b := bounds{floor: size - percentOf(size, 100-r.Min), ceiling: percentOf(size, max(r.Max, 100))}
	if b.ceiling-b.floor < one {
		if r.Max == 0 {
			b.floor = b.ceiling - one
		} else {
			b.ceiling = b.floor + one
		}
	}
	b.batch = b.ceiling - b.floor
	return b
}

// bounds returns a reason's limits, which always leave room to replace a member
// whose weight is one.
func (s *Step) bounds(why Reason, one int) bounds {
	r, desired := s.Rules, s.Head.Desired
	overshoot := max(tenth(desired), one)
	var b bounds
	switch {
	case why == forNotice:
		return bounds{floor: desired, ceiling: r.Max + overshoot, batch: math.MaxInt32}
	case why == forRefresh:
		b = healthyBounds(s.Head.Refresh.Range, desired, one)
	case why == forHealth && (r.Maintenance == nil || !s.Head.Allows(ProcessLaunch)):
		return bounds{ceiling: desired, batch: tenth(desired)}
	case r.Maintenance != nil:
		b = healthyBounds(*r.Maintenance, desired, one)
	case why == forLifetime:
		return bounds{ceiling: desired, batch: s.lifetimeBatch()}
	default:
		b = bounds{floor: desired, ceiling: desired + overshoot, batch: tenth(desired)}
	}
	if limit, capped := r.instanceCap(); capped {
		b.batch = min(b.batch, limit*r.Slots-b.floor)
	}
	return b
}

// enabled reports whether new replacements may begin for a reason.
func (s *Step) enabled(why Reason) bool {
	switch why {
	case forHealth:
		return s.Head.Allows(ProcessTerminate, ProcessReplaceUnhealthy)
	case forNotice:
		return s.Rules.ReplaceOnNotice && s.Head.Allows(ProcessLaunch)
	case forRefresh:
		return s.Head.Allows(ProcessLaunch, ProcessTerminate, ProcessRefresh)
	case forZone:
		return s.Head.Allows(ProcessLaunch, ProcessRebalance)
	default:
		return s.Head.Allows(ProcessLaunch, ProcessTerminate)
	}
}

// replace removes the retiring members that can be spared, and retires more.
func (s *Step) replace() {
	s.removeRetiring()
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

func (s *Step) retire(m *Member, why Reason) {
	s.edit(m.ID, func(m *Member) { m.Retiring = why })
}

// mayRetire reports whether a member fits in its reason's batch.
func (s *Step) mayRetire(m *Member, why Reason) bool {
	if !s.enabled(why) {
		return false
	}
	short := s.Head.Desired - s.ready()
	if why == forHealth {
		// Capacity that nobody is supplying must not keep sick members for ever.
		short = min(short, s.Arriving+s.Warming+s.inFlight().service+s.RetiringIdle+s.RetiringBusy)
	}
	if !m.busy() {
		// A member that is draining still serves, and must not hold up idle ones.
		short -= s.RetiringBusy
	}
	used := max(short, s.RetiringIdle)
	return used <= 0 || used+m.Weight <= s.bounds(why, m.Weight).batch
}

func (s *Step) removeRetiring() {
	for _, why := range allReasons {
		for {
			m := s.first(retiringIdle, string(why))
			if m == nil || !s.canSpare(m) || !s.reclaim(m, why, string(why)) {
				break
			}
		}
	}
}

// canSpare reports whether a retiring member may go now.
func (s *Step) canSpare(m *Member) bool {
	if m.Retiring == forHealth && !s.Head.Allows(ProcessReplaceUnhealthy) {
		return false
	}
	floor, serving := s.bounds(m.Retiring, m.Weight).floor, s.Serving-s.Warming
	if floor <= 0 || serving-m.Weight >= floor || s.ready() >= s.Head.Desired {
		return true
	}
	// If there is no room to launch first, and nothing under way will make
	// any, one member has to go first.
	return s.shortfall() > 0 && s.launchRoom() <= 0 && s.Head.Allows(ProcessLaunch) &&
		s.Unproven+s.Warming+s.Departing+len(s.open) == 0
}

// launchRoom returns how much may be launched for service without passing the
// ceiling of the replacements under way, or a pool's limit on instances.
func (s *Step) launchRoom() int {
	return min(s.ceilingRoom(), s.capRoom()+s.WarmReady)
}

func (s *Step) ceilingRoom() int {
	if s.RetiringIdle == 0 {
		return maxLaunch
	}
	ceiling := 0
	for _, why := range allReasons {
		if m := s.first(retiringIdle, string(why)); m != nil {
			ceiling = max(ceiling, s.bounds(why, m.Weight).ceiling)
		}
	}
	return ceiling - s.Kept - s.RetiringIdle - s.inFlight().service
}

// capRoom returns how much may be launched within the limit on instances and the budget.
func (x *Index) capRoom() int { return min(x.instanceRoom(), x.budgetRoom()) }

// instanceRoom returns how much a pool may launch before it has too many instances.
func (x *Index) instanceRoom() int {
	limit, capped := x.Rules.instanceCap()
	if !capped {
		return maxLaunch
	}
	return (limit - x.Instances - x.inFlight().instances) * x.Rules.Slots
}
