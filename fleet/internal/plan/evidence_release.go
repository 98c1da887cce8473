package plan

import "slices"

const (
	// convincingRun releases in a row are not chance. The head keeps the runs of
	// maxReleaseRuns offerings.
	convincingRun, maxReleaseRuns = 10, 8
)

// ReleaseRun counts an offering's instances in a row whose last session was
// released while they still ran.
type ReleaseRun struct {
	Offering
	Count int
}

// releasedElsewhere reports whether other offerings show that the pool's
// instances outlive their last session. Otherwise one that goes during it may
// have powered itself off when its work was done.
func (s *Step) releasedElsewhere(m *Member) bool {
	return slices.ContainsFunc(s.Head.ReleaseRuns, func(r ReleaseRun) bool {
		usable := s.usesZone(r.Zone) && slices.Contains(s.markets(true), r.Market) && s.standing(r.Offering) == trusted
		return usable && r.Count == convincingRun && r.Offering != s.offeringOf(m)
	})
}

func (s *Step) countRelease(m *Member, released bool) {
	runs, run := s.Head.ReleaseRuns, ReleaseRun{Offering: s.offeringOf(m)}
	same := func(r ReleaseRun) bool { return r.Offering == run.Offering }
	if i := slices.IndexFunc(runs, same); i >= 0 {
		run = runs[i]
	}
	if !released && run.Count == 0 || released && run.Count == convincingRun {
		return
	}
	runs = slices.DeleteFunc(slices.Clone(runs), same)
	if released {
		runs = append(runs[max(len(runs)-maxReleaseRuns+1, 0):], ReleaseRun{run.Offering, run.Count + 1})
	}
	s.editHead(func(h *Head) { h.ReleaseRuns = runs })
}
