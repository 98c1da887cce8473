package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// failingAfter instances must fail before an offering is Failing, or a
	// quarter of those that it has if that is more.
	failingAfter = 3
	// An instance that dies within these of entering service has failed.
	youngAge, youngSpotAge = 5 * time.Minute, 30 * time.Minute
	// usefulLifetime is the least for which a spot instance is better than none.
	usefulLifetime = 2 * time.Minute
	// noticePeriod is how long an instance is taken to outlive its notice.
	noticePeriod = 2 * time.Minute
	// eventSpan is the longest that the deaths of one event take to be noticed.
	eventSpan = time.Minute
)

// window is how long failures are added up.
func (b *Backoff) window() time.Duration { return backoffMemory + failingAfter*b.Lifetime }

// reclaimed reports whether the offering's instances work until the provider
// takes them back.
func (b *Backoff) reclaimed() bool { return b.Market == backend.Spot && b.Lifetime >= usefulLifetime }

// offeringOf returns a member's offering as the recipe names it.
func (s *Step) offeringOf(m *Member) Offering {
	o := Offering{m.Zone, m.Market, m.Type}
	if s.recipe()[0].Type == "" {
		o.Type = ""
	}
	return o
}

// noteDeparture learns from a member that is leaving service, or will never
// reach it. Fault means that the group did not choose that.
func (s *Step) noteDeparture(m *Member, cause string, fault bool) {
	if !s.recipe().made(m.cohort()) {
		return // It says nothing about what would be launched now.
	}
	b := s.backoff(s.offeringOf(m))
	served := m.State == InService && !m.Noticed // A notice is counted when it comes.
	released := !fault && !m.busy()
	finished := served && m.spent() && (released || !s.releasedElsewhere(m))
	if served && m.spent() {
		s.countRelease(m, released)
		cause = "it went before its last session was released"
	}
	// One that the provider has only stopped listing may not have died.
	died := served && !finished && (fault && m.Suspected.IsZero() || m.Unhealthy)
	switch {
	case m.arriving() && fault:
		s.noteFailedBoot(b, m, "an instance failed: "+cause)
	case died && s.young(m):
		s.noteEarlyDeath(b, m, max(s.Now.Sub(m.Since), time.Second), cause)
	case finished && !m.Discarded && b.Lifetime > 0 && (released && !b.Failing || b.Candidate == m.ID):
		s.noteSuccess(b)
	case b.Candidate == m.ID:
		b.Candidate, b.Proof = "", Timer{}
		s.putBackoff(b)
	}
}

func (s *Step) young(m *Member) bool {
	age := s.Now.Sub(m.Since)
	return age < youngAge || m.Market == backend.Spot && age < youngSpotAge || m.warming()
}

// countNotices learns from the members that the provider is about to take back.
func (s *Step) countNotices() {
	for _, id := range slices.Sorted(maps.Keys(s.uncountedNotices)) {
		if m := s.members[id]; s.young(m) && s.recipe().made(m.cohort()) {
			s.noteEarlyDeath(s.backoff(s.offeringOf(m)), m, s.Now.Sub(m.Since)+noticePeriod, "the provider took it back")
		}
		s.edit(id, func(m *Member) { m.NoticeCounted = true })
	}
}

func (s *Step) noteFailedBoot(b Backoff, m *Member, reason string) {
	if m.Trial && !b.Failing {
		return // It was counted when it became late, or a later one has succeeded.
	}
	s.addFailure(&b, reason)
	switch {
	case !b.Failing:
		b.Failing = s.tooManyFailures(&b, m)
		if !b.Waiting {
			b.Waiting, b.Timer = true, s.pause(firstBackoff, longestBackoff, min(b.Failures, failingAfter))
		}
	case !b.Waiting && m.Trial:
		b.Waiting, b.Timer = true, s.trialPause(&b)
	}
	s.putBackoff(b)
}

// noteEarlyDeath blames an offering only once deaths go on, or a replacement has
// died too, since one event can take many instances.
func (s *Step) noteEarlyDeath(b Backoff, m *Member, age time.Duration, cause string) {
	s.addFailure(&b, fmt.Sprintf("an instance failed within %v of entering service: %s", age.Truncate(time.Minute)+time.Minute, cause))
	b.Lifetime, b.Candidate, b.Proof = max(b.Lifetime, age), "", Timer{}
	evidence := b
	for _, other := range s.backoffs { // A spot type that is short is often short in every zone.
		if b.reclaimed() && other.reclaimed() && other.Failures > 0 && other.Type == b.Type && other.Zone != b.Zone {
			evidence.Failures, evidence.Since = evidence.Failures+1, times.Earliest(evidence.Since, other.Since)
		}
	}
	repeated := !m.Launched.Before(b.Since) || s.Now.Sub(evidence.Since) > eventSpan+s.Staleness
	if !b.Failing && repeated && s.tooManyFailures(&evidence, m) {
		b.Failing, b.Waiting, b.Timer = true, true, s.trialPause(&b)
	}
	s.putBackoff(b)
}

func (s *Step) addFailure(b *Backoff, reason string) {
	if !b.Failing && (b.Failures == 0 || s.Now.Sub(b.Since).Abs() > b.window()) {
		b.Failures, b.Since, b.Lifetime, b.Trials = 0, s.Now, 0, 0
	}
	b.Failures++
	b.Reason, b.Kind, b.Updated, b.QuotaLevel, b.Quota = clip(reason), "", s.Now, 0, false
}

func (s *Step) tooManyFailures(b *Backoff, m *Member) bool {
	return b.Failures >= max(failingAfter, s.keptBy[Offering{m.Zone, m.Market, m.Type}]/m.Weight/4)
}

// countSuccess learns from a member that has become ready. The caller saves it.
func (s *Step) countSuccess(m *Member) {
	if m.Trial { // It may make a surplus, for which no change of the desired capacity is to blame.
		s.editHead(func(h *Head) { h.Cause = "" })
	}
	promoted := m.Promoted
	m.LaunchState = LaunchState{}
	if !s.recipe().made(m.cohort()) {
		return
	}
	if !promoted {
		s.noteBootTime(m)
	}
	switch b := s.backoff(s.offeringOf(m)); {
	case b.Lifetime == 0 && (b.Failures > 0 || b.Failing):
		s.noteSuccess(b)
	case b.Failing && b.Candidate == "":
		b.Candidate, b.Proof = m.ID, s.after(b.Lifetime+max(b.Lifetime/2, 30*time.Second)+s.Staleness)
		s.putBackoff(b)
	}
}

// noteSuccess takes one failure off. After a trial, one more failure is enough
// to make the offering Failing again.
func (s *Step) noteSuccess(b Backoff) {
	if b.Failing {
		b.Failures, b.Since = failingAfter, s.Now
	}
	b.Failures, b.Failing, b.Candidate, b.Proof = max(b.Failures-1, 0), false, "", Timer{}
	b.Waiting = b.Waiting && b.Count > 0
	s.putOrForget(b)
}

// endProof judges a candidate that has had time to outlive those that died.
func (s *Step) endProof(key string) {
	b, _ := s.Backoffs.Get(key)
	if m := s.Member(b.Candidate); m != nil && !m.Leaving() && !m.Noticed && m.Failed == "" {
		s.noteSuccess(b)
		return
	}
	b.Candidate, b.Proof = "", Timer{}
	s.putBackoff(b)
}
