package fleet

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Activity is the launch or the termination of one instance, a request that is
// unanswered or fell short, or a refresh.
type Activity struct {
	ID string
	// Instance is empty unless the activity concerns one.
	Instance    string
	Description string
	// Reason says why it began.
	Reason string
	State  ActivityState
	// Message says what it is waiting for, or what went wrong.
	Message string
	// Finished is zero while it is in progress.
	Started, Finished time.Time
}

// ActivityState is where an [Activity] stands.
type ActivityState string

// The states of an activity. A launch succeeds when its instance enters
// service, and is cancelled if the instance is removed by choice before that.
const (
	ActivityInProgress ActivityState = "in-progress"
	ActivitySucceeded  ActivityState = "succeeded"
	ActivityFailed     ActivityState = "failed"
	ActivityCancelled  ActivityState = "cancelled"
)

// activityPlace is a decoded cursor: the first activity in progress that is yet
// to be listed, if any is, and then the number of the first from history.
type activityPlace struct {
	number, start int64
	id            string
}

const activityCursor = "%d %d %q"

func (p activityPlace) cursor() fleetkit.Cursor {
	return fleetkit.Cursor(fmt.Sprintf(activityCursor, p.number, p.start, p.id))
}

// Activities returns a page of activities: those in progress, newest first, and
// then those that have ended, latest first. The last 10,000 are kept, for six
// weeks at most.
func (g *Group) Activities(ctx context.Context, cursor fleetkit.Cursor) (fleetkit.Page[Activity], error) {
	var page fleetkit.Page[Activity]
	from := activityPlace{number: math.MaxInt64, start: math.MaxInt64}
	if cursor != "" {
		if _, err := fmt.Sscanf(string(cursor), activityCursor, &from.number, &from.start, &from.id); err != nil {
			return page, fleetkit.Invalid("Cursor", "is not one that Activities returned")
		}
	}
	var (
		underway []plan.Activity
		history  state.Reader[plan.Activity]
	)
	if err := g.view(ctx, func(m *model) error {
		underway = m.index.Underway()
		history = m.activities.Reader(g.m.runner.Now()).Between(m.declaration.Ref().FirstActivity, from.number)
		return nil
	}); err != nil {
		return page, err
	}
	add := func(a *plan.Activity, at activityPlace) bool {
		if len(page.Items) == state.PageSize {
			page.Next = at.cursor()
			return false
		}
		page.Items = append(page.Items, Activity{a.ID, a.Instance, a.Description, a.Reason, ActivityState(a.State), a.Message, a.Started, a.Finished})
		return true
	}
	for _, a := range underway {
		at := activityPlace{from.number, a.Started.UnixNano(), a.ID}
		if (at.start < from.start || at.start == from.start && at.id <= from.id) && !add(&a, at) {
			return page, nil
		}
	}
	err := history.Scan(ctx, func(number int64, a *plan.Activity) bool {
		return add(a, activityPlace{number: number, start: math.MinInt64})
	})
	return page, err
}
