package plan

// claim says how firmly an instance holds its part of a budget.
type claim int

const (
	idleClaim claim = iota
	bootingClaim
	busyClaim
	// fixedClaim is never given up for another group.
	fixedClaim
	// leavingClaim ends by itself.
	leavingClaim
	claims
)

func (m *Member) claim() claim {
	switch {
	case m.Leaving(), m.Retiring != "":
		return leavingClaim
	case m.Protected, !m.kept() && !m.Warm:
		return fixedClaim
	case m.busy():
		return busyClaim
	case m.arriving():
		return bootingClaim
	default:
		return idleClaim
	}
}

// costClass holds what decides a member's cost and claim. The index counts
// members by it, so that a change of costs needs no visit to them.
type costClass struct {
	instanceType string
	claim        claim
}

// budgetUse is the cost of a group's members and open launches.
type budgetUse struct {
	total int
	of    [claims]int
}

func (x *Index) budgetUse() (use budgetUse) {
	budget := &x.Rules.Budget
	for class, n := range x.costs {
		use.of[class.claim] += n * budget.cost(class.instanceType)
	}
	for _, l := range x.open {
		recipe := make(Recipe, len(l.Request.Types))
		for i, t := range l.Request.Types {
			recipe[i].TypeChoice = t
		}
		use.of[bootingClaim] += budget.launchCost(recipe, l.outstanding())
	}
	for _, units := range use.of {
		use.total += units
	}
	return use
}

// cost returns that of an instance type. One that the template chooses could be any.
func (b *BudgetRules) cost(instanceType string) int {
	if cost, ok := b.TypeCosts[instanceType]; ok {
		return cost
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
func (b *BudgetRules) dearest(recipe Recipe) (cost int) {
	for _, c := range recipe {
		cost = max(cost, b.cost(c.Type))
	}
	return cost
}

// DearestInstance returns the most that one new instance can cost.
func (r *Rules) DearestInstance() int { return r.Budget.dearest(r.Recipe) }

// launchCost returns the most that a request can cost, whichever types the
// provider picks. Its last instance may overshoot the capacity.
func (b *BudgetRules) launchCost(recipe Recipe, capacity int) int {
	if capacity <= 0 {
		return 0
	}
	least, _ := recipe.weights()
	last := int64(b.dearest(recipe))
	var others int64
	for _, c := range recipe {
		others = max(others, int64(capacity-1)*int64(b.cost(c.Type))/int64(c.Weight))
	}
	return int(min(others+last, int64(ceilDiv(capacity, least))*last, maxLaunch))
}
