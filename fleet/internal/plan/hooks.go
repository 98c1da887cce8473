package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

// The limits on how far heartbeats can extend a wait.
const (
	longestWait = 48 * time.Hour
	maxTimeouts = 100
)

// Wait is one hook holding one member.
type Wait struct {
	Hook string
	// Visit tells this wait from another for the same hook and member.
	Visit uint32
	Timer Timer
	// Timeout and Continue are the hook's, as they were when the wait began.
	Timeout  time.Duration
	Continue bool `json:",omitzero"`
	// Call means that the hook's function has yet to return.
	Call bool `json:",omitzero"`
}

func (m *Member) wait(hook string) int {
	return slices.IndexFunc(m.Waits, func(w Wait) bool { return w.Hook == hook })
}

// waitsFor returns a new wait for each hook of a transition.
func (s *Step) waitsFor(termination bool) (waits []Wait) {
	for _, h := range s.Rules.Hooks {
		if h.OnTerminate == termination {
			waits = append(waits, Wait{
				Hook: h.Name, Visit: uint32(s.Random.Uint64()), Timer: s.after(h.Timeout),
				Timeout: h.Timeout, Continue: h.ContinueOnTimeout, Call: h.AnsweredByFunction,
			})
		}
	}
	return waits
}

// findWait returns a copy of a member, with waits of its own, and the place of
// one of them.
func (s *Step) findWait(id, hook string) (Member, int, error) {
	m, err := s.Find(id)
	if err != nil {
		return m, 0, err
	}
	i := m.wait(hook)
	if i < 0 {
		return m, 0, fmt.Errorf("%w: instance %q is %s, and not waiting on hook %q", fleetkit.ErrNotFound, id, m.State, hook)
	}
	m.Waits = slices.Clone(m.Waits)
	return m, i, nil
}

// CompleteHook takes in a caller's answer to a hook.
func (s *Step) CompleteHook(id, hook string, proceed bool) error {
	m, i, err := s.findWait(id, hook)
	switch {
	case err != nil:
	case proceed:
		s.endWait(m, i, "")
	default:
		s.endWait(m, i, "abandoned it")
	}
	return err
}

// endWait lets a member go on or, given a reason, abandons it.
func (s *Step) endWait(m Member, i int, abandon string) {
	if abandon != "" {
		abandon = fmt.Sprintf("hook %s %s", m.Waits[i].Hook, clip(abandon))
	}
	m.Waits = slices.Delete(slices.Clone(m.Waits), i, i+1)
	switch {
	case abandon == "" && len(m.Waits) > 0:
		s.save(m)
	case m.State == TerminateHooks:
		s.terminate(m, abandon)
	case abandon != "":
		s.expel(m, abandon, true)
	default:
		s.arrive(m)
	}
}

// HookReturned takes in the return of a hook's function, unless that wait has
// ended meanwhile. Later leaves the answer to CompleteHook.
func (s *Step) HookReturned(id string, called Wait, later bool, failure error) {
	m, i, err := s.findWait(id, called.Hook)
	switch {
	case err != nil || m.Waits[i].Visit != called.Visit:
	case later:
		m.Waits[i].Call = false
		s.save(m)
	case failure != nil:
		s.endWait(m, i, "failed: "+failure.Error())
	default:
		s.endWait(m, i, "")
	}
}

// Heartbeat restarts a wait's timer, as far as its limit allows.
func (s *Step) Heartbeat(id, hook string) error {
	m, i, err := s.findWait(id, hook)
	if err != nil {
		return err
	}
	w := &m.Waits[i]
	if left := min(longestWait, maxTimeouts*w.Timeout) - s.Now.Sub(m.Since); left > 0 {
		w.Timer = s.after(min(w.Timeout, left))
		s.save(m)
	}
	return nil
}

func (s *Step) hookTimedOut(id, hook string) {
	m := *s.members[id]
	if i := m.wait(hook); m.Waits[i].Continue {
		s.endWait(m, i, "")
	} else {
		s.endWait(m, i, "timed out")
	}
}
