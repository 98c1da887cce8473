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

// holding is a session that its holder has not given back.
type holding struct {
	fleet.Session
	span
	ttl time.Duration
	// fresh is the last time from which it is owed a whole TTL.
	fresh time.Time
}

func (h *holding) lapsed() bool { return h.ttl > 0 && time.Since(h.fresh) >= h.ttl }

// inUse returns a session that an instance serves, if there is one. A provider
// that denies an instance looks just like one that has lost it, so that ends
// its sessions.
func (s *sim) inUse(m *machine) string {
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		if h := s.sessions[id]; h.Instance == m.id && s.stands(h.span) && !h.lapsed() && !m.denied {
			return id
		}
	}
	return ""
}

// checkSessions looks for each held session in the store. While no replica can
// reach that, nobody can renew one, so its period starts again.
func (s *sim) checkSessions() {
	if len(s.sessions) == 0 {
		return
	}
	unreachable := !slices.ContainsFunc(s.processes(), func(p *process) bool { return !p.cutOff })
	handle, err := s.auditor.fleet.Pool(s.ctx, pool)
	if err != nil {
		s.fail(5, "the pool is gone: %v", err)
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		h := s.sessions[id]
		stored, err := handle.Session(s.ctx, id)
		if err == nil && stored.Generation == h.Generation && stored.Instance == h.Instance && stored.Slot == h.Slot {
			if unreachable && s.stands(h.span) {
				h.fresh = time.Now()
			}
			continue
		}
		delete(s.sessions, id)
		switch m := s.machine(h.Instance); {
		case !s.stands(h.span) || h.lapsed() || m.harmed || m.denied:
		case m.condemned && !s.restored.IsZero(): // The restored store thought it alive.
		case h.ttl > 0:
			s.fail(4, "session %s ended %v into a period of %v", id, time.Since(h.fresh), h.ttl)
		default:
			s.fail(5, "session %s on %s is gone", id, h.Instance)
		}
	}
}
