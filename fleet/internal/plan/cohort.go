package plan

// cohort holds everything about a member that decides what a refresh does with
// it. A refresh therefore starts, turns and ends without touching a member: the
// index counts and queues members by cohort, and judges whole cohorts.
type cohort struct {
	refreshGeneration    int
	instanceType, digest string
	protected            bool
}

func (m *Member) cohort() cohort {
	return cohort{m.RefreshGeneration, m.Type, m.Template.Digest, m.Protected}
}

// headcount counts the members of a cohort that are in service, in the warm pool or on their way,
// and those of them that are in service, past their warm-up.
type headcount struct{ staying, proved int }

func (x *Index) countInCohort(m *Member, sign int) {
	if !m.staying() {
		return
	}
	c := m.cohort()
	n := x.cohorts[c]
	n.staying += sign
	if m.State == InService && !m.warming() {
		n.proved += sign
	}
	x.cohorts[c] = n
	if n.staying == 0 {
		delete(x.cohorts, c)
	}
}

// madeBy counts the members that a recipe would launch.
func (x *Index) madeBy(recipe Recipe) (total headcount) {
	for c, n := range x.cohorts {
		if recipe.made(c) {
			total.staying += n.staying
			total.proved += n.proved
		}
	}
	return total
}

// outdated reports whether a refresh is under way that is to replace a cohort.
func (x *Index) outdated(c cohort) bool {
	switch r := &x.Head.Refresh; {
	case !r.Active() || x.Rules == nil: // Records load in any order.
		return false
	case x.rolledBack():
		return !x.previous.made(c)
	default:
		return c.refreshGeneration < x.refreshGeneration() && !r.SkipMatching || !x.Rules.Recipe.made(c)
	}
}

// Outdated counts the members that the refresh has yet to replace, and those of
// them that protection is holding back.
func (x *Index) Outdated() (all, protected int) {
	for c, n := range x.cohorts {
		if !x.outdated(c) {
			continue
		}
		all += n.staying
		if x.protects(c.protected, forRefresh) {
			protected += n.staying
		}
	}
	return all, protected
}

// stale reports whether a member is to be replaced for its age or its make.
func (x *Index) stale(m *Member) bool { return m.Expired || x.outdated(m.cohort()) }

// refreshGeneration counts the refreshes that set out to replace every member.
func (x *Index) refreshGeneration() int { return x.Head.RefreshGeneration }
