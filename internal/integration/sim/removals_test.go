package sim_test

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// evidenceLife is for how long a manager may act on what the provider said: the
// longest pause or outage, and a poll.
const evidenceLife = 200 * time.Second

func (m *machine) wronglyReported() bool { return time.Since(m.misreported) < evidenceLife }

// checkDecisions judges each removal when it is stored, by what is true of the
// machine then. The order may reach the provider hours later.
func (s *sim) checkDecisions(who, partition string, records []backend.Record) {
	for _, r := range records {
		id, ok := strings.CutPrefix(r.Key, "member/")
		if !ok || r.Value == nil || !strings.HasPrefix(partition, "fleet/") {
			continue
		}
		var stored struct{ State fleet.State }
		if err := json.Unmarshal(r.Value, &stored); err != nil {
			s.t.Error(err)
		}
		m, leaving := s.machine(id), stored.State == fleet.Terminating || stored.State == fleet.AwaitingTerminateHooks
		if leaving && !m.leaving && !m.condemned {
			s.checkRemoval(who+" decides to remove", m)
		}
		m.leaving = leaving
	}
}

// checkRemoval judges a decision to remove an instance.
func (s *sim) checkRemoval(verb string, m *machine) {
	s.takeCensus() // the last may be from before this instance was late to boot
	switch {
	case m.asked || s.stray(m) || s.down(m) || m.wronglyReported():
	case s.inUse(m) != "":
		s.fail(3, "%s %s, which serves session %s", verb, m.id, s.inUse(m))
	case m.lateToBoot.holds(evidenceLife):
	case m.impaired.holds(evidenceLife):
		s.checkPace(verb, m)
	case s.stands(m.protected):
		s.fail(3, "%s %s, which is protected", verb, m.id)
	case m.group != fixed:
	case s.returned == 0:
		s.fail(4, "%s %s, with nothing against it but bad listings, if that", verb, m.id)
	default:
		s.returned--
	}
}

// checkPace requires that the fixed group loses one impaired instance at a time:
// the next only once another has come to run.
func (s *sim) checkPace(verb string, m *machine) {
	if m.group != fixed || !s.restored.IsZero() {
		return
	}
	replacements := -fixedSize
	for _, other := range s.all {
		if other.group == fixed && other.ran {
			replacements++
		}
	}
	if s.replacedSick > max(replacements, 0)+s.returned {
		s.fail(7, "%s %s, though %d were removed before it and only %d have taken their place", verb, m.id, s.replacedSick, replacements)
	}
	s.replacedSick++
}

// checkOrder judges a request to terminate or stop an instance.
func (s *sim) checkOrder(who, verb string, m *machine) {
	switch {
	case m.foreign:
		s.fail(3, "%s asks to %s %s, which is not ours", who, verb, m.id)
	case m.condemned:
	case s.unrecorded(m):
		s.fail(3, "%s asks to %s %s, which the restored store does not know", who, verb, m.id)
	case verb == "stop":
		s.checkRemoval(who+" asks to stop", m)
	case !m.leaving && s.restored.IsZero():
		s.fail(1, "%s asks to terminate %s, which was never stored", who, m.id)
	case s.inUse(m) != "" && !m.asked && !m.wronglyReported():
		s.fail(3, "%s asks to terminate %s, which serves session %s", who, m.id, s.inUse(m))
	}
}
