package scaling

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Alarm watches a metric and triggers [Stepped] policies. It is evaluated every
// minute, or every 10 seconds if its period is under a minute. An alarm that is
// put again under the same name keeps its state.
type Alarm struct {
	// Name is unique among the spec's alarms.
	Name string
	// Description is for people.
	Description string `json:",omitzero"`

	// Metric is one of the resource's own, such as [Utilization], or a series
	// from [Config.Metrics].
	Metric backend.Metric
	// Statistic makes one datapoint of each period. It defaults to [Average].
	Statistic Statistic `json:",omitzero"`
	// Period is 10, 20 or 30 seconds, or whole minutes. It defaults to a minute.
	Period time.Duration `json:",omitzero"`
	// Aligned ends periods at multiples of Period on the UTC clock. By default
	// they slide, ending at each evaluation.
	Aligned bool `json:",omitzero"`

	// A datapoint breaches if it compares to Threshold as Comparison says.
	// Comparison is required.
	Comparison Comparison
	Threshold  float64

	// Periods is how many of the newest datapoints are judged. It defaults to
	// 1. They may span a day, or a week if Period is an hour or more.
	Periods int `json:",omitzero"`
	// Breaches is how many of them must breach, adjacent or not, for the alarm
	// to fire. It defaults to all.
	Breaches int `json:",omitzero"`
	// Missing says how to count absent datapoints, when even two further
	// periods do not yield enough. It defaults to [MissingUnknown].
	Missing MissingData `json:",omitzero"`
	// IgnoreLowSamples keeps the state while a percentile rests on too few
	// samples to mean much: fewer than 1,000 for p99, or 20 for the median.
	IgnoreLowSamples bool `json:",omitzero"`

	// OnFiring, OnOK and OnNoData name the stepped policies that are asked for
	// advice in each minute that the alarm spends in that state.
	OnFiring []string `json:",omitempty"`
	OnOK     []string `json:",omitempty"`
	OnNoData []string `json:",omitempty"`
	// Muted keeps the alarm from triggering policies and from sending events.
	// Its state is still kept.
	Muted bool `json:",omitzero"`
}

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
		return exceeds(value, threshold)
	case AtOrAbove:
		return !exceeds(threshold, value)
	case Below:
		return exceeds(threshold, value)
	}
	return !exceeds(value, threshold)
}

func (c Comparison) high() bool { return c == Above || c == AtOrAbove }

// MissingData says how an alarm counts absent datapoints. Whichever is chosen,
// absent data never scales in.
type MissingData string

// The treatments of missing data.
const (
	// MissingUnknown judges by the datapoints that exist, and goes to
	// [AlarmNoData] when there are none.
	MissingUnknown MissingData = "unknown"
	// MissingIgnored keeps the state, unless the real datapoints settle it.
	MissingIgnored MissingData = "ignored"
	// MissingBreaching counts an absent datapoint as a breach.
	MissingBreaching MissingData = "breaching"
	// MissingGood counts an absent datapoint as good. It suits a metric that is
	// published only when something goes wrong.
	MissingGood MissingData = "good"
)

// AlarmState is the state of an [Alarm].
type AlarmState string

// The states of an alarm. It starts in AlarmNoData.
const (
	AlarmNoData AlarmState = "no-data"
	AlarmOK     AlarmState = "ok"
	AlarmFiring AlarmState = "firing"
)

// trigger is a state of an alarm and the policies that it drives.
type trigger struct {
	state    AlarmState
	field    string
	policies []string
}

func (a Alarm) triggers() [3]trigger {
	return [...]trigger{{AlarmFiring, "OnFiring", a.OnFiring}, {AlarmOK, "OnOK", a.OnOK}, {AlarmNoData, "OnNoData", a.OnNoData}}
}

func (a Alarm) withDefaults() Alarm {
	a.Period = cmp.Or(a.Period, time.Minute)
	a.Periods = cmp.Or(a.Periods, 1)
	a.Breaches = cmp.Or(a.Breaches, a.Periods)
	return a
}

func (a Alarm) validate() (name string, err error) {
	a = a.withDefaults()
	span := 24 * time.Hour
	if a.Period >= time.Hour {
		span *= 7
	}
	_, percentile := a.Statistic.percentile()
	subMinute := a.Period == 10*time.Second || a.Period == 20*time.Second || a.Period == 30*time.Second
	switch {
	case !percentile && !a.Statistic.streams():
		err = fleetkit.Invalid("Statistic", "%q is not average, minimum, maximum, sum, sample-count or p0 to p100", a.Statistic)
	case !subMinute && (a.Period < 0 || a.Period%time.Minute != 0):
		err = fleetkit.Invalid("Period", "%v is not 10s, 20s, 30s or whole minutes", a.Period)
	case a.Periods < 0:
		err = fleetkit.Invalid("Periods", "must not be negative")
	case int64(a.Periods) > int64(span/a.Period):
		err = fleetkit.Invalid("Periods", "%w: %d periods of %v span more than %v", fleetkit.ErrLimit, a.Periods, a.Period, span)
	case a.Breaches < 0 || a.Breaches > a.Periods:
		err = fleetkit.Invalid("Breaches", "%d is not from 1 to Periods, %d", a.Breaches, a.Periods)
	case !slices.Contains([]Comparison{Above, AtOrAbove, Below, AtOrBelow}, a.Comparison):
		err = fleetkit.Invalid("Comparison", "%q is not above, at-or-above, below or at-or-below", a.Comparison)
	case !finite(a.Threshold):
		err = fleetkit.Invalid("Threshold", "must be finite")
	case !slices.Contains([]MissingData{"", MissingUnknown, MissingIgnored, MissingBreaching, MissingGood}, a.Missing):
		err = fleetkit.Invalid("Missing", "%q is not unknown, ignored, breaching or good", a.Missing)
	default:
		err = validateMetric(a.Metric)
	}
	return a.Name, err
}
