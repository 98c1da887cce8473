package sim_test

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/fleet"
)

// ledger is what callers have been told.
type ledger struct {
	commits  map[string]int // by partition
	facts    map[string]fact
	sessions map[string]*holding
}

// span is the time from the first try of a call to its answer.
type span struct{ from, to time.Time }

// stands reports whether a call was made, and no restore can have undone it.
func (s *sim) stands(call span) bool { return !call.to.IsZero() && !s.undone(call.from, call.to) }

// fact is something acknowledged, which a reader of the store must see.
type fact struct {
	span
	holds func() bool
	// It was last checked when its partition had had this many commits.
	partition string
	checked   int
}

// checkFacts checks those whose partitions have changed or, afresh, all.
func (s *sim) checkFacts(afresh bool) {
	for _, name := range slices.Sorted(maps.Keys(s.facts)) {
		f := s.facts[name]
		if written := s.commits[f.partition]; (afresh || written != f.checked) && s.stands(f.span) {
			if f.checked = written; !f.holds() {
				s.fail(5, "the store does not show %s as acknowledged at %v", name, f.to.Sub(s.began))
			}
			s.facts[name] = f
		}
	}
}

// maxGraces is how many disruptions between renewals are sure to give a fresh period.
const maxGraces = 3

// holding is a session that its holder has not given back.
type holding struct {
	fleet.Session
	span
	ttl time.Duration
	// fresh is the last time from which it is owed a whole TTL.
	fresh time.Time
	// disruptions is how many there had been when it was last renewed.
	disruptions int
	// lost means that the store has given it up with its instance. Its holder is
	// still at work there.
	lost bool
	// overdue is for how long a manager has been able to expire it.
	overdue time.Duration
}

func (h *holding) lapsed() bool { return h.ttl > 0 && time.Since(h.fresh) >= h.ttl }

// endSpentGraces follows a jump forward, which passes the deadline of any session
// that has no fresh period left to come.
func (s *sim) endSpentGraces() {
	for _, h := range s.sessions {
		if s.disruptions-h.disruptions > maxGraces {
			h.fresh = time.Now().Add(-h.ttl)
		}
	}
}

// inUse returns a session whose holder is at work on an instance, if there is one.
func (s *sim) inUse(m *machine) string {
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		if h := s.sessions[id]; h.Instance == m.id && s.stands(h.span) && !h.lapsed() && !s.down(m) {
			return id
		}
	}
	return ""
}

// checkSessions looks for each held session in the store. While no replica can
// reach that, nobody can renew one, so its period starts again, a few times.
func (s *sim) checkSessions() {
	if len(s.sessions) == 0 {
		return
	}
	unreachable := !slices.ContainsFunc(s.processes(), func(p *process) bool { return !p.inOutage })
	handle, err := s.auditor.fleet.Pool(s.ctx, pool)
	if err != nil {
		s.fail(5, "the pool is gone: %v", err)
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		h := s.sessions[id]
		if h.lost {
			continue
		}
		stored, err := handle.Session(s.ctx, id)
		if err == nil && stored.Generation == h.Generation && stored.Instance == h.Instance && stored.Slot == h.Slot {
			if unreachable && s.stands(h.span) && s.disruptions-h.disruptions <= maxGraces {
				h.fresh = time.Now()
			}
			s.checkExpiry(h)
			continue
		}
		m := s.machine(h.Instance)
		if m.denied.holds(evidenceLife) && !s.down(m) && s.stands(h.span) && !h.lapsed() {
			h.lost = true
			continue
		}
		delete(s.sessions, id)
		switch {
		case !s.stands(h.span) || h.lapsed() || s.down(m) || m.wronglyReported():
		case m.condemned && !s.restored.IsZero(): // The restored store thought it alive.
		case h.ttl > 0:
			s.fail(4, "session %s ended %v into a period of %v", id, time.Since(h.fresh), h.ttl)
		default:
			s.fail(5, "session %s on %s is gone", id, h.Instance)
		}
	}
}

// checkExpiry requires that restarts do not keep an abandoned session for ever.
// It counts only time in which the one process of an exclusive store was at work.
func (s *sim) checkExpiry(h *holding) {
	if p := s.hosts[0].process; !h.lapsed() || s.machine(h.Instance).denied.ever() || s.jumped || !s.restored.IsZero() {
		h.overdue = 0
	} else if !s.shared && p != nil && p.resumed == nil && p.work.Err() == nil && !p.cutOff {
		h.overdue += min(s.lastStep, h.ttl/4)
	}
	if h.overdue > 4*h.ttl {
		s.fail(4, "session %s, of a period of %v, has had %v of grace", h.ID, h.ttl, h.overdue)
	}
}

// checkSlotIsFree judges a session that has just been given a slot.
func (s *sim) checkSlotIsFree(h *holding) {
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		if other := s.sessions[id]; other.Instance == h.Instance && other.Slot == h.Slot && s.stands(other.span) && s.stands(h.span) && !other.lapsed() && !h.lapsed() {
			s.fail(3, "session %s is given the slot on %s where %s is at work", h.ID, h.Instance, id)
		}
	}
}
