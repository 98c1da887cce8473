package scaling

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/tracking"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Tracking holds a metric at a target by changing capacity in proportion,
// rounding toward more. It scales out to what the newest minute needs, and in
// to the most that any minute of its window needed. From zero capacity, one
// datapoint above zero is enough to scale out.
//
// The metric needs a sample every minute. Samples may arrive up to 12 minutes
// late: each is weighed against the capacity of its own time.
type Tracking struct {
	// Name defaults to "track " and the metric's name.
	Name string `json:",omitzero"`
	// Metric must fall as capacity grows, unless Total is set. A spec may track
	// each metric once. It defaults to [Utilization].
	Metric backend.Metric `json:",omitzero"`
	// Total says that Metric measures the whole load, like the depth of a
	// queue. Target is then the load for each unit of capacity.
	Total bool `json:",omitzero"`
	// Statistic makes one datapoint of each minute's samples. It defaults to
	// [Average], and cannot be a percentile.
	Statistic Statistic `json:",omitzero"`
	// Target is required, and is above zero.
	Target float64

	// OutWindow is how long the metric must stay above Target for a scale-out,
	// in whole minutes up to a day. It defaults to 3 minutes.
	OutWindow time.Duration `json:",omitzero"`
	// InWindow is how long the metric must stay below InRatio times Target for
	// a scale-in, in whole minutes up to a day. It defaults to 15 minutes.
	InWindow time.Duration `json:",omitzero"`
	// InRatio is above 0 and at most 1. It defaults to 0.9.
	InRatio float64 `json:",omitzero"`

	// OutCooldown and InCooldown work as [Stepped.Cooldown] does. Each defaults
	// to 5 minutes; see [NoCooldown]. Utilization and totals measure the load
	// exactly, so for them any greater need counts as a larger scale-out.
	OutCooldown time.Duration `json:",omitzero"`
	InCooldown  time.Duration `json:",omitzero"`
	// DisableScaleIn leaves scale-in to the other policies.
	DisableScaleIn bool `json:",omitzero"`
}

func (p Tracking) withDefaults() Tracking {
	if series.Same(&p.Metric, &backend.Metric{}) {
		p.Metric = Utilization()
	}
	p.Name = cmp.Or(p.Name, "track "+p.Metric.Name)
	p.OutWindow = cmp.Or(p.OutWindow, 3*time.Minute)
	p.InWindow = cmp.Or(p.InWindow, 15*time.Minute)
	p.InRatio = cmp.Or(p.InRatio, 0.9)
	return p
}

// Info implements [Policy].
func (p Tracking) Info() PolicyInfo {
	p = p.withDefaults()
	return PolicyInfo{
		Kind: "tracking", Name: p.Name, Metrics: []backend.Metric{p.Metric},
		WaitForScaleOut: true, OutCooldown: cooldownOf(p.OutCooldown), InCooldown: cooldownOf(p.InCooldown),
	}
}

// Validate implements [Policy].
func (p Tracking) Validate() error {
	if p.Total && p.Metric.Name == "" {
		return fleetkit.Invalid("Metric", "is required with Total")
	}
	p = p.withDefaults()
	own := series.OwnOf(p.Metric)
	utilization, load := own == series.Utilization, own == series.InUse || own == series.Demand
	return cmp.Or(
		check.That(units.Finite(p.Target) && p.Target > 0, "Target", "must be finite and above zero"),
		check.That(!utilization || p.Target < 100, "Target", "utilization cannot pass %v%%, so the pool would never grow", p.Target),
		check.That(!utilization || !p.Total, "Total", "utilization is a share of capacity, not a total"),
		check.That(!load || p.Total, "Total", "must be set to track %s, which does not fall as capacity grows", p.Metric.Name),
		check.That(own == series.External || utilization || load, "Metric", "%s is not in proportion to load; use a stepped policy or a buffer", p.Metric.Name),
		check.OneOf("Statistic", p.Statistic, "", Average, Minimum, Maximum, Sum, SampleCount),
		check.That(p.InRatio > 0 && p.InRatio <= 1, "InRatio", "%v is not above 0 and at most 1", p.InRatio),
		series.Validate(p.Metric),
		checkWindow("OutWindow", p.OutWindow), checkWindow("InWindow", p.InWindow),
		checkCooldown("OutCooldown", p.OutCooldown), checkCooldown("InCooldown", p.InCooldown),
	)
}

func checkWindow(field string, window time.Duration) error {
	return check.That(window > 0 && window <= 24*time.Hour && window%units.Period == 0, field, "%v is not whole minutes, up to a day", window)
}

// Start implements [Policy].
func (p Tracking) Start([]byte) (Decider, error) {
	p = p.withDefaults()
	return &tracker{
		exact: p.Total || series.OwnOf(p.Metric) != series.External,
		window: tracking.NewWindow(tracking.Config{
			Metric: p.Metric, Total: p.Total, Statistic: series.Statistic(p.Statistic), Target: p.Target,
			InRatio: p.InRatio, OutWindow: p.OutWindow, InWindow: p.InWindow, DisableScaleIn: p.DisableScaleIn,
		}),
	}, nil
}

// tracker is the decider of a [Tracking] policy.
type tracker struct {
	window *tracking.Window
	// exact says that the metric shows the load at once, whatever the capacity.
	exact bool
}

func (t *tracker) Decide(o *Observation) Advice {
	t.window.Advance(o.Elapsed, o.Delay(0), o.Ready)
	for age, value := range o.Samples(0) {
		t.window.Add(age, value)
	}
	finding, need := t.window.Assess()
	need = units.WholeInstances(need, o.SlotsPerInstance)
	switch finding {
	case tracking.NoData:
		return NoData()
	case tracking.High:
		return t.scaleOut(o, need)
	case tracking.Low:
		return t.scaleIn(o, need)
	case tracking.Steady:
	}

	advice := BlockScaleIn()
	if t.window.DisableScaleIn {
		advice = Abstain()
	}
	if o.HasTriggeredPolicy() {
		return advice.Needing(units.WholeInstances(t.window.Peak(), o.SlotsPerInstance))
	}
	return advice
}

func (t *tracker) scaleOut(o *Observation, need int) Advice {
	if need <= o.Desired {
		return o.Stay(HoldAtDesired)
	}
	if !t.exact {
		// The metric may not show yet what this policy added during its cooldown.
		base, _ := o.Base()
		need -= o.Ready - base
	}
	if need <= o.Desired {
		return o.Stay(HoldCooldown)
	}
	return WantExactly(need)
}

func (t *tracker) scaleIn(o *Observation, need int) Advice {
	switch {
	case need < o.Desired:
		return WantExactly(need)
	case o.Desired <= o.Min:
		return o.Stay(HoldAtMin)
	}
	return o.Stay(HoldWouldFlap)
}

func (t *tracker) Explain(*Observation) string { return t.window.Explain() }
