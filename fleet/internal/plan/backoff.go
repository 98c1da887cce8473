package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	firstBackoff, longestBackoff = 10 * time.Second, 5 * time.Minute
	// backoffMemory is how long a failure counts after its pause has ended.
	backoffMemory = 15 * time.Minute
	// probeAfter instances in a row must fail before launches go one at a time.
	probeAfter   = 5
	longestProbe = time.Hour
)

func (o Offering) key() string { return fmt.Sprintf("%q%s%q", o.Zone, o.Market, o.Type) }

// backOff pauses launches of an offering, for longer each time.
func (s *Step) backOff(o Offering, reason string) {
	b := orZero(s.backoffs[o])
	if b.Waiting {
		return
	}
	s.Backoffs.Put(o.key(), Backoff{
		Offering: o, Count: b.Count + 1, Reason: reason,
		Waiting: true, Timer: s.pause(firstBackoff, longestBackoff, b.Count+1),
	})
}

func (s *Step) endBackoff(key string) {
	b, _ := s.Backoffs.Get(key)
	if !b.Waiting {
		s.Backoffs.Delete(key)
		return
	}
	b.Waiting, b.Timer = false, s.after(backoffMemory)
	s.Backoffs.Put(key, b)
}

// forgetFailures gives launches a clean start.
func (s *Step) forgetFailures() {
	s.endStreak()
	for _, o := range slices.Collect(maps.Keys(s.backoffs)) {
		s.Backoffs.Delete(o.key())
	}
}

// Obstacle returns the reason for the newest backoff that is in force, if any.
func (x *Index) Obstacle() string {
	avoided := x.Avoided()
	if len(avoided) == 0 {
		return ""
	}
	began := func(b *Backoff) time.Time { return b.Timer.At.Add(-b.Timer.Period) }
	return slices.MaxFunc(avoided, func(a, b *Backoff) int { return began(a).Compare(began(b)) }).Reason
}

func (s *Step) waiting(o Offering) bool { return s.backoffs[o] != nil && s.backoffs[o].Waiting }

// available reports whether any type may be launched in a zone and market.
func (s *Step) available(o Offering) bool {
	return len(s.backoffs) == 0 ||
		slices.ContainsFunc(s.recipe(), func(c Choice) bool { return !s.waiting(Offering{o.Zone, o.Market, c.Type}) })
}

// troubled reports whether every type has lately failed in a zone and market.
func (s *Step) troubled(o Offering) bool {
	return !slices.ContainsFunc(s.recipe(), func(c Choice) bool { return s.backoffs[Offering{o.Zone, o.Market, c.Type}] == nil })
}

// offeringOf returns a member's offering as the recipe names it.
func (s *Step) offeringOf(m *Member) Offering {
	o := Offering{m.Zone, m.Market, m.Type}
	if s.recipe()[0].Type == "" {
		o.Type = ""
	}
	return o
}

// countFailure notes a member that failed to become ready.
func (s *Step) countFailure(m *Member, cause string) {
	if !s.recipe().made(m.cohort()) {
		return // It says nothing about what would be launched now.
	}
	s.backOff(s.offeringOf(m), fmt.Sprintf("instance %s failed: %s", m.ID, cause))
	s.editHead(func(h *Head) {
		if h.Failures++; h.Failures >= probeAfter && h.NextProbe.IsZero() {
			h.Probes++
			h.NextProbe = s.pause(2*firstBackoff, longestProbe, h.Probes)
		}
	})
	s.blameRefresh(m)
}

// countSuccess notes a member that became ready.
func (s *Step) countSuccess(m *Member) {
	if o := s.offeringOf(m); s.backoffs[o] != nil && !s.waiting(o) {
		s.Backoffs.Delete(o.key())
	}
	s.endStreak()
}

func (s *Step) endStreak() {
	if s.Head.Failures > 0 {
		s.editHead(func(h *Head) { h.Failures, h.Probes, h.NextProbe = 0, 0, Timer{} })
	}
}

// Probing reports whether so many instances in a row have failed that only one
// is launched at a time.
func (h Head) Probing() bool { return h.Failures >= probeAfter }

func (s *Step) probing() bool { return s.Head.Probing() }

func (s *Step) probeDue() bool {
	return s.Head.NextProbe.IsZero() && s.Unproven == 0 && s.inFlight().background == 0
}
