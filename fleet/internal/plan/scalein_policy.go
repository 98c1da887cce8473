package plan

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/fleetkit/fleetkit/backend"
)

// Policy is one preference among members to remove.
type Policy string

// The policies.
const (
	PolicyDefault         Policy = "default"
	PolicyWorstAllocation Policy = "worst-allocation"
	PolicyOldestTemplate  Policy = "oldest-template"
	PolicyNewest          Policy = "newest"
	PolicyOldest          Policy = "oldest"
)

// class holds everything but age that can decide which member to remove. The
// best victim is therefore the oldest or the newest of some class, and a choice
// looks at two members of each class rather than at the whole group.
type class struct {
	Offering
	template                            TemplateRef
	refreshGeneration, weight           int
	arriving, failing, unwanted, pinned bool
}

// classes holds members that are reclaimable.
type classes map[class]*ends

type ends struct{ oldest, newest *queue[string, *Member] }

// reclaimable reports whether scale-in or a move could take the member now.
func (m *Member) reclaimable() bool { return m.kept() && !m.busy() && !m.Protected }

func classOf(m *Member) class {
	return class{Offering{m.Zone, m.Market, m.Type}, m.Template, m.RefreshGeneration, m.Weight, m.arriving(), m.failsChecks(), m.Draining() || m.Expired, m.Pinned}
}

func (cs classes) add(m *Member) {
	if !m.reclaimable() {
		return
	}
	c := classOf(m)
	if cs[c] == nil {
		cs[c] = &ends{newQueue[string](oldest), newQueue[string](newest)}
	}
	cs[c].oldest.set(m.ID, m)
	cs[c].newest.set(m.ID, m)
}

func (cs classes) remove(m *Member) {
	if !m.reclaimable() {
		return
	}
	c := classOf(m)
	e := cs[c]
	e.oldest.remove(m.ID)
	e.newest.remove(m.ID)
	if e.newest.Len() == 0 {
		delete(cs, c)
	}
}

// candidates returns the ends of the classes that pass a test.
func (cs classes) candidates(pass func(class) bool) []*Member {
	var found []*Member
	for c, e := range cs {
		if pass(c) {
			a, _ := e.oldest.first()
			b, _ := e.newest.first()
			found = append(found, a, b)
		}
	}
	return found
}

// removable returns the candidates that scale-in may take now.
func (x *Index) removable() []*Member {
	if x.Kept <= x.target() {
		return nil
	}
	return x.classes.candidates(x.dispensable)
}

// dispensable reports whether a member of a class fits in the excess. A heavy
// launch makes an excess by itself, so with weights that must not cost capacity
// that is serving before the launch is, nor any of the on-demand base.
func (x *Index) dispensable(c class) bool {
	r := x.Rules
	if c.weight > x.Kept-x.target() {
		return false
	}
	if _, most := r.Recipe.weights(); most == 1 || r.Slots > 0 {
		return true
	}
	return (c.arriving || x.Serving-c.weight >= x.Head.Desired) &&
		(c.Market != backend.OnDemand || x.onDemand()-c.weight >= r.base(x.Head.Desired))
}

// victimOrder returns a comparison that puts first the member to remove first:
// by health, then by market, then by zone, then by each policy. A pool gives up what is still
// booting before any slot that is ready.
func (s *Step) victimOrder(l *layout) func(a, b *Member) int {
	recipe, pool := s.recipe(), s.Rules.Slots > 0
	// If both markets are over their share, the smaller goes first, which leaves
	// the larger to even out the zones.
	turn := func(market backend.Market) int {
		if !s.overShare(l, market) {
			return math.MaxInt
		}
		return s.Rules.share(market, s.target())
	}
	wanted := func(m *Member) bool { return !m.Draining() && !s.stale(m) }
	return func(a, b *Member) int {
		order := cmp.Or(
			falseFirst(!a.failsChecks(), !b.failsChecks()),
			cmp.Compare(turn(a.Market), turn(b.Market)),
			falseFirst(!pool || !a.arriving(), !pool || !b.arriving()),
			cmp.Compare(s.crowding(l, b.Zone), s.crowding(l, a.Zone)),
			falseFirst(wanted(a), wanted(b)),
		)
		for _, p := range s.Rules.Policies {
			order = cmp.Or(order, s.prefer(p, recipe, a, b))
		}
		// The newest has the most booting still to do, and the least to lose.
		return cmp.Or(order, newest(a, b))
	}
}

func (s *Step) prefer(p Policy, recipe Recipe, a, b *Member) int {
	switch p {
	case PolicyOldest:
		return a.Launched.Compare(b.Launched)
	case PolicyNewest:
		return b.Launched.Compare(a.Launched)
	case PolicyWorstAllocation:
		return cmp.Compare(s.typeRank(recipe, b), s.typeRank(recipe, a))
	case PolicyOldestTemplate:
		ours := func(m *Member) bool {
			return slices.ContainsFunc(recipe, func(c Choice) bool { return c.Template.ID == m.Template.ID })
		}
		return cmp.Or(
			falseFirst(ours(a), ours(b)),
			falseFirst(recipe.made(a.cohort()), recipe.made(b.cohort())),
			compareVersions(a.Template.Version, b.Template.Version),
		)
	default:
		return cmp.Or(
			falseFirst(!a.arriving(), !b.arriving()),
			s.prefer(PolicyWorstAllocation, recipe, a, b),
			s.prefer(PolicyOldestTemplate, recipe, a, b),
		)
	}
}

// typeRank is greater the later the group would choose the member's type.
func (s *Step) typeRank(recipe Recipe, m *Member) int {
	if recipe.position(m.Type) < 0 {
		return len(recipe)
	}
	if s.Rules.Ranks(m.Market) && len(s.Offers) == 0 {
		return 0
	}
	return s.rank(recipe, m.Zone, m.Market).position(m.Type)
}

// compareVersions orders numbers by value, before any other text.
func compareVersions(a, b string) int {
	x, errX := strconv.Atoi(a)
	y, errY := strconv.Atoi(b)
	return cmp.Or(falseFirst(errX != nil, errY != nil), cmp.Compare(x, y), cmp.Compare(a, b))
}
