package scaling

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

// Status is the state of one resource's scaling.
type Status struct {
	// Spec is as it was put.
	Spec Spec
	// Min and Max are the spec's bounds as scheduled actions have left them.
	Min, Max int
	// Latest is the newest decision, and is zero before the first. Only the
	// replica that makes the decisions knows of those that changed nothing;
	// any other shows the last that was stored.
	Latest Report
	// Policies and Alarms have an entry for each of the spec's, in order.
	Policies []PolicyStatus
	Alarms   []AlarmStatus
	// NextAction names the scheduled action that fires next, at NextActionTime.
	// Both are zero if none will.
	NextAction     string
	NextActionTime time.Time
	// Problems lists what is stalled, such as a metric that stays absent.
	Problems []fleetkit.Problem
	// Deleting says that the spec goes once the resource's rule is withdrawn.
	Deleting bool
}

// PolicyStatus is what a policy made of the decision in [Status.Latest].
type PolicyStatus struct {
	Name, Kind string
	// Reason is the policy's own, whether or not its advice won. It is empty
	// until the policy has been asked.
	Reason string `json:",omitzero"`
	// OffHours says that the policy is a [During], and outside its hours.
	OffHours bool `json:",omitzero"`
	// Goal is zero unless the policy's decider is a [GoalReporter]. Goal.Missed
	// is up to date on every replica.
	Goal Goal `json:",omitzero"`
}

// Report is a decision, with its time and its reason.
type Report struct {
	Time time.Time
	Decision
	// Reason says why, in words for an operator.
	Reason string
}

// AlarmStatus is the state of an alarm.
type AlarmStatus struct {
	Name  string
	State AlarmState
	// Since is when it entered that state. It is zero if it never had data.
	Since time.Time
}

// Get returns a resource's spec and status. If there is no such spec, the error
// wraps fleetkit.ErrNotFound.
func (s *Scaler) Get(ctx context.Context, resource string) (Status, error) {
	var (
		spec   *Spec
		rec    *record
		latest lastDecision
		status Status
	)
	err := s.runner.View(ctx, resource, func(m *model) (err error) {
		spec, rec, err = m.current()
		if err == nil {
			latest, status.Problems = m.newest(rec), s.runner.Problems(resource)
		}
		return err
	})
	if err != nil {
		return Status{}, err
	}

	status.Min, status.Max, status.Latest, status.Deleting = rec.Progress.Min, rec.Progress.Max, latest.Latest, rec.Deleting
	for _, p := range spec.Policies {
		status.Policies = append(status.Policies, latest.policy(infoOf(p)))
	}
	for _, alarm := range spec.Alarms {
		mark := rec.Progress.Alarms[alarm.Name]
		status.Alarms = append(status.Alarms, AlarmStatus{Name: alarm.Name, State: cmp.Or(AlarmState(mark.State), AlarmNoData), Since: mark.Since})
	}
	// A replica that lacks the time zone reports that among its problems.
	if actions, err := timetable.New(spec.core().Actions, rec.Progress.Schedules); err == nil {
		if name, at := actions.Next(); name != "" {
			status.NextAction, status.NextActionTime = name, at.Time()
		}
	}
	cloned, err := state.Clone(*spec)
	status.Spec = cloned.resolvedSafely(s.kinds)
	return status, err
}

func (s lastDecision) policy(info PolicyInfo) PolicyStatus {
	for _, p := range s.Policies {
		if p.Name == info.Name && p.Kind == info.Kind {
			return p
		}
	}
	return PolicyStatus{Name: info.Name, Kind: info.Kind}
}

// WaitSteady waits until the resource has been brought inside its bounds, and
// no change of capacity is under way, apart from those that a pool makes by
// itself to follow demand. Some replica must be running.
func (s *Scaler) WaitSteady(ctx context.Context, resource string) error {
	return s.runner.Wait(ctx, resource, func(m *model) (bool, error) {
		spec, rec, err := m.current()
		if err != nil {
			return false, err
		}
		return (!rec.Progress.Enforce || spec.DryRun) && !rec.Progress.Changing(), nil
	})
}

// Activities returns a page of a resource's history, newest first: the entries
// that are still open, and then the rest by when they were closed. See
// [Config.Retention].
//
// A change is stored before it is made. If the reply is lost, the next decision
// reads the outcome from the resource.
func (s *Scaler) Activities(ctx context.Context, resource string, cursor fleetkit.Cursor) (fleetkit.Page[Activity], error) {
	var history state.Reader[Activity]
	if err := s.runner.View(ctx, resource, func(m *model) error {
		_, rec, err := m.current()
		if err == nil {
			history = m.activities.Reader(s.runner.Now()).WithOpen(rec.Open.list(), func(a *Activity) string {
				return state.TimeKey(a.Started, string(a.State))
			})
		}
		return err
	}); err != nil {
		return fleetkit.Page[Activity]{}, err
	}
	return history.Page(ctx, cursor, nil)
}
