package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

const (
	// The pause before a terminate hook's function is called again.
	firstHookRetry, longestHookRetry = time.Second, time.Minute
	// How long a member counts as busy after a hook has refused its removal.
	firstRefusal, longestRefusal = time.Minute, 10 * time.Minute
)

var refusalTimer = &timerKind{24, dueAfterPause, func(s *Step, k timerKey) {
	s.edit(k.id, func(m *Member) { m.Refused = Timer{} })
}}

func (m *Member) refusedRemoval() bool { return !m.Refused.IsZero() }

// retryHook has a terminate hook's function called again, until its wait times out.
func (s *Step) retryHook(m Member, i int, failure error) {
	w := &m.Waits[i]
	w.Failures++
	w.Call, w.Problem = false, clip(failure.Error())
	w.Retry = s.pause(firstHookRetry, longestHookRetry, w.Failures)
	s.save(m)
}

// hookProblem says which of the member's hooks is failing, or is empty.
func (m *Member) hookProblem() string {
	for _, w := range m.Waits {
		if w.Problem != "" {
			return "hook " + w.Hook + " failed: " + w.Problem
		}
	}
	return ""
}

// HookProblem describes a terminate hook that is failing, or is nil.
func (x *Index) HookProblem() error {
	m := x.first(hookFailing, "")
	if m == nil {
		return nil
	}
	return fmt.Errorf("instance %s is waiting to be terminated: %s", m.ID, m.hookProblem())
}

// RefuseRemoval takes in a caller's word that a member which a terminate hook is
// holding is busy.
func (s *Step) RefuseRemoval(id, hook string) error {
	m, _, err := s.findWait(id, hook)
	if err != nil {
		return err
	}
	if m.Chosen == "" {
		return fmt.Errorf("%w: instance %q is %s, and not in a removal that the group chose", fleetkit.ErrConflict, id, m.State)
	}
	s.returnToService(m, "hook "+hook+" refused it")
	return nil
}

// returnToService undoes a removal that a hook has refused. A member that was
// being replaced stays retiring, since its replacement may exist already. One
// that had launch hooks to pass goes back to them.
func (s *Step) returnToService(m Member, why string) {
	s.finish(m.activity(terminating), Cancelled, why)
	if s.outdated(m.cohort()) {
		s.editHead(func(h *Head) { h.Refresh.Replaced = max(h.Refresh.Replaced-1, 0) })
	}
	unanswered := slices.DeleteFunc(slices.Clone(s.Rules.Hooks), func(h Hook) bool { return !slices.Contains(m.Unanswered, h.Name) })
	if waits := s.waitsFor(unanswered, false, false); len(waits) > 0 {
		s.enter(&m, LaunchHooks, why, false)
		m.Waits = waits
	} else {
		s.enter(&m, InService, why, false)
	}
	s.beginActivity(&m, why)
	if slices.Contains(allReasons, m.Chosen) {
		m.Retiring = m.Chosen
	}
	m.Refusals++
	if m.Quota > 0 { // It has run something, and is no longer clean.
		m.Served++
	}
	m.Refused = s.pause(firstRefusal, longestRefusal, m.Refusals)
	m.Chosen, m.Unanswered, m.HookFailure, m.Died = "", nil, "", false
	s.save(m)
}
