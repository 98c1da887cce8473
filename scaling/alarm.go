package scaling

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Alarm watches a metric and triggers [Stepped] policies. It is evaluated every
// minute, or every 10 seconds if its period is under a minute. An alarm that is
// put again under the same name keeps its state.
//
// It looks two periods further back than Periods for real datapoints. NaN,
// infinity, an empty result, an outage and a read that takes over 20 seconds are
// all absent data. A metric that keeps arriving up to 12 minutes late is judged
// as of its newest sample, and the delay is added to the policies' cooldowns.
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

// MissingData says how an alarm counts absent datapoints. Whichever is chosen,
// absent data never scales in.
type MissingData string

// The treatments of missing data.
const (
	// MissingUnknown judges by the datapoints that exist: OK if any is good,
	// [AlarmNoData] if there is none, firing if the oldest is Breaches periods
	// back, and otherwise unchanged.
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

// core returns the alarm with its defaults filled in.
func (a Alarm) core() engine.Alarm {
	periods := cmp.Or(a.Periods, 1)
	return engine.Alarm{
		Config: alarm.Config{
			Name: a.Name, Metric: a.Metric, Statistic: series.Statistic(a.Statistic),
			Period: cmp.Or(a.Period, units.Period), Aligned: a.Aligned,
			Comparison: alarm.Comparison(a.Comparison), Threshold: a.Threshold,
			Periods: periods, Breaches: cmp.Or(a.Breaches, periods),
			Missing: alarm.Missing(a.Missing), IgnoreLowSamples: a.IgnoreLowSamples,
		},
		Triggers: []engine.Trigger{
			{State: alarm.Firing, Policies: a.OnFiring}, {State: alarm.OK, Policies: a.OnOK}, {State: alarm.NoData, Policies: a.OnNoData},
		},
		Muted: a.Muted,
	}
}

func (a Alarm) validate() (name string, err error) { return a.Name, a.core().Validate() }
