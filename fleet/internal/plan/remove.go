package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

// RemovalState is the part of a [Member] that is about why it is to go, and how
// its going went.
type RemovalState struct {
	// Noticed means that the provider is about to take it back, and Withdrawn
	// is when that notice was first seen to have gone.
	Noticed   bool      `json:",omitzero"`
	Withdrawn time.Time `json:",omitzero"`
	// Expired means that it has reached the maximum lifetime.
	Expired bool `json:",omitzero"`
	// Retiring is set once its turn to be replaced has come. In a pool it is
	// StillServing until its replacement does.
	Retiring     Reason `json:",omitzero"`
	StillServing bool   `json:",omitzero"`
	// Surplus means that scale-in is waiting for its sessions to end. It outlasts
	// them, or a steady queue would take the slots again before scale-in could act.
	Surplus bool `json:",omitzero"`
	// CordonedAt is the desired capacity below which it goes, if it is cordoned and idle.
	CordonedAt int `json:",omitzero"`

	// Chosen is the reason for a removal that a terminate hook may refuse. After
	// each of its Refusals the member counts as busy until Refused is due.
	Chosen   Reason `json:",omitzero"`
	Refusals int    `json:",omitzero"`
	Refused  Timer  `json:",omitzero"`
	// Unanswered names the launch hooks that were holding it when it was chosen.
	Unanswered []string `json:",omitzero"`
	// HookFailure says which terminate hook it went without.
	HookFailure string `json:",omitzero"`
	// Died means that nobody chose its removal.
	Died bool `json:",omitzero"`
	// forcedOut means that a caller is ending its sessions on purpose. It matters
	// only in that step.
	forcedOut bool
}

// removeByChoice is the way out for every voluntary removal. It spares a member
// that is busy or protected, and reports whether this one is going.
func (s *Step) removeByChoice(m *Member, why Reason, cause string) bool {
	if m.busy() || s.protects(m.Protected, why) || !s.Head.Allows(ProcessTerminate) {
		return false
	}
	going := *m
	if m.State == InService || m.State == LaunchHooks && !m.ForWarmPool() {
		going.Chosen, going.Unanswered = why, nil
		for _, w := range m.Waits {
			going.Unanswered = append(going.Unanswered, w.Hook)
		}
	}
	s.remove(going, cause, false)
	return true
}

// remove begins a member's removal, whatever it is doing. Fault blames the
// member, which matters if it had not yet lasted its warm-up.
func (s *Step) remove(m Member, cause string, fault bool) {
	fault = s.leaveService(&m, cause, fault)
	s.beginActivity(&m, cause)
	waits := s.waitsFor(s.Rules.Hooks, true, m.Warm)
	if len(waits) == 0 || s.Head.Deletion == DeletingForcibly {
		s.enter(&m, Terminating, cause, fault)
		m.Order.Action, m.Chosen = Terminate, ""
	} else {
		s.enter(&m, TerminateHooks, cause, fault)
		m.Waits = waits
	}
	s.save(m)
}

// terminate orders a member's end without asking any hook.
func (s *Step) terminate(m Member, cause string) {
	if m.State != TerminateHooks {
		s.beginActivity(&m, cause)
	}
	s.loseSessions(&m, cause)
	m.HookFailure = cmp.Or(m.HookFailure, m.hookProblem())
	s.enter(&m, Terminating, cause, false)
	m.Order.Action, m.Chosen = Terminate, ""
	s.save(m)
}

// leaveService ends the sessions of a member that is leaving service, or will
// never reach it, and records any boot failure. It reports whether there was one.
func (s *Step) leaveService(m *Member, cause string, fault bool) bool {
	s.noteDeparture(m, cause, fault)
	s.loseSessions(m, cause)
	s.noteTurnover(m)
	if s.outdated(m.cohort()) && m.staying() {
		s.editHead(func(h *Head) { h.Refresh.Replaced++ })
	}
	m.Died = (fault || m.Unhealthy) && !m.spent()
	fault = fault && !m.spent() && (m.arriving() || m.warming())
	if m.arriving() {
		status := Cancelled
		if fault {
			status = Failed
		}
		s.finish(m.activity(launching), status, cause)
	}
	if fault && s.recipe().made(m.cohort()) {
		s.countAgainstRefresh(m)
	}
	return fault
}

// TerminateMember removes a member at a caller's request. Shrink lowers the
// desired capacity by its weight. Repeating it changes nothing.
func (s *Step) TerminateMember(id string, shrink, force bool) error {
	m, err := s.findEvenIfLost(id)
	if err != nil {
		return err
	}
	if m.Leaving() {
		s.insistOnRemoval(m)
		return nil
	}
	if err := s.giveUp(&m, shrink, force, "terminating "+id); err != nil {
		return err
	}
	const cause = "a caller terminated it"
	if m.State == Lost {
		s.terminate(m, cause)
	} else {
		s.remove(m, cause, false)
	}
	return nil
}

// giveUp checks that a caller may take a member out of the group, and lowers the
// desired capacity if asked to.
func (s *Step) giveUp(m *Member, shrink, force bool, by string) error {
	if why := s.whyBusy(m); why != "" && !force {
		return fmt.Errorf("instance %q is %w: %s", m.ID, ErrBusy, why)
	}
	m.forcedOut = force
	if !shrink || m.Warm {
		return nil
	}
	to := max(s.Head.Desired-m.Weight, 0)
	if to < s.Rules.Min {
		return fleetkit.Invalid("Shrink", "would take the desired capacity to %d, below the minimum of %d", to, s.Rules.Min)
	}
	s.resize(to, by)
	return nil
}

// whyBusy says what work a member has, or is empty.
func (x *Index) whyBusy(m *Member) string {
	switch {
	case m.Sessions > 0:
		return fmt.Sprintf("it has %d sessions", m.Sessions)
	case m.refusedRemoval():
		return "a terminate hook has just refused its removal"
	case x.mayBeBusy(m):
		return "it had sessions when it was lost, and may still run"
	}
	return ""
}

// insistOnRemoval keeps hooks from refusing a removal that has begun.
func (s *Step) insistOnRemoval(m Member) {
	if m.Chosen != "" {
		m.Chosen = ""
		s.save(m)
	}
}
