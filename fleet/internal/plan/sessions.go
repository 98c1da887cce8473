package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/times"
)

// Claim is what a caller said about a session when it first asked.
type Claim struct {
	ID       string
	Priority int               `json:",omitzero"`
	Labels   map[string]string `json:",omitempty"`
	// Asked is zero for a session that never waited.
	Asked time.Time `json:",omitzero"`
}

// Session holds one slot of a member.
type Session struct {
	Claim
	Generation int64
	Instance   string
	Slot       int `json:",omitzero"`
	Started    time.Time
	Expiry     Timer `json:",omitzero"`
	// Suspended means that its instance is lost, and it was reported as ended.
	Suspended bool `json:",omitzero"`
}

// EndedSession is a session in the history.
type EndedSession struct {
	Session
	Ended time.Time
	State SessionState
}

// SessionState is where a session stands.
type SessionState string

// The states of a session.
const (
	SessionWaiting   SessionState = "waiting"
	SessionActive    SessionState = "active"
	SessionReleased  SessionState = "released"
	SessionExpired   SessionState = "expired"
	SessionLost      SessionState = "lost"
	SessionAbandoned SessionState = "abandoned"
)

var sessionTimer = &timerKind{2, dueAfterWholePeriod, func(s *Step, k timerKey) { s.expireSession(k.id) }}

// OnSession follows a session.
func (x *Index) OnSession(key string, was, now *Session) {
	// Changes may arrive in any order, so the slot may have a new holder.
	if was != nil && x.slots[was.Instance][was.Slot] == key {
		delete(x.slots[was.Instance], was.Slot)
		if len(x.slots[was.Instance]) == 0 {
			delete(x.slots, was.Instance)
		}
	}
	var expiry Timer
	if now != nil {
		if x.slots[now.Instance] == nil {
			x.slots[now.Instance] = map[int]string{}
		}
		x.slots[now.Instance][now.Slot] = key
		if !now.Suspended {
			expiry = now.Expiry
		}
	}
	x.arm(timerKey{kind: sessionTimer, id: key}, expiry)
}

// Ask is a request for a slot.
type Ask struct {
	Claim
	// Instance, if set, is the only one that will do. Assigned means that the
	// work is there already, whether or not the instance has room.
	Instance string
	Assigned bool
	Wait     bool
	TTL      time.Duration
	// Ticket is the place in line that an earlier refusal of this wait gave it.
	Ticket int64
}

// Grant is the answer to an [Ask].
type Grant struct {
	// Session has no Generation if there was no slot. New means that it did not
	// exist before.
	Session Session
	New     bool
	// Want is the record of the refusal.
	Want Want
}

// Acquire returns the session with the given ID, giving it a slot if it has
// none. If there is none to give, it notes the demand.
func (s *Step) Acquire(ask Ask) (Grant, error) {
	if session, ok := s.Sessions.Get(ask.ID); ok {
		if ask.Instance != "" && ask.Instance != session.Instance {
			return Grant{}, fmt.Errorf("%w: session %q is on instance %q", fleetkit.ErrConflict, ask.ID, session.Instance)
		}
		return Grant{Session: session}, nil
	}
	s.DropOverdueWants()
	s.dropAbsentWaiters()
	s.offerSlots()
	want := orZero(s.wants[ask.ID])
	if want.Stage == withdrawn && ask.Ticket != 0 {
		return Grant{}, fmt.Errorf("session %q: %w", ask.ID, ErrWithdrawn)
	}
	if ask.Assigned && s.takeBackBusy(ask.Instance) {
		return s.Acquire(ask)
	}
	m, err := s.memberFor(ask, want)
	if err != nil {
		return Grant{}, err
	}
	if want.Asked.IsZero() && !want.Waiting() && ask.Ticket == 0 {
		s.editHead(func(h *Head) { h.Arrivals++ })
		s.countAgainstExpectation(ask.ID)
	}
	if m == nil {
		return Grant{Want: s.refuse(ask, want)}, nil
	}
	return Grant{Session: s.startSession(ask, want, m), New: true}, nil
}

// takeBackBusy returns a member to service because it turns out to have work: one
// that was presumed lost, or that hooks are holding on its way out by choice.
func (s *Step) takeBackBusy(id string) bool {
	switch m := s.members[id]; {
	case m == nil:
		return false
	case m.State == Lost && m.LostFrom == InService:
		s.observeLost(*m, backend.Instance{State: backend.Running})
	case m.State == TerminateHooks && m.Chosen != "":
		s.returnToService(*m, "it was assigned work")
	default:
		return false
	}
	return true
}

// memberFor returns the member that a request may have now, or nil.
func (s *Step) memberFor(ask Ask, want Want) (*Member, error) {
	m := s.first(withRoom, "")
	if ask.Instance != "" {
		named, err := s.Find(ask.Instance)
		if err != nil {
			return nil, err
		}
		m = &named
	}
	switch {
	case ask.Assigned && (m.Leaving() || m.Warm || !m.Reachable()):
		return nil, m.tooLate()
	case ask.Assigned, m != nil && m.room() > 0 && (want.Offered || s.Available > s.offered):
		return m, nil
	}
	return nil, nil
}

func (s *Step) startSession(ask Ask, want Want, m *Member) Session {
	session := Session{Claim: ask.Claim, Generation: s.serial(), Instance: m.ID, Started: s.Now}
	if want.ID != "" {
		session.Asked = want.Asked
		s.countIfLate(&want)
		s.Wants.Delete(ask.ID)
	}
	if wait := session.Wait(); wait > s.Head.LongestWait {
		s.editHead(func(h *Head) { h.LongestWait = wait })
	}
	for s.slots[m.ID][session.Slot] != "" {
		session.Slot++
	}
	if ask.TTL > 0 {
		session.Expiry = s.restart(Timer{Period: ask.TTL})
	}
	s.Sessions.Put(ask.ID, session)
	s.edit(m.ID, func(m *Member) { m.Sessions, m.Served = m.Sessions+1, m.Served+1 })
	return session
}

// restart returns a session's timer, set again. It ends after every stored
// disturbance, so that a clock which is behind cannot make earlier ones use up its
// grace, and it differs from the last, so that every replica sees the renewal.
func (s *Step) restart(expiry Timer) Timer {
	fresh := s.after(expiry.Period)
	if last := times.Latest(s.disturbances...); last.After(s.Now) {
		fresh.At = times.Latest(last.Add(expiry.Period), expiry.At.Add(time.Nanosecond))
	}
	return fresh
}

// Wait returns how long the session waited for its slot.
func (session Session) Wait() time.Duration {
	return max(session.Started.Sub(cmp.Or(session.Asked, session.Started)), 0)
}

// serial returns a number greater than any before. Following the clock keeps
// that true after a restored backup, or in a group that is created again.
func (s *Step) serial() int64 {
	s.editHead(func(h *Head) { h.Serial = max(h.Serial+1, s.Now.UnixMicro()) })
	return s.Head.Serial
}

// asideKey is the key of a session whose ID is free for a later one. No ID has
// a control character.
func asideKey(id string, generation int64) string {
	return id + "\n" + strconv.FormatInt(generation, 10)
}

// findSession returns one generation of a session, and its key.
func (s *Step) findSession(id string, generation int64) (key string, session Session, ok bool) {
	if session, ok = s.Sessions.Get(id); ok && session.Generation == generation {
		return id, session, true
	}
	key = asideKey(id, generation)
	session, ok = s.Sessions.Get(key)
	return key, session, ok
}

// Release ends a session, unless that generation has ended already. Discard
// also has its instance replaced once any other sessions on it have ended.
func (s *Step) Release(id string, generation int64, discard bool) {
	key, session, ok := s.findSession(id, generation)
	if !ok {
		return
	}
	s.endSession(key, session, SessionReleased)
	if s.members[session.Instance] != nil && (discard || !session.Suspended) {
		s.edit(session.Instance, func(m *Member) {
			m.Sessions = max(m.Sessions-1, 0)
			m.Discarded = m.Discarded || discard
		})
	}
	s.NoteByActor("Ending session "+id, session.Instance)
}

// endSession moves a session to the history, where a suspended one is already.
func (s *Step) endSession(key string, session Session, state SessionState) {
	s.Sessions.Delete(key)
	if !session.Suspended {
		session.Expiry = Timer{}
		s.Ended.Append(s.Now, EndedSession{session, s.Now, state})
	}
}

// Renew restarts a session's expiry.
func (s *Step) Renew(id string, generation int64) (Session, error) {
	key, session, ok := s.findSession(id, generation)
	if !ok || session.Suspended {
		return Session{}, fmt.Errorf("%w: session %q has ended", fleetkit.ErrNotFound, id)
	}
	if !session.Expiry.IsZero() {
		session.Expiry = s.restart(session.Expiry)
		s.Sessions.Put(key, session)
	}
	return session, nil
}

func (s *Step) expireSession(key string) {
	session, _ := s.Sessions.Get(key)
	s.endSession(key, session, SessionExpired)
	s.edit(session.Instance, func(m *Member) { m.Sessions-- })
	s.Emit(fmt.Sprintf("session %s expired", session.ID),
		fleetkit.SessionEnded{ID: session.ID, Generation: session.Generation, Instance: session.Instance, Expired: true})
}

// removeSpent removes the members that have served their last session.
func (s *Step) removeSpent() {
	for m := s.first(spentIdle, ""); m != nil && s.removeByChoice(m, forSessions, string(forSessions)); {
		m = s.first(spentIdle, "")
	}
}
