// Package alarm evaluates a threshold over the recent periods of a series, as
// a CloudWatch alarm does.
package alarm

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Config is a scaling.Alarm with its defaults filled in.
type Config struct {
	Name              string
	Metric            backend.Metric
	Statistic         series.Statistic
	Period            time.Duration
	Aligned           bool
	Comparison        Comparison
	Threshold         float64
	Periods, Breaches int
	Missing           Missing
	IgnoreLowSamples  bool
}

// State is the state of an alarm. The values are stored.
type State string

// The states.
const (
	NoData State = "no-data"
	OK     State = "ok"
	Firing State = "firing"
)

// Missing says how absent datapoints count.
type Missing string

// The treatments of absent datapoints.
const (
	MissingUnknown   Missing = "unknown"
	MissingIgnored   Missing = "ignored"
	MissingBreaching Missing = "breaching"
	MissingGood      Missing = "good"
)

// Comparison says on which side of a threshold a datapoint breaches.
type Comparison string

// The comparisons.
const (
	Above     Comparison = "above"
	AtOrAbove Comparison = "at-or-above"
	Below     Comparison = "below"
	AtOrBelow Comparison = "at-or-below"
)

func (c Comparison) breaches(value, threshold float64) bool {
	switch c {
	case Above:
		return units.Exceeds(value, threshold)
	case AtOrAbove:
		return !units.Exceeds(threshold, value)
	case Below:
		return units.Exceeds(threshold, value)
	}
	return !units.Exceeds(value, threshold)
}

// ExpectsAbsence reports whether having no samples is one of the metric's
// ordinary values.
func (c Config) ExpectsAbsence() bool {
	return c.Missing == MissingGood || c.Missing == MissingBreaching
}

// Validate reports the first bad field.
func (c Config) Validate() error {
	span := 24 * time.Hour
	if c.Period >= time.Hour {
		span *= 7
	}
	_, percentile := c.Statistic.Percentile()
	short := c.Period == 10*time.Second || c.Period == 20*time.Second || c.Period == 30*time.Second
	return cmp.Or(
		check.That(percentile || c.Statistic.Simple(), "Statistic", "%q is not average, minimum, maximum, sum, sample-count or p0 to p100", c.Statistic),
		check.That(short || c.Period > 0 && c.Period%units.Period == 0, "Period", "%v is not 10s, 20s, 30s or whole minutes", c.Period),
		check.That(c.Periods > 0, "Periods", "must not be negative"),
		check.That(int64(c.Periods) <= int64(span/c.Period), "Periods", "%w: %d periods of %v span more than %v", fleetkit.ErrLimit, c.Periods, c.Period, span),
		check.That(c.Breaches > 0 && c.Breaches <= c.Periods, "Breaches", "%d is not from 1 to Periods, %d", c.Breaches, c.Periods),
		check.OneOf("Comparison", c.Comparison, Above, AtOrAbove, Below, AtOrBelow),
		check.That(units.Finite(c.Threshold), "Threshold", "must be finite"),
		check.OneOf("Missing", c.Missing, "", MissingUnknown, MissingIgnored, MissingBreaching, MissingGood),
		series.Validate(c.Metric),
	)
}
