package plan

import "slices"

// claim says how firmly an instance holds its part of a budget.
type claim int

const (
	idleClaim claim = iota
	// unusableClaim is idle, but takes no session.
	unusableClaim
	bootingClaim
	busyClaim
	// fixedClaim is never given up for another group.
	fixedClaim
	// asideClaim is fixed, and takes no session.
	asideClaim
	// retiringClaim is busy, and ends with its sessions.
	retiringClaim
	// leavingClaim ends by itself.
	leavingClaim
	claims
)

func (m *Member) claim() claim {
	switch {
	case m.Retiring != "" && m.busy():
		return retiringClaim
	case m.Leaving(), m.Retiring != "":
		return leavingClaim
	case m.State == Standby, m.Protected && m.Draining() && !m.busy():
		return asideClaim
	case m.Protected:
		return fixedClaim
	case m.busy():
		return busyClaim
	case m.arriving():
		return bootingClaim
	case m.Draining():
		return unusableClaim
	default:
		return idleClaim
	}
}

// costClass holds what decides a member's cost and claim. The index counts
// members by it, so that a change of costs needs no visit to them.
type costClass struct {
	instanceType, digest string
	claim                claim
}

// budgetUse is the cost of a group's members and open launches.
type budgetUse struct {
	total int
	of    [claims]int
}

func (x *Index) budgetUse() (use budgetUse) {
	budget := x.prices()
	for class, n := range x.costs {
		use.of[class.claim] += n * budget.cost(class.instanceType, class.digest)
	}
	for _, l := range x.open {
		recipe := make(Recipe, len(l.Request.Types))
		for i, t := range l.Request.Types {
			recipe[i] = Choice{t, templateDigest(t.Template)}
		}
		use.of[bootingClaim] += budget.launchCost(recipe, l.outstanding())
	}
	for _, units := range use.of {
		use.total += units
	}
	return use
}

// FormerCost is what a type and template cost when the spec last listed them.
type FormerCost struct {
	Type   string `json:",omitzero"`
	Digest string
	Cost   int
}

// prices gives the cost of what the spec launches, and of what earlier ones did.
type prices struct {
	*BudgetRules
	former []FormerCost
}

func (x *Index) prices() prices { return prices{&x.Rules.Budget, x.Head.FormerCosts} }

// keepFormerCosts remembers the costs of what a new spec no longer launches, for
// as long as any of it exists or a rollback could launch it.
func (s *Step) keepFormerCosts(was *Rules) {
	if was.Budget.Name == "" {
		return
	}
	inUse := map[string]bool{}
	for class := range s.costs {
		inUse[class.digest] = true
	}
	for _, l := range s.open {
		for _, t := range l.Request.Types {
			inUse[templateDigest(t.Template)] = true
		}
	}
	for _, c := range s.previous {
		inUse[c.Digest] = true
	}
	old, former := prices{&was.Budget, s.Head.FormerCosts}, slices.Clone(s.Head.FormerCosts)
	for _, c := range was.Recipe {
		former = append(former, FormerCost{c.Type, c.Digest, old.cost(c.Type, c.Digest)})
	}
	former = slices.DeleteFunc(former, func(f FormerCost) bool {
		return !inUse[f.Digest] || slices.ContainsFunc(s.Rules.Recipe, func(c Choice) bool { return c.Type == f.Type && c.Digest == f.Digest })
	})
	if !slices.Equal(former, s.Head.FormerCosts) {
		s.editHead(func(h *Head) { h.FormerCosts = former })
	}
}

// cost returns that of an instance type made from a template. A type that the
// template chooses could be any.
func (b prices) cost(instanceType, digest string) int {
	if cost, ok := b.TypeCosts[instanceType]; ok {
		return cost
	}
	for _, f := range b.former {
		if f.Digest == digest && (f.Type == instanceType || f.Type == "") {
			return f.Cost
		}
	}
	cost := b.Cost
	if instanceType == "" {
		for _, other := range b.TypeCosts {
			cost = max(cost, other)
		}
	}
	return cost
}

// dearest returns the highest cost of an instance of a recipe.
func (b prices) dearest(recipe Recipe) (cost int) {
	for _, c := range recipe {
		cost = max(cost, b.cost(c.Type, c.Digest))
	}
	return cost
}

// DearestInstance returns the most that one new instance can cost.
func (r *Rules) DearestInstance() int { return prices{BudgetRules: &r.Budget}.dearest(r.Recipe) }

// launchCost returns the most that a request can cost, whichever types the
// provider picks. Its last instance may overshoot the capacity.
func (b prices) launchCost(recipe Recipe, capacity int) int {
	if capacity <= 0 {
		return 0
	}
	least, _ := recipe.weights()
	last := int64(b.dearest(recipe))
	var others int64
	for _, c := range recipe {
		others = max(others, int64(capacity-1)*int64(b.cost(c.Type, c.Digest))/int64(c.Weight))
	}
	return int(min(others+last, int64(ceilDiv(capacity, least))*last, maxLaunch))
}
