package fleet

import (
	"context"
	"math"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Activity is the launch or the termination of one instance, a request that is
// unanswered or fell short, a refresh, or a change that a caller made.
type Activity struct {
	ID string
	// Instance is empty unless the activity concerns one.
	Instance    string
	Description string
	// Reason says why it began.
	Reason string
	// Actor is the caller who asked for it, as named by [fleetkit.WithActor].
	Actor string
	State ActivityState
	// Message says what it is waiting for, or what went wrong.
	Message string
	// Finished is zero while it is in progress.
	Started, Finished time.Time
}

// ActivityState is where an [Activity] stands.
type ActivityState = plan.ActivityState

// The states of an activity. A launch succeeds when its instance enters
// service, and is cancelled if the instance is removed by choice before that.
// The values are "in-progress", "succeeded", "failed" and "cancelled".
const (
	ActivityInProgress ActivityState = plan.InProgress
	ActivitySucceeded  ActivityState = plan.Succeeded
	ActivityFailed     ActivityState = plan.Failed
	ActivityCancelled  ActivityState = plan.Cancelled
)

// Activities returns a page of activities: those in progress, newest first, and
// then those that have ended, latest first. [Config.Retention] says how many
// are kept.
func (g *Group) Activities(ctx context.Context, cursor fleetkit.Cursor) (fleetkit.Page[Activity], error) {
	history, err := read(ctx, g, func(m *model) (state.Reader[plan.Activity], error) {
		return m.activities.Reader(g.m.runner.Now()).
			Between(m.declaration.Ref().FirstActivity, math.MaxInt64).
			WithOpen(m.index.Underway(), func(a *plan.Activity) string { return state.TimeKey(a.Started, a.ID) }), nil
	})
	if err != nil {
		return fleetkit.Page[Activity]{}, err
	}
	stored, err := history.Page(ctx, cursor, nil)
	page := fleetkit.Page[Activity]{Next: stored.Next, Pruned: stored.Pruned}
	for _, a := range stored.Items {
		page.Items = append(page.Items, Activity{a.ID, a.Instance, a.Description, a.Reason, a.Actor, a.State, a.Message, a.Started, a.Finished})
	}
	return page, err
}
