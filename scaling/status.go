package scaling

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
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
	// Alarms has an entry for each of the spec's alarms, in order.
	Alarms []AlarmStatus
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
		latest Report
	)
	err := s.runner.View(ctx, resource, func(m *model) (err error) {
		spec, rec, err = m.current()
		latest = m.latest
		return err
	})
	if err != nil {
		return Status{}, err
	}

	status := Status{Min: rec.Progress.Min, Max: rec.Progress.Max, Latest: rec.Latest}
	if !latest.Time.Before(rec.Latest.Time) {
		status.Latest = latest
	}
	for _, alarm := range spec.Alarms {
		mark := rec.Progress.Alarms[alarm.Name]
		status.Alarms = append(status.Alarms, AlarmStatus{Name: alarm.Name, State: cmp.Or(mark.State, AlarmNoData), Since: mark.Since})
	}
	cloned, err := state.Clone(*spec)
	status.Spec = cloned.resolvedSafely(s.kinds)
	return status, err
}

// WaitSteady waits until the resource has been brought inside its bounds, and
// no change of capacity is under way. Some replica must be running.
func (s *Scaler) WaitSteady(ctx context.Context, resource string) error {
	return s.runner.Wait(ctx, resource, func(m *model) (bool, error) {
		spec, rec, err := m.current()
		if err != nil {
			return false, err
		}
		p := rec.Progress
		return (!p.Enforce || spec.DryRun) && !p.Intent.exists() && !p.Flight.exists(), nil
	})
}

// Activities returns a page of a resource's history, newest first: the entries
// that are still open, and then the rest by when they were closed. History is
// kept for six weeks, up to 100,000 entries.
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
