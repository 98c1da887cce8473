package scaling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// The limits of one spec.
const (
	maxPolicies  = 50
	maxAlarms    = 200
	maxSchedules = 200
	maxSteps     = 20
)

// Spec says how one resource is scaled.
type Spec struct {
	// Resource is the name by which [Config.Resources] finds the resource.
	Resource string
	// Generation orders versions of a spec: Put ignores one whose generation
	// is lower than the stored one's.
	Generation int64 `json:",omitzero"`

	// Min and Max bound the desired capacity, with 0 ≤ Min ≤ Max ≤ 1e9. Capacity is
	// brought inside them when they are first put or changed. Putting them again
	// unchanged does not undo a scheduled action. The resource's own bounds always
	// win, and an operator's override of those replaces these. Capacity that someone
	// sets outside them afterwards is moved by policies only toward them.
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
	// act at the first decision after they are resumed. While ScaleOut is set, a
	// pool does not follow its demand between decisions.
	ScaleIn  bool `json:",omitzero"`
	ScaleOut bool `json:",omitzero"`
	// Schedules skips scheduled actions. They are not made up for later.
	Schedules bool `json:",omitzero"`
}

// Validate reports the first bad field as a *fleetkit.FieldError.
func (s Spec) Validate() error { return cmp.Or(check.Name("Resource", s.Resource), s.validateRules()) }

// validateRules checks all that an Engine needs, which has no use for a name.
func (s Spec) validateRules() error {
	if err := cmp.Or(
		check.That(s.Generation >= 0, "Generation", "must not be negative"),
		check.That(s.Min >= 0, "Min", "must not be negative"),
		check.That(s.Max != 0 || s.ZeroMax, "Max", "is required; to allow no capacity at all, set ZeroMax"),
		check.That(s.Max >= s.Min, "Max", "%d is below Min, %d", s.Max, s.Min),
		checkLimit("Max", s.Max, units.Max),
		checkList("Policies", s.Policies, maxPolicies, validatePolicy),
		checkList("Alarms", s.Alarms, maxAlarms, Alarm.validate),
		checkList("Schedules", s.Schedules, maxSchedules, ScheduledAction.validate),
	); err != nil {
		return err
	}
	return cmp.Or(s.validateTracking(), s.validateTriggers())
}

// checkList checks each item, and that the names which validate returns differ.
func checkList[T any](field string, items []T, limit int, validate func(T) (name string, err error)) error {
	if err := checkLimit(field, len(items), limit); err != nil {
		return err
	}
	seen := make(map[string]bool, len(items))
	return check.Each(field, items, func(_ int, item T) error {
		name, err := validate(item)
		err = cmp.Or(err, check.Name("Name", name), check.That(!seen[name], "Name", "%q is used twice", name))
		seen[name] = true
		return err
	})
}

func checkLimit(field string, got, limit int) error {
	return check.That(got <= limit, field, "%w: %d, where the most is %d", fleetkit.ErrLimit, got, limit)
}

// validateTracking refuses two targets for one metric, which would work against
// each other. Policies that are limited to hours may take turns.
func (s Spec) validateTracking() error {
	tracked := map[string]bool{}
	return check.Each("Policies", s.Policies, func(_ int, p Policy) error {
		if _, ok := p.(Tracking); !ok {
			return nil
		}
		key := series.Key(p.Info().Metrics[0])
		err := check.That(!tracked[key], "Metric", "another policy already tracks %s", key)
		tracked[key] = true
		return err
	})
}

// validateTriggers checks that alarms and the policies that they trigger match up.
func (s Spec) validateTriggers() error {
	triggered := map[string]bool{}
	checkNames := func(field string, names []string) error {
		for _, name := range names {
			if !slices.ContainsFunc(s.Policies, func(p Policy) bool { return mayBeTriggered(p) && infoOf(p).Name == name }) {
				return fleetkit.Invalid(field, "there is no stepped policy named %q", name)
			}
			triggered[name] = true
		}
		return nil
	}
	return cmp.Or(
		check.Each("Alarms", s.Alarms, func(_ int, a Alarm) error {
			return cmp.Or(checkNames("OnFiring", a.OnFiring), checkNames("OnOK", a.OnOK), checkNames("OnNoData", a.OnNoData))
		}),
		check.Each("Policies", s.Policies, func(_ int, p Policy) error {
			if info := infoOf(p); info.Triggered && !triggered[info.Name] {
				return fmt.Errorf("no alarm triggers the stepped policy %q", info.Name)
			}
			return nil
		}),
	)
}

// mayBeTriggered also accepts a policy that is still encoded.
func mayBeTriggered(p Policy) bool {
	_, encoded := withoutHours(p).(encodedPolicy)
	return encoded || p.Info().Triggered
}

func (s Spec) hasPolicy(kind, name string) bool {
	return slices.ContainsFunc(s.Policies, func(p Policy) bool {
		info := infoOf(p)
		return info.Kind == kind && info.Name == name
	})
}

// needsSessions names a policy or alarm that works only on a pool, if any does.
func (s Spec) needsSessions() (field string, ok bool) {
	if i := slices.IndexFunc(s.Policies, func(p Policy) bool { return p.Info().Sessions }); i >= 0 {
		return fmt.Sprintf("Policies[%d]", i), true
	}
	return s.findMetric(func(m backend.Metric) bool { return series.OwnOf(m).NeedsSessions() })
}

// findMetric names the first policy or alarm that reads a matching metric.
func (s Spec) findMetric(match func(backend.Metric) bool) (field string, ok bool) {
	if i := slices.IndexFunc(s.Policies, func(p Policy) bool { return slices.ContainsFunc(p.Info().Metrics, match) }); i >= 0 {
		return fmt.Sprintf("Policies[%d]", i), true
	}
	if i := slices.IndexFunc(s.Alarms, func(a Alarm) bool { return match(a.Metric) }); i >= 0 {
		return fmt.Sprintf("Alarms[%d].Metric", i), true
	}
	return "", false
}

// core returns the spec as the engine takes it. Its policies have only names.
func (s Spec) core() engine.Spec {
	core := engine.Spec{
		Min: s.Min, Max: s.Max, DryRun: s.DryRun,
		SuspendIn: s.Suspended.ScaleIn, SuspendOut: s.Suspended.ScaleOut, SuspendActions: s.Suspended.Schedules,
	}
	for _, p := range s.Policies {
		core.Policies = append(core.Policies, &engine.Policy{Name: infoOf(p).Name})
	}
	for _, a := range s.Alarms {
		core.Alarms = append(core.Alarms, a.core())
	}
	for _, a := range s.Schedules {
		core.Actions = append(core.Actions, a.core())
	}
	return core
}
