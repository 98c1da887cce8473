package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

// RefreshState is where a refresh stands.
type RefreshState string

// The states of a refresh.
const (
	RefreshRunning        RefreshState = "running"
	RefreshRollingBack    RefreshState = "rolling-back"
	RefreshSucceeded      RefreshState = "succeeded"
	RefreshFailed         RefreshState = "failed"
	RefreshCancelled      RefreshState = "cancelled"
	RefreshRolledBack     RefreshState = "rolled-back"
	RefreshRollbackFailed RefreshState = "rollback-failed"
)

// Refresh is a rolling replacement of members. It marks them as outdated, and
// the usual replacement does the rest.
type Refresh struct {
	ID    string
	State RefreshState
	Range Range
	// Warmup is given to each member that enters service meanwhile.
	Warmup       time.Duration `json:",omitzero"`
	SkipMatching bool          `json:",omitzero"`
	// TakeProtected replaces protected members, and SkipProtected passes over
	// them. With neither, the refresh waits for them.
	TakeProtected bool `json:",omitzero"`
	SkipProtected bool `json:",omitzero"`
	MaxErrors     int  `json:",omitzero"`
	Rollback      bool `json:",omitzero"`

	Started  time.Time
	Finished time.Time `json:",omitzero"`
	Replaced int       `json:",omitzero"`
	Errors   int       `json:",omitzero"`
	// Forgiven is how many of Errors came before the rollback.
	Forgiven int    `json:",omitzero"`
	Message  string `json:",omitzero"`
}

// Active reports whether the refresh is still replacing members.
func (r Refresh) Active() bool { return r.State == RefreshRunning || r.State == RefreshRollingBack }

// StartRefresh begins a refresh. A nil range is the group's, or else 90 to 100
// percent, and a zero warm-up is the group's, or else its grace period.
func (s *Step) StartRefresh(r Refresh, healthy *Range) error {
	if s.Head.Refresh.Active() {
		return fmt.Errorf("%w: a refresh is already under way", fleetkit.ErrConflict)
	}
	if r.Rollback && !s.canRollBack() {
		return fleetkit.Invalid("Rollback", "the group has no earlier template or types to go back to")
	}
	r.ID, r.State, r.Started = fmt.Sprintf("%016x", s.Random.Uint64()), RefreshRunning, s.Now
	r.Range = *cmp.Or(healthy, s.Rules.Maintenance, &Range{Min: 90})
	r.Warmup = cmp.Or(r.Warmup, s.Rules.Warmup, s.Rules.HealthGrace)
	s.editHead(func(h *Head) { h.Refresh, h.RolledBack = r, false })
	recipe := s.recipe()
	s.markOutdated(func(m *Member) bool { return !r.SkipMatching || !recipe.made(m) })
	return nil
}

// canRollBack reports whether there is a previous recipe that the present one
// has not already replaced in full.
func (s *Step) canRollBack() bool {
	previous, ok := s.Previous.Get("")
	remains := func(m *Member) bool { return !m.Leaving() && previous.made(m) }
	return ok && (!s.proved(s.Rules.Recipe) || slices.ContainsFunc(s.AllMembers(), remains))
}

// proved reports whether a member made by a recipe is in service, past its warm-up.
func (s *Step) proved(recipe Recipe) bool {
	return slices.ContainsFunc(s.everyMember(), func(m *Member) bool { return m.State == InService && !m.warming() && recipe.made(m) })
}

// CancelRefresh stops the refresh, and undoes nothing.
func (s *Step) CancelRefresh() error {
	if !s.Head.Refresh.Active() {
		return fmt.Errorf("%w: no refresh is under way", fleetkit.ErrNotFound)
	}
	s.endRefresh(RefreshCancelled, "a caller cancelled it")
	return nil
}

func (s *Step) markOutdated(outdated func(*Member) bool) {
	for _, m := range s.AllMembers() {
		if is := !m.Leaving() && outdated(m); is != m.Outdated {
			s.edit(m.ID, func(m *Member) { m.Outdated, m.Overridden = is, is && s.Head.Refresh.TakeProtected })
		}
	}
}

// markIfOutdated catches a member whose launch began before the recipe changed.
func (s *Step) markIfOutdated(m *Member) {
	if r := s.Head.Refresh; r.Active() && !s.recipe().made(m) {
		m.Outdated, m.Overridden = true, r.TakeProtected
	}
}

// retargetRefresh points a refresh under way at a new recipe.
func (s *Step) retargetRefresh() {
	if !s.Head.Refresh.Active() {
		return
	}
	s.editHead(func(h *Head) { h.Refresh.State = RefreshRunning })
	s.markOutdated(func(m *Member) bool {
		return !s.Rules.Recipe.made(m) || m.Outdated && !s.Head.Refresh.SkipMatching
	})
}

func (s *Step) countRefreshError() {
	if s.Head.Refresh.Active() {
		s.editHead(func(h *Head) { h.Refresh.Errors++ })
	}
}

// checkRefreshBudget stops or turns back a refresh that has had too many errors.
func (s *Step) checkRefreshBudget() {
	r := s.Head.Refresh
	if !r.Active() || r.Errors-r.Forgiven <= r.MaxErrors {
		return
	}
	message := fmt.Sprintf("%d new instances failed, and %d may", r.Errors-r.Forgiven, r.MaxErrors)
	switch {
	case r.State == RefreshRollingBack:
		s.endRefresh(RefreshRollbackFailed, message)
	case !r.Rollback:
		s.endRefresh(RefreshFailed, message)
	default:
		s.editHead(func(h *Head) {
			h.Refresh.State, h.Refresh.Forgiven, h.Refresh.Message = RefreshRollingBack, r.Errors, message
			h.RolledBack = true
		})
		s.forgetFailures()
		previous := s.recipe()
		s.markOutdated(func(m *Member) bool { return !previous.made(m) })
	}
}

// finishRefresh ends a refresh whose replacements are all ready.
func (s *Step) finishRefresh() {
	r, left := s.Head.Refresh, s.Outdated
	if r.SkipProtected {
		left -= s.Shielded
	}
	if !r.Active() || left > 0 || s.ready() < s.Head.Desired {
		return
	}
	if r.State == RefreshRollingBack {
		s.endRefresh(RefreshRolledBack, r.Message)
	} else {
		s.endRefresh(RefreshSucceeded, "")
	}
}

func (s *Step) endRefresh(state RefreshState, message string) {
	s.editHead(func(h *Head) { h.Refresh.State, h.Refresh.Finished, h.Refresh.Message = state, s.Now, message })
	if s.Outdated > 0 {
		s.markOutdated(func(*Member) bool { return false })
	}
	r := s.Head.Refresh
	status := map[RefreshState]string{RefreshSucceeded: succeeded, RefreshCancelled: cancelled}[state]
	s.finish(r.activity(), cmp.Or(status, failed), message)
	s.Emit(fmt.Sprintf("the refresh ended as %s, having replaced %d instances", state, r.Replaced),
		fleetkit.RefreshFinished{State: string(state), Replaced: r.Replaced, Errors: r.Errors})
}
