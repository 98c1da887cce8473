package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Refresh says how to replace a group's instances with ones made from its
// present spec. The zero value replaces all of them, a tenth at a time, and
// stops at the first new instance that fails.
type Refresh struct {
	// Healthy defaults to [Spec.Maintenance], or else to at least 90 percent.
	Healthy *HealthyRange
	// Warmup defaults to [Spec.Warmup], or else to [Spec.HealthGrace].
	Warmup time.Duration
	// SkipMatching leaves instances that the present template and types made.
	SkipMatching bool
	// Protected defaults to [WaitForProtected].
	Protected ProtectedPolicy
	// MaxErrors is how many new instances may fail to become healthy, as a count or
	// a percentage of the group's instances. One more stops the refresh. The default
	// is 0: unlike an association, a refresh stops at the first failure. A failing
	// health check counts if it begins by the end of the warm-up or grace period,
	// plus the time for which that check is tolerated. So does an instance that does
	// not boot, that a hook abandons, or that dies or is marked unhealthy during its
	// warm-up.
	MaxErrors ratecontrol.Limit
	// Rollback has a refresh that is stopped by errors go back to the last
	// template and types that served, even if no instance of them is left.
	// Launches then use those until a spec with others is put, or another refresh
	// starts. It is refused if there are none, or the present ones have served and
	// replaced them all.
	Rollback bool
	// Checkpoints pause the refresh, in rising order. A rollback passes them by.
	Checkpoints []Checkpoint
}

// Checkpoint pauses a refresh once part of the instances have been replaced, and
// the replacements have lasted their warm-up. Errors meanwhile still count, and
// launches for any other reason use the new template.
type Checkpoint struct {
	// Percent is from 1 to 100, and rounds up to whole instances.
	Percent int
	// Pause is how long to wait. Zero waits for [Group.ResumeRefresh].
	Pause time.Duration
}

func (r Refresh) validate() error {
	return cmp.Or(
		r.Healthy.validate("Healthy"),
		check.That(r.Warmup >= 0, "Warmup", "must not be negative"),
		check.OneOf("Protected", r.Protected, "", WaitForProtected, SkipProtected, ReplaceProtected),
		check.That(r.MaxErrors.Of(100) >= 0, "MaxErrors", "must not be negative"),
		check.Each("Checkpoints", r.Checkpoints, func(i int, c Checkpoint) error {
			return cmp.Or(
				check.Range("Percent", c.Percent, 1, 100),
				check.That(i == 0 || c.Percent > r.Checkpoints[i-1].Percent, "Percent", "must be above that of the checkpoint before"),
				check.That(c.Pause >= 0, "Pause", "must not be negative"),
			)
		}),
	)
}

// ProtectedPolicy says what a refresh does about protected instances. None
// ever removes an instance that has sessions.
type ProtectedPolicy string

// The ways of treating protected instances.
const (
	// WaitForProtected replaces each once it is unprotected, however long that takes.
	WaitForProtected ProtectedPolicy = "wait"
	// SkipProtected finishes without them.
	SkipProtected ProtectedPolicy = "skip"
	// ReplaceProtected treats them like any other.
	ReplaceProtected ProtectedPolicy = "replace"
)

// RefreshState is where a refresh stands.
type RefreshState = plan.RefreshState

// The states of a refresh. All but the first two are final. Each value is the
// rest of the name in lower case with hyphens, such as "rolled-back".
const (
	RefreshRunning        RefreshState = plan.RefreshRunning
	RefreshRollingBack    RefreshState = plan.RefreshRollingBack
	RefreshSucceeded      RefreshState = plan.RefreshSucceeded
	RefreshFailed         RefreshState = plan.RefreshFailed
	RefreshCancelled      RefreshState = plan.RefreshCancelled
	RefreshRolledBack     RefreshState = plan.RefreshRolledBack
	RefreshRollbackFailed RefreshState = plan.RefreshRollbackFailed
)

// RefreshStatus describes a refresh. Its counts are of instances.
type RefreshStatus struct {
	State   RefreshState
	Started time.Time
	// Finished is zero until the state is final.
	Finished  time.Time
	Replaced  int
	Remaining int
	// Protected is the part of Remaining that protection is holding back.
	Protected int
	Errors    int
	// Message says why it stopped or turned back.
	Message string
	// Checkpoints are those not yet passed. Paused reports that the refresh is
	// waiting at the first, until Resumes unless that is zero.
	Checkpoints []Checkpoint
	Paused      bool
	Resumes     time.Time
}

// StartRefresh begins a rolling replacement, or fails with
// [fleetkit.ErrConflict] if one is under way. Put the new template first.
func (g *Group) StartRefresh(ctx context.Context, r Refresh) error {
	if err := r.validate(); err != nil {
		return err
	}
	var checkpoints []plan.Checkpoint
	for _, c := range r.Checkpoints {
		checkpoints = append(checkpoints, plan.Checkpoint(c))
	}
	return g.updateLive(ctx, func(s *plan.Step) error {
		return s.StartRefresh(plan.Refresh{
			Warmup: r.Warmup, SkipMatching: r.SkipMatching, MaxErrors: r.MaxErrors.Of(s.Instances), Rollback: r.Rollback,
			TakeProtected: r.Protected == ReplaceProtected, SkipProtected: r.Protected == SkipProtected, Checkpoints: checkpoints,
		}, r.Healthy.plan())
	})
}

// CancelRefresh stops the refresh, and undoes nothing. It fails with
// [fleetkit.ErrNotFound] if none is under way.
func (g *Group) CancelRefresh(ctx context.Context) error {
	return g.updateLive(ctx, (*plan.Step).CancelRefresh)
}

// ResumeRefresh ends the pause at a checkpoint, timed or not. It fails with
// [fleetkit.ErrNotFound] if no refresh is under way, and with
// [fleetkit.ErrConflict] if it is not paused.
func (g *Group) ResumeRefresh(ctx context.Context) error {
	return g.updateLive(ctx, (*plan.Step).ResumeRefresh)
}

// WaitRefresh waits for the latest refresh to end, however it does. It fails
// with [fleetkit.ErrNotFound] if there has been none.
func (g *Group) WaitRefresh(ctx context.Context) (RefreshStatus, error) {
	var status RefreshStatus
	err := g.wait(ctx, func(m *model) (bool, error) {
		latest := m.refreshStatus()
		if latest == nil {
			return false, fmt.Errorf("%w: group %q has had no refresh", fleetkit.ErrNotFound, g.name)
		}
		status = *latest
		return !m.index.Head.Refresh.Active(), nil
	})
	return status, err
}

func (g *model) refreshStatus() *RefreshStatus {
	r := g.index.Head.Refresh
	if r.State == "" {
		return nil
	}
	remaining, protected := g.index.Outdated()
	status := &RefreshStatus{
		State: r.State, Started: r.Started, Finished: r.Finished, Replaced: r.Replaced,
		Remaining: remaining, Protected: protected, Errors: r.Errors, Message: r.Message, Paused: r.Paused, Resumes: r.Pause.At,
	}
	for _, c := range r.Checkpoints {
		status.Checkpoints = append(status.Checkpoints, Checkpoint(c))
	}
	return status
}
