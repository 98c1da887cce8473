package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

// RefreshState is where a refresh stands.
type RefreshState string

// The states of a refresh.
const (
	RefreshRunning        = "running"
	RefreshRollingBack    = "rolling-back"
	RefreshSucceeded      = "succeeded"
	RefreshFailed         = "failed"
	RefreshCancelled      = "cancelled"
	RefreshRolledBack     = "rolled-back"
	RefreshRollbackFailed = "rollback-failed"
)

// Refresh is a rolling replacement of members. While it is active some cohorts
// are outdated, and the usual replacement does the rest.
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
	s.editHead(func(h *Head) {
		if h.Refresh, h.RolledBack = r, false; !r.SkipMatching {
			h.Era++
		}
	})
	return nil
}

// canRollBack reports whether there is a previous recipe that the present one
// has not already replaced in full.
func (s *Step) canRollBack() bool {
	return len(s.previous) > 0 && (s.madeBy(s.Rules.Recipe).proved == 0 || s.madeBy(s.previous).staying > 0)
}

// CancelRefresh stops the refresh, and undoes nothing.
func (s *Step) CancelRefresh() error {
	if !s.Head.Refresh.Active() {
		return fmt.Errorf("%w: no refresh is under way", fleetkit.ErrNotFound)
	}
	s.endRefresh(RefreshCancelled, "a caller cancelled it")
	return nil
}

// reprieve keeps the members that the refresh was retiring, and no longer wants to.
func (s *Step) reprieve() {
	spared := func(c cohort) bool { return !s.outdated(c) }
	for _, in := range []set{{retiringIdle, string(forRefresh)}, {retiringBusy, string(forRefresh)}} {
		for m := s.firstAmong(in, spared); m != nil; m = s.firstAmong(in, spared) {
			s.retire(m, "")
		}
	}
}

// retargetRefresh points a refresh under way at a new recipe.
func (s *Step) retargetRefresh() {
	if !s.Head.Refresh.Active() {
		return
	}
	s.editHead(func(h *Head) { h.Refresh.State = RefreshRunning })
	s.reprieve()
}

// blameRefresh counts a member that failed to become healthy, if the refresh
// brought it in. One that is marked unhealthy has been judged already.
func (s *Step) blameRefresh(m *Member) {
	if !m.Unhealthy && !m.Launched.Before(s.Head.Refresh.Started) && !s.outdated(m.cohort()) {
		s.countRefreshError()
	}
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
			// A recipe that is put meanwhile must not take what the rollback has spared.
			h.RolledBack, h.Refresh.SkipMatching = true, true
		})
		s.forgetFailures()
		s.reprieve()
	}
}

// finishRefresh ends a refresh whose replacements are all ready.
func (s *Step) finishRefresh() {
	r := s.Head.Refresh
	if !r.Active() || s.ready() < s.Head.Desired {
		return
	}
	if left, shielded := s.Outdated(); left > shielded || left > 0 && !r.SkipProtected {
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
	s.reprieve()
	r := s.Head.Refresh
	status := map[RefreshState]string{RefreshSucceeded: Succeeded, RefreshCancelled: Cancelled}[state]
	s.finish(r.activity(), cmp.Or(status, Failed), message)
	s.Emit(fmt.Sprintf("the refresh ended as %s, having replaced %d instances", state, r.Replaced),
		fleetkit.RefreshFinished{State: string(state), Replaced: r.Replaced, Errors: r.Errors})
}
