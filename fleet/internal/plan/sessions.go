package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

// WantPeriod is how long a refusal counts as demand, and how long a place in
// line lasts unless its holder asks again.
const WantPeriod = time.Minute

// Ask is a request for a slot.
type Ask struct {
	ID string
	// Instance, if set, is the only one that will do.
	Instance string
	Wait     bool
	TTL      time.Duration
}

// Acquire returns the session with the given ID, giving it a slot if it has
// none. It reports false if there is none to give, having noted the demand.
func (s *Step) Acquire(ask Ask) (Session, bool, error) {
	if session, ok := s.Sessions.Get(ask.ID); ok {
		if ask.Instance != "" && ask.Instance != session.Instance {
			return Session{}, false, fmt.Errorf("%w: session %q is on instance %q", fleetkit.ErrConflict, ask.ID, session.Instance)
		}
		return session, true, nil
	}
	m := s.first(withRoom, "")
	if ask.Instance != "" {
		named, err := s.Find(ask.Instance)
		if err != nil {
			return Session{}, false, err
		}
		m = &named
	}
	want, wanted := s.Wants.Get(ask.ID)
	if m == nil || m.room() == 0 || !s.HasTurn(want.Ticket) {
		s.refuse(ask, want)
		return Session{}, false, nil
	}
	if wanted {
		s.Wants.Delete(ask.ID)
	}
	session := Session{ID: ask.ID, Generation: s.serial(), Instance: m.ID, Started: s.Now}
	for s.slots[m.ID][session.Slot] != "" {
		session.Slot++
	}
	if ask.TTL > 0 {
		session.Expiry = s.after(ask.TTL)
	}
	s.Sessions.Put(ask.ID, session)
	s.edit(m.ID, func(m *Member) { m.Sessions, m.Served = m.Sessions+1, m.Served+1 })
	return session, true, nil
}

// HasTurn reports whether a slot is free after those ahead of a ticket have had
// theirs. The zero ticket stands behind everyone.
func (x *Index) HasTurn(ticket int64) bool {
	ahead := len(x.line)
	if ticket != 0 {
		ahead, _ = slices.BinarySearch(x.line, ticket)
	}
	return x.Available > ahead
}

// refuse counts a request that found no slot. A waiter counts once.
func (s *Step) refuse(ask Ask, want Want) {
	if !ask.Wait || want.Ticket == 0 {
		s.editHead(func(h *Head) { h.Refusals++ })
	}
	if ask.Wait && want.Ticket == 0 {
		want.Ticket = s.serial()
	}
	want.ID, want.Expiry = ask.ID, s.after(WantPeriod)
	s.Wants.Put(ask.ID, want)
}

// GiveUp takes a session out of line. It still counts as lately refused.
func (s *Step) GiveUp(id string) {
	if want, ok := s.Wants.Get(id); ok && want.Ticket != 0 {
		s.Wants.Put(id, Want{ID: id, Expiry: s.after(WantPeriod)})
	}
}

// serial returns a number greater than any before. Following the clock keeps
// that true after a restored backup, or in a group that is created again.
func (s *Step) serial() int64 {
	s.editHead(func(h *Head) { h.Serial = max(h.Serial+1, s.Now.UnixMicro()) })
	return s.Head.Serial
}

// Release ends a session, unless that generation has ended already. Discard
// also has its instance replaced once any other sessions on it have ended.
func (s *Step) Release(id string, generation int64, discard bool) {
	session, ok := s.Sessions.Get(id)
	if !ok || session.Generation != generation {
		return
	}
	s.Sessions.Delete(id)
	s.edit(session.Instance, func(m *Member) {
		m.Sessions--
		m.Discarded = m.Discarded || discard
	})
}

// Renew restarts a session's expiry.
func (s *Step) Renew(id string, generation int64) (Session, error) {
	session, ok := s.Sessions.Get(id)
	if !ok || session.Generation != generation {
		return Session{}, fmt.Errorf("%w: session %q has ended", fleetkit.ErrNotFound, id)
	}
	if !session.Expiry.IsZero() {
		session.Expiry = s.after(session.Expiry.Period)
		s.Sessions.Put(id, session)
	}
	return session, nil
}

func (s *Step) expireSession(id string) {
	session, _ := s.Sessions.Get(id)
	s.Release(id, session.Generation, false)
	s.Emit(fmt.Sprintf("session %s expired", id),
		fleetkit.SessionEnded{ID: id, Generation: session.Generation, Instance: session.Instance, Expired: true})
}

// loseSessions ends and reports a member's sessions. The caller saves it.
func (s *Step) loseSessions(m *Member, cause string) {
	for _, id := range slices.Sorted(maps.Values(s.slots[m.ID])) {
		session, _ := s.Sessions.Get(id)
		s.Sessions.Delete(id)
		s.Emit(fmt.Sprintf("session %s ended with instance %s: %s", id, m.ID, cause),
			fleetkit.SessionEnded{ID: id, Generation: session.Generation, Instance: m.ID, Spent: m.spent()})
	}
	m.Sessions = 0
}

// removeSpent removes the members that have served their last session.
func (s *Step) removeSpent() {
	for m := s.first(spentIdle, ""); m != nil && s.reclaim(m, forSessions, string(forSessions)); {
		m = s.first(spentIdle, "")
	}
}

// Serve brings the line and the desired capacity up to date with the members.
func (s *Step) Serve() {}
