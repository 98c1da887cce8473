package plan

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// absenceSpan must lie between the first and last look-ups that miss an instance.
	absenceSpan = time.Minute
	// emptyListingSpan replaces it while the provider shows none of a group's
	// instances. An empty listing usually means that the provider is failing.
	emptyListingSpan = 5 * time.Minute
)

// Lookup is the provider's answer about particular instances.
type Lookup struct {
	// At is when the question was put.
	At    time.Time
	IDs   []string
	Found map[string]backend.Instance
	// Blank means that the last listing held nothing for this group.
	Blank bool
}

// Watched returns the members whose state at the provider is about to change,
// or is in doubt.
func (x *Index) Watched() (ids []string) {
	for _, m := range x.sorted(set{kind: watched}) {
		ids = append(ids, m.ID)
	}
	return ids
}

func (m *Member) watched() bool {
	return m.State == Pending || m.Order.Action != "" || !m.Suspected.IsZero()
}

// NeedsLookup reports whether a change to a member makes a look-up worthwhile now.
func NeedsLookup(was, now *Member) bool {
	return now != nil && now.watched() && (now.Order.Action == "" || now.Order.Accepted) &&
		(was == nil || !was.watched() || was.State != now.State || was.Order.Accepted != now.Order.Accepted)
}

// Watching reports whether there are any such members.
func (x *Index) Watching() bool { return x.first(watched, "") != nil }

// Observe takes in a look-up by ID, which is the only evidence that can end a
// member.
func (s *Step) Observe(l Lookup) {
	span := absenceSpan
	if l.Blank && len(l.Found) == 0 && s.Instances-s.Departing > 1 {
		span = emptyListingSpan
	}
	losses := tenth(max(s.Instances, s.Head.Desired/max(s.Rules.Slots, 1)))
	for _, id := range l.IDs {
		if s.members[id] == nil || s.members[id].State == Detached {
			continue
		}
		m := *s.members[id]
		in, found := l.Found[id]
		switch {
		case m.Acted.After(s.Now) || m.Suspected.After(s.Now) || m.Order.Accepted && m.Launched.After(s.Now):
			// The clock went back, or the writer's was ahead. Start the waits again.
			m.Acted, m.Suspected = s.Now, time.Time{}
			m.Launched = times.Earliest(m.Launched, s.Now)
			s.save(m)
		case m.State == Lost:
			s.observeLost(m, in)
		case in.State == backend.Terminated:
			s.finishTermination(m, in.Reason)
		case m.State == Terminating:
			// The order counts only if the provider must have known the ID.
			if !found && m.Order.Accepted && m.Acted.Sub(m.Launched) >= s.Staleness {
				s.finishTermination(m, in.Reason)
			}
		case found:
			s.observeFound(m, in, l.At)
		case s.confirm(m, l.At, span) && losses > 0:
			losses--
			s.lose(m)
		}
	}
}

func (s *Step) observeFound(m Member, in backend.Instance, at time.Time) {
	if in.State == backend.Stopped && !m.Parked {
		s.observeStopped(m, in.Reason, at)
		return
	}
	changed := !m.Suspected.IsZero() || in.Address != "" && in.Address != m.Address
	m.Suspected = time.Time{}
	if in.Address != "" {
		m.Address = in.Address
	}
	switch {
	case m.State == Pending && in.State == backend.Running && !s.held(&m):
		s.booted(m)
	case m.Order.Action == Stop && m.Order.Accepted && in.State == backend.Stopped && !in.Stopping:
		s.finishStop(m)
	case m.prepared() && m.Parked && in.State != backend.Stopped && s.trusts(&m, at):
		s.stopAgain(m)
	case m.Overdue && s.trusts(&m, at) && !s.held(&m):
		// A limit is enforced only on evidence, never because look-ups failed.
		s.remove(m, "it was still "+string(in.State)+" at its deadline", true)
	case changed:
		s.save(m)
	}
}

func (s *Step) observeStopped(m Member, detail string, at time.Time) {
	cause := withDetail("it stopped running", detail)
	switch {
	case !s.checksHealth(&m):
		if !m.Suspected.IsZero() {
			s.edit(m.ID, func(m *Member) { m.Suspected = time.Time{} })
		}
	case !s.confirm(m, at, 1):
	case m.arriving():
		s.remove(m, cause, true)
	default:
		s.loseSessions(&m, cause)
		m.Failed, m.Suspected = cause, time.Time{}
		if m.spent() {
			m.Failed = string(forSessions)
		}
		s.save(m)
	}
}

// checksHealth reports whether finding the member stopped would be news.
func (s *Step) checksHealth(m *Member) bool {
	return !m.Parked && m.Failed == "" && m.staying() && (m.arriving() || s.Head.Allows(ProcessHealthCheck))
}

// trusts reports whether a look-up must reflect our last action on a member.
func (s *Step) trusts(m *Member, at time.Time) bool { return at.Sub(m.Acted) >= s.Staleness }

// confirm counts a look-up against a member, and reports whether an earlier
// one, at least span before, said the same. One from before a disturbance does
// not count: a look-up that cleared the member may never have been stored.
func (s *Step) confirm(m Member, at time.Time, span time.Duration) bool {
	if !s.trusts(&m, at) {
		return false
	}
	if m.Suspected.IsZero() || m.Suspected.Before(s.rearmed) {
		m.Suspected = s.Now // The answer may be as recent as its arrival.
		s.save(m)
	}
	return at.Sub(m.Suspected) >= span
}

// lose stops counting on a member that the provider no longer shows. Absence
// proves too little to terminate it, so its record stays in case it returns.
func (s *Step) lose(m Member) {
	const cause = "the provider no longer lists it"
	if m.Leaving() {
		s.terminate(m, cause)
		return
	}
	var fault bool
	s.suspendSessions(&m, func() { fault = s.leaveService(&m, cause, true) })
	s.Note("Presuming that instance "+m.ID+" is lost", cause, m.ID)
	if m.State != Standby { // That keeps its reason.
		s.beginActivity(&m, cause)
	}
	m.LostFrom, m.Suspected = m.State, time.Time{}
	s.enter(&m, Lost, cause, fault)
	m.Timer = s.after(retention)
	s.save(m)
}

// observeLost takes back a lost member that has turned up. Scale-in then
// removes whatever is too many.
func (s *Step) observeLost(m Member, in backend.Instance) {
	const cause = "it turned up again"
	switch {
	case in.State == "":
		return
	case in.State == backend.Terminated:
		s.loseSessions(&m, "")
		s.forgetTerminated(m, withDetail("the provider terminated it", in.Reason), false)
		return
	case m.LostFrom == Standby:
		s.enter(&m, Standby, cause, false)
	case in.State == backend.Running && m.LostFrom == InService:
		s.enter(&m, InService, cause, false)
		s.beginActivity(&m, cause)
	default:
		s.boot(&m, cause)
		if m.Parked {
			m.Order.Action = Start
		}
	}
	s.Note("Taking back instance "+m.ID, cause, m.ID)
	m.LostFrom, m.Died = "", false
	if m.State == InService && s.Head.ReadyBefore > 0 {
		// It is not the replacement that earlier removals are waiting for.
		s.editHead(func(h *Head) { h.ReadyBefore += m.Weight })
	}
	s.restoreSessions(&m)
	s.save(m)
}
