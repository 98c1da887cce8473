package plan

import (
	"cmp"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

func (r *Rules) warmSize(desired int) int {
	if r.WarmPool == nil {
		return 0
	}
	return max(r.WarmPool.Min, cmp.Or(r.WarmPool.MaxPrepared, r.Max)-desired, 0)
}

// prepared reports whether the member is at rest in the warm pool.
func (m *Member) prepared() bool { return m.State == Warmed && m.Order.Action == "" }

// firstWarm returns the newest warm member that may go for a reason, or nil.
func (x *Index) firstWarm(why Reason) *Member {
	return x.firstAmong(set{kind: warm}, func(c cohort) bool { return x.replaceable(c, why) })
}

// tendWarmPool keeps the warm pool at its size.
func (s *Step) tendWarmPool() {
	size := s.Rules.warmSize(s.Head.Desired)
	// What service is short of may yet come out of the pool, so it is not surplus.
	keep := size
	if s.Rules.WarmPool != nil {
		keep += max(s.shortfall(), 0)
	}
	for m := s.firstWarm(forScaleIn); m != nil && s.Warm-m.Weight >= keep; m = s.firstWarm(forScaleIn) {
		if !s.reclaim(m, forScaleIn, "the warm pool is above its size") {
			break
		}
	}
	s.leaveOldZones()
	s.yieldToService()
	s.refreshWarmPool(size)
	want := size - s.Warm - s.inFlight().warm
	if want <= 0 || s.shortfall() > 0 || !s.Head.Allows(ProcessLaunch) {
		return
	}
	l := s.layout()
	clear(l.zones)
	for m := range s.all(set{kind: warm}) {
		l.zones[m.Zone] += m.Weight
	}
	s.launch(want, l, true, "the warm pool is below its size")
}

// leaveOldZones gives up the warm members in zones that the group has left,
// which would never be used.
func (s *Step) leaveOldZones() {
	if s.WarmReady == 0 {
		return
	}
	var left []*Member
	for in := range s.sets {
		if in.kind != warmIn {
			continue
		}
		if _, listed := s.Rules.zone(in.of); !listed {
			left = slices.AppendSeq(left, s.all(in))
		}
	}
	slices.SortFunc(left, oldest)
	for _, m := range left {
		s.reclaim(m, forZone, "the group has left its zone")
	}
}

// yieldToService gives up a warm member that cannot be used, when a pool's
// limit on instances leaves no other room for one in service.
func (s *Step) yieldToService() {
	m := s.firstWarm(forScaleIn)
	if m != nil && min(s.shortfall(), s.ceilingRoom()) > 0 && s.capRoom() <= 0 &&
		s.Warm == s.WarmReady && s.Departing == 0 && s.Head.Allows(ProcessLaunch) {
		s.reclaim(m, forScaleIn, "its place is needed in service")
	}
}

// refreshWarmPool replaces outdated warm members, within the refresh's floor.
func (s *Step) refreshWarmPool(size int) {
	for m := s.firstWarm(forRefresh); m != nil && s.enabled(forRefresh); m = s.firstWarm(forRefresh) {
		floor := min(healthyBounds(s.Head.Refresh.Range, size, m.Weight).floor, size-m.Weight)
		atCap := s.capRoom() <= 0 && s.Warm == s.WarmReady && s.Departing == 0
		if m.prepared() && s.WarmReady-m.Weight < floor && !atCap || !s.reclaim(m, forRefresh, string(forRefresh)) {
			return
		}
	}
}

// park puts a member in the warm pool. The caller saves it.
func (s *Step) park(m *Member) {
	s.enter(m, Warmed, "", false)
	if s.Rules.WarmPool != nil && s.Rules.WarmPool.Stopped {
		m.Parked, m.Order.Action, m.Timer = true, Stop, s.after(s.Rules.BootTimeout)
	}
}

// stopped makes a member ready for use, now that its stop has shown.
func (s *Step) stopped(m Member) {
	if m.Order.Answers < m.Order.Tries {
		s.expel(m, "a request to stop it went unanswered, and could still land while it is in use", false)
		return
	}
	m.Order, m.Timer, m.Overdue = Order{}, Timer{}, false
	s.save(m)
}

// promote starts one warm member on its way into service, in the emptiest zone
// that has one, and reports whether it found any.
func (s *Step) promote(cause string) bool {
	if s.WarmReady == 0 || s.probing() && !s.probeDue() {
		return false
	}
	l := s.layout()
	var best *Member
	for _, z := range s.Rules.Zones {
		m := s.firstAmong(set{warmIn, z.Name}, func(c cohort) bool { return !s.outdated(c) })
		if m != nil && !s.waiting(s.offeringOf(m)) && (best == nil || l.zones[m.Zone] < l.zones[best.Zone]) {
			best = m
		}
	}
	if best == nil {
		return false
	}
	// A move must land in the emptiest zone, even if that takes a cold start.
	moving := s.first(retiringIdle, string(forZone)) != nil
	if to, ok := s.emptiest(l, backend.OnDemand); ok && (moving || s.Rules.StrictZone) && l.zones[to.Zone] < l.zones[best.Zone] {
		return false
	}
	m := *best
	s.boot(&m, cause)
	m.Launched = s.Now // Its lifetime begins here.
	if m.Warm = false; m.Parked {
		m.Order.Action = Start
	}
	s.save(m)
	return true
}

// unpromote returns a member that could not be started to the warm pool.
func (s *Step) unpromote(m *Member, problem string) {
	s.finish(m.activity(launching), failed, problem)
	s.backOff(s.offeringOf(m), problem)
	s.enter(m, Warmed, problem, false)
	m.Warm = true
}
