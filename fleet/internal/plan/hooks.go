package plan

import (
	"errors"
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
	// Warm means that the member was in or bound for the warm pool when its
	// hooks began.
	Warm bool `json:",omitzero"`
	// Failures counts the calls of a terminate hook's function that failed, the
	// last of them with Problem. Retry ends the pause before the next.
	Failures int    `json:",omitzero"`
	Problem  string `json:",omitzero"`
	Retry    Timer  `json:",omitzero"`
}

var (
	hookTimer      = &timerKind{1, dueAfterWholePeriod, func(s *Step, k timerKey) { s.hookTimedOut(k.id, k.hook) }}
	hookRetryTimer = &timerKind{23, dueAfterPause, func(s *Step, k timerKey) {
		m, i, _ := s.findWait(k.id, k.hook) // A timer lasts only as long as its wait.
		w := &m.Waits[i]
		w.Call, w.Visit, w.Retry = true, w.Visit+1, Timer{}
		s.save(m)
	}}
)

func (x *Index) armWait(id string, w Wait) {
	x.arm(timerKey{hookTimer, id, w.Hook}, w.Timer)
	x.arm(timerKey{hookRetryTimer, id, w.Hook}, w.Retry)
}

func (m *Member) wait(hook string) int {
	return slices.IndexFunc(m.Waits, func(w Wait) bool { return w.Hook == hook })
}

// ForWarmPool reports whether the member is in or bound for the warm pool, or
// service has taken it in the middle of the hooks that lead there.
func (m *Member) ForWarmPool() bool { return m.Warm || len(m.Waits) > 0 && m.Waits[0].Warm }

// waitsFor returns a new wait for each of the hooks that belongs to a transition.
func (s *Step) waitsFor(hooks []Hook, termination, warm bool) (waits []Wait) {
	for _, h := range hooks {
		if h.OnTerminate == termination {
			waits = append(waits, Wait{
				Hook: h.Name, Visit: uint32(s.Random.Uint64()), Timer: s.after(h.Timeout),
				Timeout: h.Timeout, Continue: h.ContinueOnTimeout, Call: h.AnsweredByFunction, Warm: warm,
			})
		}
	}
	return waits
}

// changeHooks has the members that hooks are holding follow an edit. A hook that
// has gone lets go, and a new one holds them too, since it may be the same work
// under another name.
func (s *Step) changeHooks(was []Hook) {
	gone, added := without(was, s.Rules.Hooks), without(s.Rules.Hooks, was)
	if len(gone)+len(added) == 0 {
		return
	}
	for _, held := range s.sorted(set{kind: underway}) {
		if len(held.Waits) == 0 {
			continue
		}
		m := *held
		m.Waits = slices.DeleteFunc(slices.Clone(m.Waits), func(w Wait) bool {
			return slices.ContainsFunc(gone, func(h Hook) bool { return h.Name == w.Hook })
		})
		m.Waits = append(m.Waits, s.waitsFor(added, m.Leaving(), held.ForWarmPool())...)
		s.proceed(m, held.ForWarmPool())
	}
}

// without returns the hooks that others does not have, whatever their timeouts.
func without(hooks, others []Hook) []Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h Hook) bool {
		return slices.ContainsFunc(others, func(o Hook) bool {
			return o.Name == h.Name && o.OnTerminate == h.OnTerminate && o.AnsweredByFunction == h.AnsweredByFunction
		})
	})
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
	if abandon == "" {
		warm := m.ForWarmPool()
		m.Waits = slices.Delete(slices.Clone(m.Waits), i, i+1)
		s.proceed(m, warm)
		return
	}
	cause := fmt.Sprintf("hook %s %s", m.Waits[i].Hook, clip(abandon))
	if m.State == TerminateHooks {
		s.terminate(m, cause)
	} else {
		s.remove(m, cause, true)
	}
}

// proceed saves a member whose waits have changed, and moves it on if none is
// left. Warm means that they were for the warm pool.
func (s *Step) proceed(m Member, warm bool) {
	switch {
	case len(m.Waits) > 0:
		s.save(m)
	case m.State == TerminateHooks:
		s.terminate(m, "")
	case warm && !m.Warm:
		s.booted(m) // It passes the hooks again, for service.
	default:
		s.finishLaunch(m)
	}
}

// HookReturned takes in the return of a hook's function, unless that wait has
// ended meanwhile. Later leaves the answer to CompleteHook.
func (s *Step) HookReturned(id string, called Wait, later bool, failure error) {
	m, i, err := s.findWait(id, called.Hook)
	switch {
	case err != nil || m.Waits[i].Visit != called.Visit:
	case later:
		m.Waits[i].Call, m.Waits[i].Problem = false, ""
		s.save(m)
	case failure == nil:
		s.endWait(m, i, "")
	case m.State != TerminateHooks:
		s.endWait(m, i, "failed: "+failure.Error())
	case errors.Is(failure, ErrBusy) && m.Chosen != "":
		s.returnToService(m, withDetail("hook "+called.Hook+" refused it", failure.Error()))
	default:
		s.retryHook(m, i, failure)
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
	i := m.wait(hook)
	w := m.Waits[i]
	if m.Leaving() && (!w.Continue || w.Problem != "") {
		m.HookFailure = withDetail("hook "+hook+" timed out", w.Problem)
	}
	if w.Continue {
		s.endWait(m, i, "")
	} else {
		s.endWait(m, i, "timed out")
	}
}
