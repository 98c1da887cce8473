package scaling

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/control"
)

// The limits of one spec.
const (
	maxPolicies  = 50
	maxAlarms    = 200
	maxSchedules = 200
	maxSteps     = 20
	maxCapacity  = 1_000_000_000
)

// Spec says how one resource is scaled.
type Spec struct {
	// Resource is the name by which [Config.Resources] finds the resource.
	Resource string
	// Generation orders versions of a spec: Put ignores one whose generation
	// is lower than the stored one's.
	Generation int64 `json:",omitzero"`

	// Min and Max bound the desired capacity, with 0 ≤ Min ≤ Max ≤ 1e9. Capacity
	// is brought inside them when they are first put or changed. Putting them
	// again unchanged does not undo a scheduled action. The resource's own
	// bounds always win.
	Min, Max int
	// ZeroMax confirms that a Max of zero is meant. Without it that is
	// refused, because a forgotten Max would remove all capacity.
	ZeroMax bool `json:",omitzero"`

	// Policies holds up to 50 policies. The largest capacity asked for wins.
	Policies []Policy `json:",omitempty"`
	// Alarms holds up to 200 alarms, which trigger [Stepped] policies.
	Alarms []Alarm `json:",omitempty"`
	// Schedules holds up to 200 timed changes to the bounds. Those due at the
	// same moment run in the order in which they were first put.
	Schedules []ScheduledAction `json:",omitempty"`

	// Suspended pauses parts of scaling.
	Suspended Suspension `json:",omitzero"`
	// DryRun records decisions and never changes the resource.
	DryRun bool `json:",omitzero"`
}

// Suspension says which parts of scaling are paused.
type Suspension struct {
	// ScaleIn and ScaleOut keep policies from acting. They go on observing, and
	// act at the first decision after they are resumed.
	ScaleIn  bool `json:",omitzero"`
	ScaleOut bool `json:",omitzero"`
	// Schedules skips scheduled actions. They are not made up for later.
	Schedules bool `json:",omitzero"`
}

// Validate reports the first bad field as a *fleetkit.FieldError.
func (s Spec) Validate() error {
	if err := control.CheckName("Resource", s.Resource); err != nil {
		return err
	}
	return s.validateRules()
}

// validateRules checks all that an Engine needs, which has no use for a name.
func (s Spec) validateRules() error {
	switch {
	case s.Generation < 0:
		return fleetkit.Invalid("Generation", "must not be negative")
	case s.Min < 0:
		return fleetkit.Invalid("Min", "must not be negative")
	case s.Max == 0 && !s.ZeroMax:
		return fleetkit.Invalid("Max", "is required; to allow no capacity at all, set ZeroMax")
	case s.Max < s.Min:
		return fleetkit.Invalid("Max", "%d is below Min, %d", s.Max, s.Min)
	case s.Max > maxCapacity:
		return overLimit("Max", s.Max, maxCapacity)
	}
	if err := validateList("Policies", s.Policies, maxPolicies, validatePolicy); err != nil {
		return err
	}
	if err := validateList("Alarms", s.Alarms, maxAlarms, Alarm.validate); err != nil {
		return err
	}
	if err := validateList("Schedules", s.Schedules, maxSchedules, ScheduledAction.validate); err != nil {
		return err
	}
	if err := s.validateTracking(); err != nil {
		return err
	}
	return s.validateTriggers()
}

// validateList checks each item, and that the names which check returns differ.
func validateList[T any](field string, items []T, limit int, check func(T) (name string, err error)) error {
	if len(items) > limit {
		return overLimit(field, len(items), limit)
	}
	seen := make(map[string]bool, len(items))
	for i, item := range items {
		name, err := check(item)
		if err == nil {
			err = control.CheckName("Name", name)
		}
		if err == nil && seen[name] {
			err = fleetkit.Invalid("Name", "%q is used twice", name)
		}
		if err != nil {
			return within(fmt.Sprintf("%s[%d]", field, i), err)
		}
		seen[name] = true
	}
	return nil
}

func validatePolicy(p Policy) (string, error) {
	if p == nil {
		return "", errors.New("is nil")
	}
	if err := p.Validate(); err != nil {
		return "", err
	}
	info := infoOf(p)
	for _, metric := range info.Metrics {
		if err := validateMetric(metric); err != nil {
			return "", err
		}
	}
	return info.Name, control.CheckName("Kind", info.Kind)
}

// validateTracking refuses two targets for one metric, which would fight.
func (s Spec) validateTracking() error {
	tracked := map[string]bool{}
	for i, p := range s.Policies {
		if info := p.Info(); info.paced && !info.stepped {
			key := metricKey(info.Metrics[0])
			if tracked[key] {
				return fleetkit.Invalid(fmt.Sprintf("Policies[%d].Metric", i), "another policy already tracks %s", key)
			}
			tracked[key] = true
		}
	}
	return nil
}

// validateTriggers checks that alarms and stepped policies match up.
func (s Spec) validateTriggers() error {
	triggered := map[string]bool{}
	for i, alarm := range s.Alarms {
		for _, t := range alarm.triggers() {
			for _, name := range t.policies {
				if !slices.ContainsFunc(s.Policies, func(p Policy) bool { return p.Info().stepped && infoOf(p).Name == name }) {
					return fleetkit.Invalid(fmt.Sprintf("Alarms[%d].%s", i, t.field), "there is no stepped policy named %q", name)
				}
				triggered[name] = true
			}
		}
	}
	for i, p := range s.Policies {
		if info := infoOf(p); info.stepped && !triggered[info.Name] {
			return fleetkit.Invalid(fmt.Sprintf("Policies[%d]", i), "no alarm triggers the stepped policy %q", info.Name)
		}
	}
	return nil
}

func overLimit(field string, got, limit int) error {
	return fleetkit.Invalid(field, "%w: %d, where the most is %d", fleetkit.ErrLimit, got, limit)
}

// within puts a path in front of the field that err names.
func within(path string, err error) error {
	if field, ok := errors.AsType[*fleetkit.FieldError](err); ok {
		return &fleetkit.FieldError{Field: path + "." + field.Field, Err: field.Err}
	}
	return &fleetkit.FieldError{Field: path, Err: err}
}
