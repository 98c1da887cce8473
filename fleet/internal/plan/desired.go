package plan

import (
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// SetDesired changes the desired capacity at a caller's request.
func (s *Step) SetDesired(n int) error {
	if n < s.Rules.Min || n > s.Rules.Max {
		return fleetkit.Invalid("Desired", "is %d, but must be from %d to %d", n, s.Rules.Min, s.Rules.Max)
	}
	s.resize(n, "a request")
	if s.Head.Scaled {
		s.editHead(func(h *Head) { h.Scaled, h.Hold = false, Hold{} })
	}
	return nil
}

// resize moves the desired capacity as near to n as the bounds allow, and
// returns by how much it rose.
func (s *Step) resize(n int, by string) int {
	from, to := s.Head.Desired, min(max(n, s.Rules.Min), s.Rules.Max)
	if to != from {
		s.editHead(func(h *Head) {
			h.Desired, h.Cause = to, fmt.Sprintf("%s changed the desired capacity from %d to %d", by, from, to)
			h.Scaled, h.Hold = false, Hold{}
		})
	}
	return to - from
}

// Withdraw lowers the desired capacity to what exists or has been asked for,
// so that nothing becomes surplus, and returns by how much.
func (s *Step) Withdraw() int {
	exists := s.Kept + s.RetiringIdle + s.RetiringBusy + s.inFlight().service
	return -s.resize(min(s.Head.Desired, exists), "a withdrawal")
}

// Declare brings the records into line with s.Rules, which replace was. For a
// new group was is nil. A desired capacity of zero keeps the present one.
func (s *Step) Declare(was *Rules, desired int) {
	if was == nil {
		s.Heads.Put("", Head{Serial: s.Head.Serial})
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
