package scaling

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Tracking holds a metric at a target by changing capacity in proportion,
// rounding toward more. It scales out to what the newest minute needs, and in
// to the most that any minute of its window needed. From zero capacity, one
// datapoint above zero is enough to scale out.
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
	if sameMetric(p.Metric, backend.Metric{}) {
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
		paced: true, out: cooldownOf(p.OutCooldown), in: cooldownOf(p.InCooldown),
	}
}

// Validate implements [Policy].
func (p Tracking) Validate() error {
	if p.Total && p.Metric.Name == "" {
		return fleetkit.Invalid("Metric", "is required with Total")
	}
	p = p.withDefaults()
	own := ownMetricOf(p.Metric)
	switch {
	case !finite(p.Target) || p.Target <= 0:
		return fleetkit.Invalid("Target", "must be finite and above zero")
	case own == ownUtilization && p.Target >= 100:
		return fleetkit.Invalid("Target", "utilization cannot pass %v%%, so the pool would never grow", p.Target)
	case own == ownUtilization && p.Total:
		return fleetkit.Invalid("Total", "utilization is a share of capacity, not a total")
	case (own == ownInUse || own == ownDemand) && !p.Total:
		return fleetkit.Invalid("Total", "must be set to track %s, which does not fall as capacity grows", p.Metric.Name)
	case own != external && own != ownUtilization && own != ownInUse && own != ownDemand:
		return fleetkit.Invalid("Metric", "%s is not in proportion to load; use a stepped policy or a buffer", p.Metric.Name)
	case !p.Statistic.streams():
		return fleetkit.Invalid("Statistic", "%q is not average, minimum, maximum, sum or sample-count", p.Statistic)
	case !(p.InRatio > 0 && p.InRatio <= 1):
		return fleetkit.Invalid("InRatio", "%v is not above 0 and at most 1", p.InRatio)
	}
	return cmp.Or(
		validateMetric(p.Metric),
		validateWindow("OutWindow", p.OutWindow), validateWindow("InWindow", p.InWindow),
		validateCooldown("OutCooldown", p.OutCooldown), validateCooldown("InCooldown", p.InCooldown),
	)
}

func validateWindow(field string, window time.Duration) error {
	if window < 0 || window > 24*time.Hour || window%time.Minute != 0 {
		return fleetkit.Invalid(field, "%v is not whole minutes, up to a day", window)
	}
	return nil
}

// Start implements [Policy].
func (p Tracking) Start([]byte) (Decider, error) { return newTracker(p.withDefaults()), nil }
