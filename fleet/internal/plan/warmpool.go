package plan

import (
	"cmp"
	"slices"
)

// WarmState is the part of a [Member] that is about the warm pool.
type WarmState struct {
	// Warm means that it is in or bound for the warm pool, and Parked that we
	// stopped it there.
	Warm   bool `json:",omitzero"`
	Parked bool `json:",omitzero"`
}

func (r *Rules) warmSize(desired int) int {
	if r.WarmPool == nil {
		return 0
	}
	return max(r.WarmPool.Min, cmp.Or(r.WarmPool.MaxPrepared, r.Max)-desired, 0)
}

// prepared reports whether the member is at rest in the warm pool.
func (m *Member) prepared() bool { return m.State == Warmed && m.Order.Action == "" }

// stopRefused reports whether every request to stop a warm member is known to have
// had no effect, so that it can be used as it is.
func (m *Member) stopRefused() bool {
	o := m.Order
	return o.Action == Stop && o.Problem != "" && !o.Accepted && o.Answers == o.Tries
}

// firstWarm returns the newest warm member that may go for a reason, or nil.
func (x *Index) firstWarm(why Reason) *Member {
	return x.firstAmong(set{kind: warm}, func(c cohort) bool { return x.replaceable(c, why) })
}

// resizeWarmPool keeps the warm pool at its size.
func (s *Step) resizeWarmPool() {
	size := s.Rules.warmSize(s.Head.Desired)
	// What service is short of may yet come out of the pool, so it is not surplus.
	keep := size
	if s.Rules.WarmPool != nil {
		keep += max(s.shortfall(), 0)
	}
	for m := s.firstWarm(forScaleIn); m != nil && s.Warm-m.Weight >= keep; m = s.firstWarm(forScaleIn) {
		if !s.removeByChoice(m, forScaleIn, "the warm pool is above its size") {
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
		if !s.usesZone(in.of) {
			left = slices.AppendSeq(left, s.all(in))
		}
	}
	slices.SortFunc(left, oldest)
	for _, m := range left {
		s.removeByChoice(m, forZone, "the group has left its zone")
	}
}

// yieldToService gives up a warm member that cannot be used, when a pool's
// limit on instances leaves no other room for one in service.
func (s *Step) yieldToService() {
	m := s.firstWarm(forScaleIn)
	if m != nil && min(s.shortfall(), s.ceilingRoom()) > 0 && s.capRoom() <= 0 &&
		s.Warm == s.WarmReady && s.Departing == 0 && s.Head.Allows(ProcessLaunch) {
		s.removeByChoice(m, forScaleIn, "its place is needed in service")
	}
}

// refreshWarmPool replaces outdated warm members, within the refresh's floor.
func (s *Step) refreshWarmPool(size int) {
	for m := s.firstWarm(forRefresh); m != nil && s.enabled(forRefresh); m = s.firstWarm(forRefresh) {
		floor := min(healthyBounds(s.Head.Refresh.Range, size, m.Weight).floor, size-m.Weight)
		atCap := s.capRoom() <= 0 && s.Warm == s.WarmReady && s.Departing == 0
		if m.prepared() && s.WarmReady-m.Weight < floor && !atCap || !s.removeByChoice(m, forRefresh, string(forRefresh)) {
			return
		}
	}
}

// enterWarmPool puts a member in the warm pool. The caller saves it.
func (s *Step) enterWarmPool(m *Member, why string) {
	s.enter(m, Warmed, why, false)
	if s.Rules.WarmPool != nil && s.Rules.WarmPool.Stopped {
		s.orderStop(m)
	}
}

func (s *Step) orderStop(m *Member) {
	m.Parked, m.Order.Action, m.Timer = true, Stop, s.after(s.Rules.BootTimeout)
}

// stopAgain stops a warm member that something else has started, such as the
// same group before its store was restored.
func (s *Step) stopAgain(m Member) {
	s.Note("Stopping instance "+m.ID, "it is in the warm pool, and was found running", m.ID)
	s.orderStop(&m)
	s.save(m)
}

// finishStop makes a member ready for use, now that its stop has shown.
func (s *Step) finishStop(m Member) {
	if m.Order.Answers < m.Order.Tries {
		s.remove(m, "a request to stop it went unanswered, and could still land while it is in use", false)
		return
	}
	m.Order, m.Timer, m.Overdue = Order{}, Timer{}, false
	s.save(m)
}
