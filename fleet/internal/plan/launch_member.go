package plan

// LaunchState is the part of a [Member] that is about its launch.
type LaunchState struct {
	// Trial means that the group does not count on it to become ready, because
	// it is late or others like it have failed.
	Trial bool `json:",omitzero"`
}

// BudgetRules is a group's part in a budget. Name is empty if it has none.
type BudgetRules struct {
	Name        string
	Share, Cost int
	TypeCosts   map[string]int
}

func (x *Index) followMember(_, _ *Member) {}

func (s *Step) noteDeparture(m *Member, cause string, fault bool) {
	if fault && !m.spent() && (m.arriving() || m.warming()) {
		s.countFailure(m, cause)
	}
}

func (x *Index) adjustTarget(target int) int { return target }

func (x *Index) budgetRoom() int { return maxLaunch }

func (s *Step) leaveBudget() bool { return true }

func (s *Step) mayPromote(m *Member) bool {
	return !s.waiting(s.offeringOf(m)) && (!s.probing() || s.probeDue())
}

func (s *Step) noteRefusedStart(m *Member, problem string) { s.backOff(s.offeringOf(m), problem) }

// usesZone reports whether the group wants instances in a zone.
func (x *Index) usesZone(name string) bool {
	_, listed := x.Rules.zone(name)
	return listed
}
