package plan

import (
	"math"
	"time"
)

// Pace is the part of the [Head] that tells apart the reasons for which ready
// capacity is missing.
type Pace struct {
	// Turnover is missing because members served their last session. That is
	// how such a pool works, so it holds up no replacement.
	Turnover int `json:",omitzero"`
	// LastLoss is when a member of such a pool last left in any other way.
	LastLoss time.Time `json:",omitzero"`
	// ReadyBefore is the ready capacity from before retiring members were
	// removed, until it is reached again.
	ReadyBefore int `json:",omitzero"`
}

// noteReady takes in that a member has lasted its warm-up.
func (s *Step) noteReady(m *Member) {
	s.noteServed(m)
	if s.Head.Turnover > 0 && !s.makesUpForLoss(m) {
		s.editHead(func(h *Head) { h.Turnover = max(h.Turnover-m.Weight, 0) })
	}
}

// makesUpForLoss reports whether a member counts first towards what is missing for
// other reasons than turnover, which in a busy pool never ends. It must have been
// launched since, and have overtaken no other launch, which could be the replacement.
func (s *Step) makesUpForLoss(m *Member) bool {
	first := s.first(turningOver, "")
	return first != nil && !first.Launched.Before(m.Launched) && !m.Launched.Before(s.Head.LastLoss)
}

// noteTurnover takes in that a member is leaving. The end of an outdated or
// discarded one shows nothing about its replacement, and so does not count.
func (s *Step) noteTurnover(m *Member) {
	if m.State == InService && m.kept() && m.spent() && !m.Discarded && !s.outdated(m.cohort()) {
		s.noteServed(m)
		s.editHead(func(h *Head) { h.Turnover += m.Weight })
	} else if m.Quota > 0 && !m.Warm {
		s.editHead(func(h *Head) { h.LastLoss = s.Now })
	}
}

// updatePace forgets the capacity that is no longer missing.
func (s *Step) updatePace() {
	pace := s.Head.Pace
	pace.Turnover = min(pace.Turnover, max(s.Head.Desired-s.ready(), 0))
	if s.ready()+s.turnover() >= min(pace.ReadyBefore, s.Head.Desired) {
		pace.ReadyBefore = 0
	}
	if pace != s.Head.Pace {
		s.editHead(func(h *Head) { h.Pace = pace })
	}
}

// unready returns the capacity that is on its way to being ready.
func (s *Step) unready() int { return s.Launching() + s.Arriving + s.Warming }

// turnover returns the part of that which only takes the place of spent members.
func (s *Step) turnover() int {
	if s.Head.Turnover == 0 {
		return 0
	}
	return min(s.Head.Turnover, s.unready())
}

// attainable returns the size that replacements are paced against: the desired
// capacity, less what a budget or the provider's quota is keeping from the group.
func (s *Step) attainable() int {
	size, one := s.Head.Desired, max(s.Rules.Slots, 1)
	held := s.Kept + s.RetiringIdle + s.RetiringBusy
	if _, limited := s.BudgetLimit(); limited {
		size = min(size, held+s.Launching()+s.Departing*one+s.budgetRoom())
	}
	if s.atQuota() {
		size = min(size, max(held, s.Head.ReadyBefore))
	}
	return max(size, min(s.Head.Desired, one))
}

// awaited returns the capacity that replacements have to wait for.
func (s *Step) awaited() int { return s.attainable() - s.ready() - s.turnover() }

// mayRetire reports whether a member fits in its reason's batch.
func (s *Step) mayRetire(m *Member, why Reason) bool {
	if !s.enabled(why) || m.busy() && !s.worthDraining(m, why) {
		return false
	}
	short := s.awaited()
	if why == forHealth {
		// Capacity that nobody is supplying must not keep unhealthy members for
		// ever, unless it is their own replacements that are missing.
		replacing := max(s.unready()+s.RetiringIdle+s.RetiringBusy, s.Head.ReadyBefore-s.ready())
		short = min(short, replacing-s.turnover())
	}
	if !m.busy() {
		// A member that is draining still serves, and must not hold up idle ones.
		short -= s.RetiringBusy
	}
	used := max(short, s.RetiringIdle)
	// Batches that overlap would never leave a refresh the moment that it is waiting for.
	mayOverlap := why.urgent() || !s.refreshIsDue()
	return used <= 0 || mayOverlap && used+m.Weight <= s.bounds(why, m.Weight).batch
}

// worthDraining reports whether a busy member should be replaced before it falls
// idle. Its replacement stands unused for as long as its sessions last.
func (s *Step) worthDraining(m *Member, why Reason) bool {
	switch {
	case why.urgent():
		return true
	case m.spent():
		return false
	case s.following() && !s.Wanted():
		return s.RetiringBusy == 0 || s.RetiringBusy+m.Weight <= s.bounds(why, m.Weight).batch
	}
	return true
}

// canSpare reports whether a retiring member may go now.
func (s *Step) canSpare(m *Member) bool {
	if m.Retiring == forHealth && !s.Head.Allows(ProcessReplaceUnhealthy) {
		return false
	}
	floor, serving := s.bounds(m.Retiring, m.Weight).floor, s.Serving-s.Warming+s.turnover()
	if floor <= 0 || serving-m.Weight >= floor || s.awaited() <= 0 {
		return true
	}
	// If there is no room to launch first, and nothing under way will make
	// any, one member has to go first.
	return s.shortfall() > 0 && s.launchRoom() <= 0 && s.Head.Allows(ProcessLaunch) &&
		s.Unproven+s.Warming+s.Departing+len(s.open) == 0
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
	size := s.attainable()
	b := s.boundsAt(size, why, one)
	if size != s.Head.Desired { // The group must go on asking for the rest.
		b.ceiling = s.boundsAt(s.Head.Desired, why, one).ceiling
	}
	return b
}

func (s *Step) boundsAt(desired int, why Reason, one int) bounds {
	r := s.Rules
	overshoot := max(tenth(desired), one)
	var (
		b      bounds
		stated Range
	)
	switch {
	case why == forNotice:
		return bounds{floor: desired, ceiling: r.Max + overshoot, batch: math.MaxInt32}
	case why == forRefresh:
		stated = s.Head.Refresh.Range
		b = healthyBounds(stated, desired, one)
	case why == forHealth && (r.Maintenance == nil || !s.Head.Allows(ProcessLaunch)):
		return bounds{ceiling: desired, batch: tenth(desired)}
	case r.Maintenance != nil:
		stated = *r.Maintenance
		b = healthyBounds(stated, desired, one)
	case why == forLifetime:
		b = bounds{ceiling: desired, batch: s.lifetimeBatch()}
	default:
		b = bounds{floor: desired, ceiling: desired + overshoot, batch: tenth(desired)}
	}
	if r.Slots > 0 && stated.Max == 0 && why != forHealth {
		// A pool launches first, so that sessions still find free slots.
		b.ceiling = max(b.ceiling, desired+max(b.batch, one))
	}
	if limit, capped := r.instanceCap(); capped {
		b.batch = min(b.batch, limit*r.Slots-b.floor)
	}
	return b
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
// Those in standby do not count.
func (x *Index) instanceRoom() int {
	limit, capped := x.Rules.instanceCap()
	if !capped {
		return maxLaunch
	}
	return (limit - (x.Instances - x.StandingBy) - x.inFlight().instances) * x.Rules.Slots
}
