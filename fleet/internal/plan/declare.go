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
	s.changeHooks(was.Hooks)
	if !reweighed && r.ReplaceAfter == was.ReplaceAfter && r.MaxLifetime == was.MaxLifetime {
		return
	}
	for _, old := range s.everyMember() {
		m := *old
		m.Weight, m.Quota = r.weigh(m.Type, m.Weight), r.ReplaceAfter
		m.Expired = m.Expired && r.MaxLifetime > 0 && s.Now.Sub(m.Launched) >= r.MaxLifetime
		if m.Weight != old.Weight || m.Quota != old.Quota || m.Expired != old.Expired {
			s.save(m)
		}
	}
}

// changeRecipe keeps the old recipe for a rollback, if it proved itself, and
// gives the new one a clean start.
func (s *Step) changeRecipe(old Recipe) {
	if s.madeBy(old).proved > 0 && !s.Head.RolledBack {
		s.Previous.Put("", old)
	}
	s.editHead(func(h *Head) { h.RolledBack = false })
	s.forgetFailures()
	s.retargetRefresh()
}

// rolledBack reports whether launches use the previous recipe.
func (x *Index) rolledBack() bool { return x.Head.RolledBack && len(x.previous) > 0 }

// recipe returns what to launch now.
func (s *Step) recipe() Recipe {
	if !s.rolledBack() {
		return s.Rules.Recipe
	}
	previous := slices.Clone(s.previous)
	for i, c := range previous {
		previous[i].Weight = s.Rules.weigh(c.Type, c.Weight)
	}
	return previous
}
