package plan

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

// impairedFor is how long an instance may fail the provider's checks.
const impairedFor = 3 * time.Minute

func (s *Step) inGrace(m *Member) bool {
	return m.State != InService || s.Now.Sub(m.Since) < s.Rules.HealthGrace
}

// impairmentIsNews reports whether noteImpaired would change the member.
func (s *Step) impairmentIsNews(m *Member) bool {
	return !m.Unhealthy && !s.inGrace(m) && s.Head.Allows(ProcessHealthCheck) &&
		(m.Impaired.IsZero() || s.Now.Sub(m.Impaired) >= impairedFor)
}

func (s *Step) noteImpaired(m *Member) {
	if m.Impaired.IsZero() {
		m.Impaired = s.Now
	}
	if m.Unhealthy || s.Now.Sub(m.Impaired) < impairedFor {
		return
	}
	// The provider's checks take minutes, so one that fails them by soon after its
	// warm-up has never shown itself healthy.
	trial := max(s.Head.Refresh.Warmup, s.Rules.HealthGrace) + impairedFor
	if m.Impaired.Sub(m.Since) <= trial {
		s.blameRefresh(m)
	}
	m.Unhealthy = true
}

// SetHealth takes a caller's word on a member. It reports a conflict if the
// member is in its grace period, unless told to ignore that.
func (s *Step) SetHealth(id string, healthy, ignoreGrace bool) error {
	m, err := s.Find(id)
	switch {
	case err != nil:
		return err
	case m.Leaving() && healthy:
		return m.tooLate()
	case m.Leaving():
		return nil
	case healthy:
		m.Failed, m.Unhealthy, m.Impaired = "", false, time.Time{}
	case !ignoreGrace && s.inGrace(&m):
		return fmt.Errorf("%w: instance %q has not been in service for its grace period", fleetkit.ErrConflict, id)
	default:
		m.Failed = "a caller marked it unhealthy"
	}
	s.save(m)
	return nil
}

// removeFailed removes, all at once, the members that are dead or that a
// caller marked. Neither sessions nor protection keep them.
func (s *Step) removeFailed() {
	for m := s.first(failedNow, ""); m != nil && s.enabled(forHealth); m = s.first(failedNow, "") {
		s.expel(*m, m.Failed, true)
	}
}
