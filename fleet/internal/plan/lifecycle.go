package plan

import (
	"cmp"
	"time"
)

// Lifecycle is the part of a [Member] that is about its state, and what that
// state is waiting for.
type Lifecycle struct {
	State State
	Since time.Time
	// LostFrom is the state that a lost member was in.
	LostFrom State `json:",omitzero"`
	// Began, Cause and Actor describe the activity that is under way, or the last.
	Began time.Time
	Cause string `json:",omitzero"`
	Actor string `json:",omitzero"`
	// Timer limits a boot or a stop, ends the warm-up of a member in service,
	// and says when to forget an absent one. Overdue means that a limit passed.
	Timer   Timer  `json:",omitzero"`
	Overdue bool   `json:",omitzero"`
	Waits   []Wait `json:",omitzero"`
	Order   Order  `json:",omitzero"`
	// Acted is when we last asked the provider to change it, or found it overdue.
	Acted time.Time
}

var (
	memberTimer = &timerKind{0, dueAfterWholePeriod, func(s *Step, k timerKey) {
		m := *s.members[k.id]
		m.Timer, m.Overdue = Timer{}, m.State != InService
		if m.Overdue {
			m.Acted = s.Now // Only a look-up from after the deadline shows that it was missed.
		} else {
			s.noteReady(&m)
		}
		s.save(m)
	}}
	absentTimer = &timerKind{3, dueToForget, func(s *Step, k timerKey) {
		s.loseSessions(s.members[k.id], "")
		s.Members.Delete(k.id)
	}}
)

// beginActivity notes why a member's launch or removal begins, and for whom.
func (s *Step) beginActivity(m *Member, cause string) {
	m.Began, m.Cause, m.Actor = s.Now, cause, s.Actor
}

// boot begins a member's way into service or the warm pool. The caller saves it.
func (s *Step) boot(m *Member, cause string) {
	s.enter(m, Pending, "", false)
	s.beginActivity(m, cause)
	m.Timer = s.after(s.Rules.BootTimeout)
}

// booted takes a pending member that is now running to its launch hooks.
func (s *Step) booted(m Member) {
	m.Parked = false
	waits := s.waitsFor(s.Rules.Hooks, false, m.Warm)
	if len(waits) == 0 {
		s.finishLaunch(m)
		return
	}
	s.enter(&m, LaunchHooks, "", false)
	m.Waits = waits
	s.save(m)
}

// finishLaunch takes a member that has passed its launch hooks into service or
// the warm pool.
func (s *Step) finishLaunch(m Member) {
	s.finish(m.activity(launching), Succeeded, "")
	s.countSuccess(&m)
	if m.Warm {
		s.enterWarmPool(&m, "")
		s.save(m)
		return
	}
	s.enter(&m, InService, "", false)
	s.noteBoot(&m)
	s.editHead(func(h *Head) { h.Booted += int64(m.Weight) })
	m.Protected = m.Protected || s.Rules.ProtectNew
	warmup := s.Rules.Warmup
	if s.Head.Refresh.Active() {
		warmup = s.Head.Refresh.Warmup
	}
	if warmup > 0 {
		m.Timer = s.after(warmup)
	} else {
		s.noteReady(&m)
	}
	s.save(m)
}

// finishTermination forgets a member that the provider has terminated. Detail is
// the provider's reason, if it gave one.
func (s *Step) finishTermination(m Member, detail string) {
	cause, fault := "", false
	if !m.Leaving() {
		cause = withDetail("the provider terminated it", detail)
		fault = s.leaveService(&m, cause, !m.Noticed)
		m.Died = m.Died || m.Noticed
		s.beginActivity(&m, cause)
	}
	if failure := cmp.Or(m.HookFailure, m.hookProblem()); failure != "" {
		s.finish(m.activity(terminating), Failed, "it was terminated, but "+failure)
	} else {
		s.finish(m.activity(terminating), Succeeded, "")
	}
	s.forgetTerminated(m, cause, fault)
}

// forgetTerminated replaces a member's record with that of its termination.
func (s *Step) forgetTerminated(m Member, cause string, fault bool) {
	s.enter(&m, Terminated, cause, fault)
	s.Members.Delete(m.ID)
	s.recordTermination(Termination{ID: m.ID, At: s.Now, Died: m.Died, Reason: cmp.Or(cause, m.Cause)})
}

// withDetail adds text from outside to a cause.
func withDetail(cause, detail string) string {
	if detail == "" {
		return cause
	}
	return cause + ": " + clip(detail)
}
