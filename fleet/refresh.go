package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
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
	// MaxErrors is how many new instances may fail to become healthy, as a count
	// or a percentage of the group's instances. One more stops the refresh. The
	// default is 0: unlike an association, a refresh stops at the first failure.
	MaxErrors ratecontrol.Limit
	// Rollback has a refresh that is stopped by errors go back to the last
	// template and types that were in service past their warm-up. Launches then
	// use those until a spec with others is put, or another refresh starts. It is
	// refused if there are none, or the present ones have already replaced them.
	Rollback bool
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
type RefreshState string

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
}

// StartRefresh begins a rolling replacement, or fails with
// [fleetkit.ErrConflict] if one is under way. Put the new template first.
func (g *Group) StartRefresh(ctx context.Context, r Refresh) error {
	if err := cmp.Or(
		r.Healthy.validate("Healthy"),
		notNegative("Warmup", r.Warmup),
		oneOf("Protected", r.Protected, "", WaitForProtected, SkipProtected, ReplaceProtected),
		ensure(r.MaxErrors.Of(100) >= 0, "MaxErrors", "must not be negative"),
	); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error {
		return s.StartRefresh(plan.Refresh{
			Warmup: r.Warmup, SkipMatching: r.SkipMatching, MaxErrors: r.MaxErrors.Of(s.Instances), Rollback: r.Rollback,
			TakeProtected: r.Protected == ReplaceProtected, SkipProtected: r.Protected == SkipProtected,
		}, r.Healthy.plan())
	})
}

// CancelRefresh stops the refresh, and undoes nothing. It fails with
// [fleetkit.ErrNotFound] if none is under way.
func (g *Group) CancelRefresh(ctx context.Context) error {
	return g.update(ctx, (*plan.Step).CancelRefresh)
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
	return &RefreshStatus{
		State: RefreshState(r.State), Started: r.Started, Finished: r.Finished, Replaced: r.Replaced,
		Remaining: remaining, Protected: protected, Errors: r.Errors, Message: r.Message,
	}
}
