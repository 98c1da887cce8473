package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// lateTrial is when a trial is late, if no instance has booted to compare with.
	lateTrial = 2 * time.Minute
	// freshLookup is how old the look-up may be on which a late member is removed.
	freshLookup = 20 * time.Second
)

// noteBootTime keeps an upper estimate of how long instances take to run.
func (s *Step) noteBootTime(m *Member) {
	running := s.Now
	if m.State != Pending {
		running = m.Since
	}
	took := min(max(running.Sub(m.Began), time.Second), s.Rules.BootTimeout)
	if estimate := max(took, s.Head.SlowestBoot-s.Head.SlowestBoot/64); estimate != s.Head.SlowestBoot {
		s.editHead(func(h *Head) { h.SlowestBoot = estimate })
	}
}

// NoteLate stops counting on the members that a look-up shows still booting long
// after others had run. They keep their [Rules.BootTimeout].
func (s *Step) NoteLate(l Lookup) {
	for _, id := range l.IDs {
		m := s.Member(id)
		if m == nil || l.Found[id].State != backend.Booting || !m.Late && !s.pastUsualBoot(m, l.At) {
			continue
		}
		if !m.Late {
			s.putOnTrial(m, "an instance is taking far longer to boot than others did")
			s.edit(id, func(m *Member) { m.Late = true })
		}
		s.seenLate[id] = l.At
	}
}

// NoteUnanswered stops counting on the members that should have booted by now, in
// a zone that the provider will not answer about though it does about others.
// That is no evidence on which to remove them.
func (s *Step) NoteUnanswered(ids []string, at time.Time, err error) {
	for _, id := range ids {
		if m := s.Member(id); m != nil && s.pastUsualBoot(m, at) {
			s.putOnTrial(m, "an instance cannot be looked up: "+err.Error())
		}
	}
}

func (s *Step) pastUsualBoot(m *Member, at time.Time) bool {
	limit := 2*s.Head.SlowestBoot + time.Minute
	if s.Head.SlowestBoot == 0 {
		limit = lateTrial
	}
	measured := s.Head.SlowestBoot > 0 || m.Trial
	return m.State == Pending && m.Call == "" && measured && at.Sub(times.Latest(m.Began, s.rearmed)) >= limit+s.Staleness
}

func (s *Step) putOnTrial(m *Member, reason string) {
	if m.Trial {
		return
	}
	if s.recipe().made(m.cohort()) {
		s.noteFailedBoot(s.backoff(s.offeringOf(m)), m, reason)
	}
	s.edit(m.ID, func(m *Member) { m.Trial = true })
}

// removeLate gives up late members, newest first, to make room for some capacity.
// A blocked group keeps the oldest, in case boots have become slower everywhere.
func (s *Step) removeLate(units int, blocked bool) {
	if units <= 0 || len(s.trials) == 0 {
		return
	}
	late := slices.DeleteFunc(slices.SortedFunc(maps.Values(s.trials), newest), func(m *Member) bool { return !m.Late })
	if blocked && len(late) > 0 {
		late = late[:len(late)-1]
	}
	for _, m := range late {
		seen := s.seenLate[m.ID]
		fresh := s.Now.Sub(seen).Abs() <= freshLookup && !seen.Before(s.rearmed)
		if units <= 0 || !fresh {
			continue
		}
		removed := s.removeByChoice(m, forScaleIn, "it is late in booting, and its place is needed")
		if removed {
			units -= m.Weight
		}
	}
}
