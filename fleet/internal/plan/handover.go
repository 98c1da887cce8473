package plan

// handOver has a pool's retiring members stop taking sessions once that is no
// loss, or cannot be helped. It follows fill, and reports whether any stopped.
func (s *Step) handOver() (changed bool) {
	for m := s.first(stillServing, ""); m != nil && s.mayStopServing(m); m = s.first(stillServing, "") {
		s.edit(m.ID, func(m *Member) { m.StillServing = false })
		changed = true
	}
	return changed
}

func (s *Step) mayStopServing(m *Member) bool {
	coming, unsupplied := s.Launching()+s.Arriving, s.Head.Desired > s.Kept+s.Launching()
	if unsupplied && (s.work.NeedOffers || s.Rules.Budget.Name != "" && s.work.budgetWanted > 0 && s.launchRoom() > 0) {
		return false // A launch is about to begin.
	}
	if m.room() == 0 || m.room() < s.Available {
		// Its replacement is either in service, or cannot be launched first.
		return s.StillServing-m.Weight >= coming-s.turnover()
	}
	// It has the last free slots, so it goes first only if nothing else can make room.
	othersGoing := s.Departing > 0 || !m.busy() && s.RetiringIdle > m.Weight
	return coming == 0 && (!unsupplied || (s.launchRoom() <= 0 || s.atQuota()) && !othersGoing)
}
