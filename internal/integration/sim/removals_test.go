package sim_test

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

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
	if strings.HasPrefix(partition, "fleet/") {
		for _, m := range s.followMembers(records) {
			s.checkRemoval(who+" decides to remove", m)
		}
	}
}

// followMembers notes what records say of instances, and returns those that have
// begun to leave.
func (s *sim) followMembers(records []backend.Record) (removed []*machine) {
	for _, r := range records {
		id, ok := strings.CutPrefix(r.Key, "member/")
		if !ok {
			continue
		}
		var stored struct {
			State fleet.State
			Trial bool
		}
		if r.Value != nil {
			require.NoError(s.t, json.Unmarshal(r.Value, &stored))
		}
		m, leaving := s.machine(id), stored.State == fleet.Terminating || stored.State == fleet.AwaitingTerminateHooks
		if leaving && !m.leaving && !m.condemned {
			removed = append(removed, m)
		}
		m.trial = m.trial || stored.Trial
		m.counted, m.leaving = stored.State == fleet.Pending || stored.State == fleet.InService, leaving || m.leaving && r.Value == nil
	}
	return removed
}

// readMembers follows a restore.
func (s *sim) readMembers() {
	for _, m := range s.all {
		m.counted = m.counted && m.group != fixed
	}
	stored, err := s.main.Read(s.ctx, "fleet/"+fixed, backend.Revision{})
	require.NoError(s.t, err)
	s.followMembers(stored.Records)
}

// countFixed returns how many of the fixed group's instances pass a test.
func (s *sim) countFixed(pass func(*machine) bool) (n int) {
	for _, m := range s.all {
		if m.group == fixed && pass(m) {
			n++
		}
	}
	return n
}

// checkRemoval judges a decision to remove an instance.
func (s *sim) checkRemoval(verb string, m *machine) {
	s.takeCensus() // the last may be from before this instance was late to boot
	switch {
	case m.foreign:
		s.fail(3, "%s %s, which is not ours", verb, m.id)
	case m.asked || s.stray(m) || s.down(m) || m.wronglyReported():
	case s.inUse(m) != "":
		s.fail(3, "%s %s, which serves session %s", verb, m.id, s.inUse(m))
	case s.stands(m.standby):
		s.fail(3, "%s %s, which is in standby", verb, m.id)
	case m.lateToBoot.holds(evidenceLife):
	case m.impaired.holds(evidenceLife):
		s.checkPace(verb, m)
	case s.stands(m.protected):
		s.fail(3, "%s %s, which is protected", verb, m.id)
	case m.group == fixed && s.countFixed(func(m *machine) bool { return m.counted }) < fixedSize:
		s.fail(4, "%s %s, which is needed, with nothing against it but bad listings, if that", verb, m.id)
	}
}

// checkPace requires that the fixed group loses one impaired instance at a time:
// the next only once another has come to run.
func (s *sim) checkPace(verb string, m *machine) {
	if m.group != fixed || !s.restored.IsZero() {
		return
	}
	replacements := s.countFixed(func(m *machine) bool { return m.ran }) - fixedSize
	if s.replacedSick > max(replacements, 0) {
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
