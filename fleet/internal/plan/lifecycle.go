package plan

// boot begins a member's way into service or the warm pool. The caller saves it.
func (s *Step) boot(m *Member, cause string) {
	s.enter(m, Pending, "", false)
	m.Began, m.Cause, m.Timer = s.Now, cause, s.after(s.Rules.BootTimeout)
}

// booted takes a pending member that is now running to its launch hooks.
func (s *Step) booted(m Member) {
	m.Parked = false
	waits := s.waitsFor(s.Rules.Hooks, false, m.Warm)
	if len(waits) == 0 {
		s.arrive(m)
		return
	}
	s.enter(&m, LaunchHooks, "", false)
	m.Waits = waits
	s.save(m)
}

// arrive takes a member that has passed its launch hooks to where it was bound.
func (s *Step) arrive(m Member) {
	s.finish(m.activity(launching), Succeeded, "")
	s.countSuccess(&m)
	if m.Warm {
		s.park(&m, "")
	} else {
		s.enter(&m, InService, "", false)
		s.noteBoot(&m)
		s.editHead(func(h *Head) { h.Booted += int64(m.Weight) })
		m.Protected = m.Protected || s.Rules.ProtectNew
		warmup := s.Rules.Warmup
		if s.Head.Refresh.Active() {
			warmup = s.Head.Refresh.Warmup
		}
		if warmup > 0 {
			m.Timer = s.after(warmup)
		}
	}
	s.save(m)
}

// ended forgets a member that the provider has terminated.
func (s *Step) ended(m Member) {
	cause, fault := "", false
	if !m.Leaving() {
		cause = "the provider terminated it"
		fault = s.depart(&m, cause, !m.Noticed)
		m.Began, m.Cause = s.Now, cause
	}
	s.finish(m.activity(terminating), Succeeded, "")
	s.enter(&m, Terminated, cause, fault)
	s.Members.Delete(m.ID)
}
