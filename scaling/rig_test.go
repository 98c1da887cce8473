package scaling_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

var (
	start = time.Date(2024, 3, 4, 10, 0, 0, 0, time.UTC)
	load  = backend.Metric{Name: "load"}
	other = backend.Metric{Name: "other"}
)

func specOf(policies ...scaling.Policy) scaling.Spec {
	return scaling.Spec{Resource: "r", Max: 1000, Policies: policies}
}

// stepOn adds to spec a policy that changes capacity by amount while the metric
// is at or above 50 or, for a negative amount, at or below it.
func stepOn(spec scaling.Spec, metric backend.Metric, policy scaling.Stepped, amount int) scaling.Spec {
	alarm := scaling.Alarm{Name: policy.Name, Metric: metric, Comparison: scaling.AtOrAbove, Threshold: 50, OnFiring: []string{policy.Name}}
	step := scaling.Step{Lower: scaling.At(0), Amount: amount}
	if amount < 0 {
		alarm.Comparison, step = scaling.AtOrBelow, scaling.Step{Upper: scaling.At(0), Amount: amount}
	}
	if policy.Steps == nil {
		policy.Steps = []scaling.Step{step}
	}
	spec.Policies, spec.Alarms = append(spec.Policies, policy), append(spec.Alarms, alarm)
	return spec
}

// outAndIn adds 2 while load is above 50, and removes 1 while it is below.
func outAndIn() scaling.Spec {
	spec := stepOn(specOf(), load, scaling.Stepped{Name: "out"}, 2)
	return stepOn(spec, load, scaling.Stepped{Name: "in"}, -1)
}

// busyAndQuiet steps a pool by a quarter on its own utilization.
func busyAndQuiet() scaling.Spec {
	spec := stepOn(specOf(), scaling.Utilization(), scaling.Stepped{Name: "busy", Adjustment: scaling.ByPercent}, 25)
	spec = stepOn(spec, scaling.Utilization(), scaling.Stepped{Name: "quiet", Adjustment: scaling.ByPercent}, -25)
	spec.Alarms[0].Threshold, spec.Alarms[0].Periods, spec.Alarms[1].Periods = 75, 5, 10
	return spec
}

// rig drives an engine by hand, a minute at a time.
type rig struct {
	*scaling.Engine
	backend.Capacity
	now    time.Time
	reason string
	// refuse, if set, is the resource's answer to every change.
	refuse error
}

// onCounter returns a rig whose resource is a plain count.
func onCounter(t *testing.T, spec scaling.Spec, desired int) *rig {
	t.Helper()
	engine, err := scaling.NewEngine(spec, start)
	require.NoError(t, err)
	return &rig{Engine: engine, Capacity: backend.Capacity{Desired: desired}, now: start}
}

// onPool returns a rig whose ready capacity changes only when the test says so.
func onPool(t *testing.T, spec scaling.Spec, ready, inUse int) *rig {
	t.Helper()
	r := onCounter(t, spec, ready)
	r.SlotsPerInstance, r.Sessions, r.Ready, r.InUse = 1, true, ready, inUse
	return r
}

// minute decides once, given samples of load and then of other, and applies the decision.
func (r *rig) minute(values ...float64) scaling.Decision {
	for i, value := range values {
		r.Record([]backend.Metric{load, other}[i], backend.Sample{Time: r.now, Value: value})
	}
	d := r.Decide(r.now, r.Capacity)
	r.reason, r.now = r.Reason(), r.now.Add(time.Minute)
	if d.To != d.From {
		if r.Applied(r.refuse); r.refuse == nil {
			r.Desired = d.To
		}
	}
	return d
}

// minutes repeats minute, and returns the last decision.
func (r *rig) minutes(n int, values ...float64) (last scaling.Decision) {
	for range n {
		last = r.minute(values...)
	}
	return last
}

// steadyPool is at 70% utilization for ever.
type steadyPool struct{}

func (steadyPool) Capacity(context.Context) (backend.Capacity, error) {
	return backend.Capacity{Desired: 10, SlotsPerInstance: 1, Ready: 10, Sessions: true, InUse: 7, Demand: 7}, nil
}

func (steadyPool) SetCapacity(context.Context, int, int) error { return errors.New("not expected") }
