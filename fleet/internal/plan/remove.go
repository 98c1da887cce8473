package plan

import (
	"fmt"

	"github.com/fleetkit/fleetkit"
)

// reclaim is the way out for every voluntary removal. It spares a member that
// is busy or protected, and reports whether this one is going.
func (s *Step) reclaim(m *Member, why Reason, cause string) bool {
	if m.busy() || s.shielded(m.Protected, why) || !s.Head.Allows(ProcessTerminate) {
		return false
	}
	s.expel(*m, cause, false)
	return true
}

// expel begins a member's removal, whatever it is doing. Fault blames the
// member, which matters if it had not yet proved itself.
func (s *Step) expel(m Member, cause string, fault bool) {
	fault = s.depart(&m, cause, fault)
	m.Began, m.Cause = s.Now, cause
	waits := s.waitsFor(s.Rules.Hooks, true, m.Warm)
	if len(waits) == 0 || s.Head.Deletion == DeletingForcibly {
		s.enter(&m, Terminating, cause, fault)
		m.Order.Action = Terminate
	} else {
		s.enter(&m, TerminateHooks, cause, fault)
		m.Waits = waits
	}
	s.save(m)
}

// terminate orders a member's end without asking any hook.
func (s *Step) terminate(m Member, cause string) {
	if m.State != TerminateHooks {
		m.Began, m.Cause = s.Now, cause
	}
	s.loseSessions(&m, cause)
	s.enter(&m, Terminating, cause, false)
	m.Order.Action = Terminate
	s.save(m)
}

// depart settles the affairs of a member that is leaving service, or will never
// reach it. It reports whether the member failed to become ready.
func (s *Step) depart(m *Member, cause string, fault bool) bool {
	s.noteDeparture(m, cause, fault)
	s.loseSessions(m, cause)
	if s.outdated(m.cohort()) {
		s.editHead(func(h *Head) { h.Refresh.Replaced++ })
	}
	fault = fault && !m.spent() && (m.arriving() || m.warming())
	if m.arriving() {
		status := Cancelled
		if fault {
			status = Failed
		}
		s.finish(m.activity(launching), status, cause)
	}
	if fault && s.recipe().made(m.cohort()) {
		s.blameRefresh(m)
	}
	return fault
}

// TerminateMember removes a member at a caller's request. Shrink lowers the
// desired capacity by its weight. Repeating it changes nothing.
func (s *Step) TerminateMember(id string, shrink, force bool) error {
	m, err := s.findToGiveUp(id)
	if err != nil || m.Leaving() {
		return err
	}
	if m.busy() && !force {
		return fmt.Errorf("instance %q is %w: it has %d sessions", id, ErrBusy, m.Sessions)
	}
	if shrink && !m.Warm {
		to := max(s.Head.Desired-m.Weight, 0)
		if to < s.Rules.Min {
			return fleetkit.Invalid("Shrink", "would take the desired capacity to %d, below the minimum of %d", to, s.Rules.Min)
		}
		s.resize(to, "terminating "+id)
	}
	const cause = "a caller terminated it"
	if m.State == Lost {
		s.terminate(m, cause)
	} else {
		s.expel(m, cause, false)
	}
	return nil
}
