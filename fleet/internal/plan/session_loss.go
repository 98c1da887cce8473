package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// sessionsOn returns the keys of a member's sessions, suspended or not.
func (x *Index) sessionsOn(m *Member) []string { return slices.Sorted(maps.Values(x.slots[m.ID])) }

// mayBeBusy reports whether a member has sessions, or had some when it was lost
// that nobody has released since.
func (x *Index) mayBeBusy(m *Member) bool { return len(x.slots[m.ID]) > 0 }

// loseSessions ends and reports the sessions of a member that is going or gone.
// Unless a caller forced it out, they are expected to ask again. The caller saves it.
func (s *Step) loseSessions(m *Member, cause string) {
	for _, key := range s.sessionsOn(m) {
		session, _ := s.Sessions.Get(key)
		s.endSession(key, session, SessionLost)
		if session.Suspended {
			continue
		}
		if !m.spent() && !m.forcedOut {
			s.expectReturn(session)
		}
		s.Emit(fmt.Sprintf("session %s ended with instance %s: %s", session.ID, m.ID, cause),
			fleetkit.SessionEnded{ID: session.ID, Generation: session.Generation, Instance: m.ID, Spent: m.spent()})
	}
	m.Sessions, m.forcedOut = 0, false
}

// suspendSessions calls end, which ends the sessions of a member that is only
// presumed lost, and keeps their records. If the member turns up it is busy.
func (s *Step) suspendSessions(m *Member, end func()) {
	var sessions []Session
	for _, key := range s.sessionsOn(m) {
		session, _ := s.Sessions.Get(key)
		sessions = append(sessions, session)
	}
	end()
	for _, session := range sessions {
		session.Suspended = true
		s.Sessions.Put(asideKey(session.ID, session.Generation), session)
	}
}

// restoreSessions gives a member that has turned up its sessions back. One whose
// ID has been given a slot elsewhere keeps this slot too, until its generation
// is released or expires. The caller saves the member.
func (s *Step) restoreSessions(m *Member) {
	for _, key := range s.sessionsOn(m) {
		session, _ := s.Sessions.Get(key)
		session.Suspended = false
		if !session.Expiry.IsZero() {
			session.Expiry = s.restart(session.Expiry)
		}
		_, superseded := s.Sessions.Get(session.ID)
		if !superseded {
			s.Sessions.Delete(key)
			s.Wants.Delete(session.ID)
			key = session.ID
		}
		s.Sessions.Put(key, session)
		m.Sessions++
		s.Emit(fmt.Sprintf("session %s is back with instance %s", session.ID, m.ID),
			fleetkit.SessionRestored{ID: session.ID, Generation: session.Generation, Instance: m.ID, Superseded: superseded})
	}
}
