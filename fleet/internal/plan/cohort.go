package plan

// cohort holds everything about a member that decides what a refresh does with
// it. A refresh therefore starts, turns and ends without touching a member: the
// index counts and queues members by cohort, and judges whole cohorts.
type cohort struct {
	era                  int
	instanceType, digest string
	protected            bool
}

func (m *Member) cohort() cohort { return cohort{m.Era, m.Type, m.Template.Digest, m.Protected} }

// headcount counts the members of a cohort that are neither lost nor leaving,
// and those of them that are in service, past their warm-up.
type headcount struct{ staying, proved int }

func (x *Index) enrol(m *Member, sign int) {
	if !m.staying() {
		return
	}
	c := m.cohort()
	n := x.cohorts[c]
	if n.staying += sign; m.State == InService && !m.warming() {
		n.proved += sign
	}
	if x.cohorts[c] = n; n.staying == 0 {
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
		return c.era < x.Head.Era && !r.SkipMatching || !x.Rules.Recipe.made(c)
	}
}

// Outdated counts the members that the refresh has yet to replace, and those of
// them that protection is holding back.
func (x *Index) Outdated() (all, shielded int) {
	for c, n := range x.cohorts {
		if !x.outdated(c) {
			continue
		}
		if all += n.staying; x.shielded(c.protected, forRefresh) {
			shielded += n.staying
		}
	}
	return all, shielded
}

// stale reports whether a member is to be replaced for its age or its make.
func (x *Index) stale(m *Member) bool { return m.Expired || x.outdated(m.cohort()) }
