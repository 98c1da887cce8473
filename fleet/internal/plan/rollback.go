package plan

import "slices"

// noteServed remembers that the spec's recipe works, if it made a member that
// has lasted its warm-up or served its last session.
func (s *Step) noteServed(m *Member) {
	if !s.Head.RecipeServed && !s.Head.RolledBack && s.Rules.Recipe.made(m.cohort()) {
		s.editHead(func(h *Head) { h.RecipeServed = true })
	}
}

// hasServed reports whether the recipe that the head speaks of has served. A
// store in format 1 has only its members to show that.
func (s *Step) hasServed(recipe Recipe) bool {
	return !s.Head.RolledBack && (s.Head.RecipeServed || s.madeBy(recipe).proved > 0)
}

// changeRecipe keeps the old recipe for a rollback, if it served, and gives the
// new one a clean start.
func (s *Step) changeRecipe(old Recipe) {
	if s.hasServed(old) {
		s.Previous.Put("", old)
	}
	s.editHead(func(h *Head) { h.RolledBack, h.RecipeServed = false, false })
	s.forgetFailures()
	s.retargetRefresh()
}

// canRollBack reports whether there is a previous recipe that the present one
// has not already replaced in full.
func (s *Step) canRollBack() bool {
	return len(s.previous) > 0 && (!s.hasServed(s.Rules.Recipe) || s.madeBy(s.previous).staying > 0)
}

// rollBack turns a refresh towards the previous recipe.
func (s *Step) rollBack(message string) {
	s.editHead(func(h *Head) {
		r := &h.Refresh
		r.State, r.Forgiven, r.Message = RefreshRollingBack, r.Errors, message
		r.Checkpoints, r.Paused, r.Pause = nil, false, Timer{}
		// A recipe that is put meanwhile must not take what the rollback has spared.
		r.SkipMatching = true
		h.RolledBack, h.RecipeServed = true, false
	})
	s.forgetFailures()
	s.keepUpToDateMembers()
}

// rolledBack reports whether launches use the previous recipe.
func (x *Index) rolledBack() bool { return x.Head.RolledBack && len(x.previous) > 0 }

// RecipeInForce returns what would be launched now, and whether a rollback made
// that differ from the spec.
func (x *Index) RecipeInForce() (recipe Recipe, rolledBack bool) { return x.recipe(), x.rolledBack() }

// recipe returns what to launch now.
func (x *Index) recipe() Recipe {
	if !x.rolledBack() {
		return x.Rules.Recipe
	}
	previous := slices.Clone(x.previous)
	for i, c := range previous {
		previous[i].Weight = x.Rules.weigh(c.Type, c.Weight)
	}
	return previous
}
