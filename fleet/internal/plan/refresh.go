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
	RefreshRunning        RefreshState = "running"
	RefreshRollingBack    RefreshState = "rolling-back"
	RefreshSucceeded      RefreshState = "succeeded"
	RefreshFailed         RefreshState = "failed"
	RefreshCancelled      RefreshState = "cancelled"
	RefreshRolledBack     RefreshState = "rolled-back"
	RefreshRollbackFailed RefreshState = "rollback-failed"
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
	// Checkpoints are those not yet passed. Paused means that the refresh is at
	// the first, until Pause if that is set.
	Checkpoints []Checkpoint `json:",omitzero"`
	Paused      bool         `json:",omitzero"`
	Pause       Timer        `json:",omitzero"`

	Actor    string `json:",omitzero"`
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
	r.Actor = s.Actor
	r.Range = *cmp.Or(healthy, s.Rules.Maintenance, &Range{Min: 90})
	r.Warmup = cmp.Or(r.Warmup, s.Rules.Warmup, s.Rules.HealthGrace)
	s.editHead(func(h *Head) {
		h.Refresh, h.RolledBack = r, false
		if !r.SkipMatching {
			h.RefreshGeneration++
		}
	})
	return nil
}

// CancelRefresh stops the refresh, and undoes nothing.
func (s *Step) CancelRefresh() error {
	if !s.Head.Refresh.Active() {
		return fmt.Errorf("%w: no refresh is under way", fleetkit.ErrNotFound)
	}
	s.endRefresh(RefreshCancelled, cmp.Or(s.Actor, "a caller")+" cancelled it")
	return nil
}

// keepUpToDateMembers keeps the members that the refresh was retiring, and no longer wants to.
func (s *Step) keepUpToDateMembers() {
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
	s.keepUpToDateMembers()
}

// countAgainstRefresh counts a member that failed to become healthy, if the refresh
// brought it in. One that has been judged unhealthy was counted then.
func (s *Step) countAgainstRefresh(m *Member) {
	if !m.Judged && !m.Unhealthy && !m.Launched.Before(s.Head.Refresh.Started) && !s.outdated(m.cohort()) {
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
		s.rollBack(message)
	}
}

// refreshIsDue reports whether a refresh will pause or end once all replacements are ready.
func (x *Index) refreshIsDue() bool {
	switch r := &x.Head.Refresh; {
	case !r.Active() || r.Paused:
		return false
	case len(r.Checkpoints) > 0:
		return x.atCheckpoint()
	default:
		left, protected := x.Outdated()
		return left == 0 || left == protected && r.SkipProtected
	}
}

// advanceRefresh pauses or ends a refresh whose replacements are all ready.
func (s *Step) advanceRefresh() {
	switch r := s.Head.Refresh; {
	case !s.refreshIsDue() || s.awaited() > 0 || s.firstAmong(set{kind: refusable}, s.outdated) != nil:
	case len(r.Checkpoints) > 0:
		s.pauseAtCheckpoint()
	case r.State == RefreshRollingBack:
		s.endRefresh(RefreshRolledBack, r.Message)
	default:
		s.endRefresh(RefreshSucceeded, "")
	}
}

func (s *Step) endRefresh(state RefreshState, message string) {
	s.editHead(func(h *Head) {
		r := &h.Refresh
		r.State, r.Finished, r.Message = state, s.Now, message
		r.Checkpoints, r.Paused, r.Pause = nil, false, Timer{}
	})
	s.keepUpToDateMembers()
	r := s.Head.Refresh
	status := map[RefreshState]ActivityState{RefreshSucceeded: Succeeded, RefreshCancelled: Cancelled}[state]
	s.finish(r.activity(), cmp.Or(status, Failed), message)
	s.Emit(fmt.Sprintf("the refresh ended as %s, having replaced %d instances", state, r.Replaced),
		fleetkit.RefreshFinished{State: string(state), Replaced: r.Replaced, Errors: r.Errors})
}
