package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// impairedFor is how long an instance may fail the provider's checks.
	impairedFor = 3 * time.Minute
	// leastForDoubt is the fewest failing members that can put the checks in doubt.
	leastForDoubt = 3
)

// HealthState is the part of a [Member] that is about whether it works.
type HealthState struct {
	// Suspected is when a look-up first showed it missing or stopped.
	Suspected time.Time `json:"Doubted,omitzero"`
	// Impaired and Unresponsive are since when it has failed the provider's
	// checks and the host's probe. Either keeps new sessions off it.
	Impaired     time.Time `json:",omitzero"`
	Unresponsive time.Time `json:",omitzero"`
	ProbeError   string    `json:",omitzero"`
	// Judged means that it has failed a check for too long. It is then Unhealthy,
	// and replaced when its turn comes, unless it is Excused because most
	// members fail too.
	Judged    bool `json:",omitzero"`
	Unhealthy bool `json:",omitzero"`
	Excused   bool `json:",omitzero"`
	// Failed says why it must go at once.
	Failed string `json:",omitzero"`
}

func (m *Member) failsChecks() bool { return !m.Impaired.IsZero() || !m.Unresponsive.IsZero() }

func (s *Step) inGrace(m *Member) bool {
	return m.State != InService || s.Now.Sub(m.Since) < s.Rules.HealthGrace
}

// failedTooLong reports whether a check that began to fail at a time has done so
// for a limit, not counting the member's grace period.
func (s *Step) failedTooLong(m *Member, since time.Time, limit time.Duration) bool {
	return s.Now.Sub(times.Latest(since, m.Since.Add(s.Rules.HealthGrace))) >= limit
}

// failureIsNews reports whether noteFailedCheck would change the member.
func (s *Step) failureIsNews(m *Member, since time.Time, limit time.Duration) bool {
	if m.State != InService || !s.Head.Allows(ProcessHealthCheck) {
		return false
	}
	return since.IsZero() || !m.Unhealthy && (!m.Judged || !m.Excused) && s.failedTooLong(m, since, limit)
}

// noteFailedCheck takes in one failure of a check. Since is the member's field
// for that check.
func (s *Step) noteFailedCheck(m *Member, since *time.Time, limit time.Duration) {
	switch {
	case !s.failureIsNews(m, *since, limit):
	case since.IsZero():
		*since = s.Now
	default:
		// Checks take minutes, so one that fails them by soon after its warm-up
		// has never shown itself healthy.
		if since.Sub(m.Since) <= max(s.Head.Refresh.Warmup, s.Rules.HealthGrace)+limit {
			s.countAgainstRefresh(m)
		}
		m.Judged, m.Unhealthy = true, !m.Excused
	}
}

func (s *Step) noteImpaired(m *Member) { s.noteFailedCheck(m, &m.Impaired, impairedFor) }

func (m *Member) noteNotImpaired() {
	m.Impaired = time.Time{}
	m.liftVerdict()
}

func (m *Member) noteResponsive() {
	m.Unresponsive, m.ProbeError = time.Time{}, ""
	m.liftVerdict()
}

func (m *Member) liftVerdict() {
	if !m.failsChecks() {
		m.Judged, m.Unhealthy = false, false
	}
}

// Probed returns the members that the host's probe applies to, oldest first.
func (x *Index) Probed() []*Member {
	return slices.DeleteFunc(x.everyMember(), func(m *Member) bool { return m.State != InService })
}

// ProbeIsNews reports whether a probe's result would change a member.
func (s *Step) ProbeIsNews(id string, failure error) bool {
	m := s.Member(id)
	switch {
	case m == nil || s.Rules.Probe == nil:
		return false
	case failure == nil:
		return !m.Unresponsive.IsZero()
	default:
		return s.failureIsNews(m, m.Unresponsive, s.Rules.Probe.Tolerance)
	}
}

// NoteProbe takes in a probe's result.
func (s *Step) NoteProbe(id string, failure error) {
	if !s.ProbeIsNews(id, failure) {
		return
	}
	s.edit(id, func(m *Member) {
		if failure == nil {
			m.noteResponsive()
			return
		}
		m.ProbeError = clip(failure.Error())
		s.noteFailedCheck(m, &m.Unresponsive, s.Rules.Probe.Tolerance)
	})
}

func (x *Index) doubtsChecks() bool { return x.Failing >= leastForDoubt && 2*x.Failing > x.Checked }

// HealthDoubt explains why failing members are being kept, or is nil.
func (x *Index) HealthDoubt() error {
	if !x.doubtsChecks() {
		return nil
	}
	return fmt.Errorf("%d of the %d instances in service fail their health checks, so the checks are in doubt and none is replaced",
		x.Failing, x.Checked)
}

// weighHealthChecks excuses the failing members while they are the majority,
// since a broken check is then likelier than so many broken machines. When the
// doubt ends, those that still fail get the whole time limit again.
func (s *Step) weighHealthChecks() {
	if s.doubtsChecks() {
		for _, m := range s.sorted(set{kind: failing}) {
			s.edit(m.ID, func(m *Member) { m.Excused, m.Judged, m.Unhealthy = true, m.Judged || m.Unhealthy, false })
		}
		return
	}
	for _, m := range s.sorted(set{kind: excused}) {
		s.edit(m.ID, func(m *Member) {
			m.Excused = false
			for _, since := range []*time.Time{&m.Impaired, &m.Unresponsive} {
				if !since.IsZero() {
					*since = s.Now
				}
			}
		})
	}
}

// HealthProblem says which check a member is failing, or is empty.
func (m *Member) HealthProblem() string {
	switch {
	case !m.Unresponsive.IsZero():
		return withDetail("its probe fails", m.ProbeError)
	case !m.Impaired.IsZero():
		return "the provider reports it as impaired"
	}
	return ""
}

// SetHealth takes a caller's word on a member. It reports a conflict if the
// member is in its grace period, unless told to ignore that.
func (s *Step) SetHealth(id string, healthy, ignoreGrace bool) error {
	m, err := s.Find(id)
	switch {
	case err != nil:
		return err
	case m.Leaving() && !healthy:
		s.insistOnRemoval(m)
		return nil
	case !m.staying():
		return m.tooLate()
	case healthy:
		m.HealthState = HealthState{Suspected: m.Suspected}
		s.NoteByActor("Marking instance "+id+" healthy", id)
	case !ignoreGrace && s.inGrace(&m):
		return fmt.Errorf("%w: instance %q has not been in service for its grace period", fleetkit.ErrConflict, id)
	default:
		m.Failed = "a caller marked it unhealthy"
		s.NoteByActor("Marking instance "+id+" unhealthy", id)
	}
	s.save(m)
	return nil
}

// removeFailed removes, all at once, the members that are dead or that a
// caller marked. Neither sessions nor protection keep them.
func (s *Step) removeFailed() {
	for m := s.first(failedNow, ""); m != nil && s.enabled(forHealth); m = s.first(failedNow, "") {
		s.remove(*m, m.Failed, true)
	}
}
