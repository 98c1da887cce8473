package plan

import "slices"

// Declare brings the records into line with s.Rules, which replace was. For a
// new group was is nil. A desired capacity of zero keeps the present one.
func (s *Step) Declare(was *Rules, desired int) {
	if was == nil {
		s.Heads.Put("", Head{SessionHistory: SessionHistory{Serial: s.Head.Serial}})
	} else {
		s.redeclare(was)
	}
	if desired == 0 {
		desired = s.Head.Desired
	}
	s.resize(desired, "the spec")
}

func (s *Step) redeclare(was *Rules) {
	r := s.Rules
	remade := !r.Recipe.sameInstances(was.Recipe)
	reweighed := !slices.EqualFunc(r.Recipe, was.Recipe, func(a, b Choice) bool { return a.Type == b.Type && a.Weight == b.Weight })
	if remade {
		s.changeRecipe(was.Recipe)
	}
	s.rezone(was)
	s.changeHooks(was.Hooks)
	if !reweighed && (r.Probe != nil || was.Probe == nil) && r.ReplaceAfter == was.ReplaceAfter && r.MaxLifetime == was.MaxLifetime {
		return
	}
	for _, old := range s.everyMember() {
		m := *old
		m.Weight, m.Quota = r.weigh(m.Type, m.Weight), r.ReplaceAfter
		m.Expired = m.Expired && r.MaxLifetime > 0 && s.Now.Sub(m.Launched) >= r.MaxLifetime
		if r.Probe == nil && !m.Unresponsive.IsZero() {
			m.noteResponsive()
		}
		if m.Weight != old.Weight || m.Quota != old.Quota || m.Expired != old.Expired || m.HealthState != old.HealthState {
			s.save(m)
		}
	}
}
