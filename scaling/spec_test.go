package scaling_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

func assertInvalid(t *testing.T, err error, field, text string) {
	t.Helper()
	var invalid *fleetkit.FieldError
	if assert.ErrorAs(t, err, &invalid, "%s: %s", field, text) {
		assert.Equal(t, field, invalid.Field, err)
		assert.ErrorContains(t, err, text)
	}
}

func TestBadSpecNamesTheField(t *testing.T) {
	at := scaling.At[float64]
	steps := func(steps ...scaling.Step) scaling.Spec {
		return stepOn(specOf(), load, scaling.Stepped{Name: "p", Steps: append([]scaling.Step{}, steps...)}, 1)
	}
	stepped := func(p scaling.Stepped) scaling.Spec {
		p.Name = "p"
		return stepOn(specOf(), load, p, -1)
	}
	alarm := func(change func(*scaling.Alarm)) scaling.Spec {
		spec := outAndIn()
		change(&spec.Alarms[0])
		return spec
	}
	action := func(a scaling.ScheduledAction) scaling.Spec {
		a.Name = "s"
		return withSchedules(specOf(), a)
	}
	for _, c := range []struct {
		field, text string
		spec        scaling.Spec
	}{
		{"Resource", "required", scaling.Spec{Max: 1}},
		{"Max", "ZeroMax", scaling.Spec{Resource: "r"}},
		{"Max", "below Min", scaling.Spec{Resource: "r", Min: 3, Max: 2}},
		{"Min", "negative", scaling.Spec{Resource: "r", Min: -1, Max: 2}},
		{"Policies", "most is 50", specOf(make([]scaling.Policy, 51)...)},
		{"Policies[0]", "nil", specOf(nil)},
		{"Policies[1].Name", "twice", specOf(scaling.Buffer{}, scaling.Buffer{})},
		{"Policies[0].Percent", "finite", specOf(scaling.Buffer{Percent: math.NaN()})},

		{"Policies[0].Target", "above zero", specOf(scaling.Tracking{})},
		{"Policies[0].Target", "finite", specOf(scaling.Tracking{Metric: load, Target: math.Inf(1)})},
		{"Policies[0].Target", "never grow", specOf(scaling.Tracking{Target: 100})},
		{"Policies[0].Metric", "proportion", specOf(scaling.Tracking{Metric: scaling.Available(), Target: 5})},
		{"Policies[0].Total", "must be set", specOf(scaling.Tracking{Metric: scaling.Demand(), Target: 5})},
		{"Policies[0].InWindow", "whole minutes", specOf(scaling.Tracking{Target: 5, InWindow: 15})},
		{"Policies[1].Metric", "already tracks", specOf(trackLoad, scaling.Tracking{Name: "b", Metric: load, Target: 1})},

		{"Policies[0].Steps", "at least one", steps()},
		{"Policies[0].Steps", "most is 20", steps(make([]scaling.Step, 21)...)},
		{"Policies[0].Steps[0].Lower", "needs a lower or an upper", steps(scaling.Step{})},
		{"Policies[0].Steps[0].Upper", "not above", steps(scaling.Step{Lower: at(1), Upper: at(1)})},
		{"Policies[0].Steps", "gap", steps(scaling.Step{Lower: at(6)}, scaling.Step{Lower: at(0), Upper: at(5)})},
		{"Policies[0].Steps", "overlap", steps(scaling.Step{Lower: at(6)}, scaling.Step{Lower: at(0)})},
		{"Policies[0].Steps", "no lower bound", steps(scaling.Step{Lower: at(-1), Upper: at(0)})},
		{"Policies[0].Steps", "no upper bound", steps(scaling.Step{Lower: at(0), Upper: at(1)})},
		{"Policies[0].Steps[0].Amount", "negative", stepped(scaling.Stepped{Adjustment: scaling.ToExactly})},
		{"Policies[0].MinChange", "percent", stepped(scaling.Stepped{MinChange: 2})},
		{"Policies[0].Cooldown", "NoCooldown", stepped(scaling.Stepped{Cooldown: -time.Minute})},

		{"Policies[0]", "no alarm triggers", alarm(func(a *scaling.Alarm) { a.OnFiring = nil })},
		{"Alarms[0].OnOK", "no stepped policy", alarm(func(a *scaling.Alarm) { a.OnOK = []string{"typo"} })},
		{"Alarms[0].Period", "whole minutes", alarm(func(a *scaling.Alarm) { a.Period = 90 * time.Second })},
		{"Alarms[0].Periods", "24h", alarm(func(a *scaling.Alarm) { a.Periods = 1441 })},
		{"Alarms[0].Periods", "168h", alarm(func(a *scaling.Alarm) { a.Period, a.Periods = time.Hour, 169 })},
		{"Alarms[0].Breaches", "Periods", alarm(func(a *scaling.Alarm) { a.Breaches = 2 })},
		{"Alarms[0].Statistic", "p0 to p100", alarm(func(a *scaling.Alarm) { a.Statistic = "tm99" })},
		{"Alarms[0].Comparison", "above", alarm(func(a *scaling.Alarm) { a.Comparison = "" })},
		{"Alarms[0].Metric.Name", "required", alarm(func(a *scaling.Alarm) { a.Metric = backend.Metric{} })},

		{"Schedules", "most is 200", withSchedules(specOf(), slices.Repeat([]scaling.ScheduledAction{minAt("0 9", 1)}, 201)...)},
		{"Schedules[0].Schedule", "", action(scaling.ScheduledAction{Schedule: "daily", Min: at(1)})},
		{"Schedules[0].TimeZone", "zone", action(scaling.ScheduledAction{Schedule: "0 9 * * *", TimeZone: "Mars", Min: at(1)})},
		{"Schedules[0].Min", "Min, Max or Desired", action(scaling.ScheduledAction{Schedule: "0 9 * * *"})},
		{"Schedules[0].Min", "whole", action(scaling.ScheduledAction{Schedule: "0 9 * * *", Min: at(1.5)})},
		{"Schedules[0].Max", "below Min", action(scaling.ScheduledAction{Schedule: "0 9 * * *", Min: at(2), Max: at(0)})},
	} {
		assertInvalid(t, c.spec.Validate(), c.field, c.text)
	}
	assert.NoError(t, scaling.Spec{Resource: "r", ZeroMax: true}.Validate())
}

func TestSpecSurvivesJSON(t *testing.T) {
	spec := withSchedules(outAndIn(), minAt("0 9", 0))
	spec.Policies = append(spec.Policies, trackLoad, scaling.Buffer{Spare: 1})
	data, err := json.Marshal(spec)
	require.NoError(t, err)
	var back scaling.Spec
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, spec, back)
}

func TestPutRefusesWhatCannotWorkHere(t *testing.T) {
	l := newLive(t, 1)
	assertInvalid(t, l.Put(t.Context(), specOf(scaling.Buffer{})), "Policies[0]", "measures sessions")
	assertInvalid(t, l.Put(t.Context(), specOf(ramp{})), "Policies[0]", "Config.Policies")
	assertInvalid(t, l.Put(t.Context(), scaling.Spec{Resource: "typo", Max: 1}), "Resource", "not found")
	l.config.Metrics = nil
	l.restart()
	assertInvalid(t, l.Put(t.Context(), outAndIn()), "Alarms[0].Metric", "Config.Metrics")

	_, err := scaling.New(scaling.Config{Resources: l.Resources})
	assertInvalid(t, err, "Store", "required")
	_, err = scaling.New(scaling.Config{Store: l.Store})
	assertInvalid(t, err, "Resources", "required")
}
