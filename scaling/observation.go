package scaling

import (
	"iter"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
)

// Observation is what a [Decider] knows about the present. One that is made by
// hand, in a test, has no samples, triggers or cooldown.
type Observation struct {
	// Time is when the resource was read.
	Time time.Time
	// Elapsed is the time since this decider's previous observation: its
	// [PolicyInfo.Period] as a rule, a multiple of it after a gap, and whole
	// seconds with [PolicyInfo.OnArrival]. It is zero at the first, even if state
	// was restored, and after the clock went back.
	Elapsed time.Duration
	// Capacity is the resource's state. SlotsPerInstance is at least 1, and a
	// plain counter's Ready equals its Desired. Min and Max are the bounds in
	// force: the spec's, as changed by schedules, within the resource's own.
	backend.Capacity
	// Values holds the newest sample of each of [PolicyInfo.Metrics], or NaN
	// where there is none from the last two minutes before [Observation.Delay].
	Values []float64

	policy *engine.Policy
}

// Samples yields the age and value of each sample of [PolicyInfo.Metrics][metric]
// that arrived since the previous observation, oldest first.
func (o *Observation) Samples(metric int) iter.Seq2[time.Duration, float64] {
	return func(yield func(time.Duration, float64) bool) {
		if o.policy == nil {
			return
		}
		samples, now := o.policy.NewSamples(metric)
		for _, s := range samples {
			if !yield(now.Sub(s.At), s.Value) {
				return
			}
		}
	}
}

// Delay returns how late the samples of [PolicyInfo.Metrics][metric] keep
// arriving: zero, or from 2 to 12 whole minutes.
func (o *Observation) Delay(metric int) time.Duration {
	if o.policy == nil {
		return 0
	}
	return o.policy.Delay(metric)
}

// Base returns the capacity that a scale-out should add to, so that it does not
// compound one that is still booting or cooling down. afterCooldown is what that
// would be if the policy's cooldown were over.
func (o *Observation) Base() (base, afterCooldown int) {
	if o.policy == nil {
		return o.Ready, o.Ready
	}
	return o.policy.Base()
}

// HasTriggeredPolicy reports whether the spec has a policy that alarms trigger.
// If not, [Advice.Needing] has no effect.
func (o *Observation) HasTriggeredPolicy() bool { return o.policy != nil && o.policy.BesideSteps() }

// Stay advises the present desired capacity, for a policy that would like a
// change. The reason goes into the history.
func (o *Observation) Stay(why Hold) Advice {
	advice := WantExactly(o.Desired)
	advice.hold = why
	return advice
}

// Triggers yields the alarms that name the policy and are not muted.
func (o *Observation) Triggers() iter.Seq[Trigger] {
	return func(yield func(Trigger) bool) {
		if o.policy == nil {
			return
		}
		for _, t := range o.policy.Triggers() {
			if !yield(Trigger{t}) {
				return
			}
		}
	}
}

// Trigger is an alarm that names a policy for one of its states. It shows the
// alarm's last evaluation.
type Trigger struct{ core alarm.Trigger }

// Active reports whether the alarm is in that state, and has not merely kept it
// for lack of datapoints.
func (t Trigger) Active() bool { return t.core.Active() }

// Confirmed reports whether a full window of real, recent datapoints supports
// the alarm's state, as it should for a scale-in.
func (t Trigger) Confirmed() bool { return t.core.Confirmed() }

// LacksData reports whether the alarm has no recent datapoint, and so might be
// in that state without knowing it.
func (t Trigger) LacksData() bool { return t.core.LacksData() }

// High reports whether the alarm's state stands for values above its threshold.
func (t Trigger) High() bool { return t.core.High() }

// Metric returns the alarm's metric.
func (t Trigger) Metric() backend.Metric { return t.core.Alarm.Metric }

// Threshold returns the alarm's threshold.
func (t Trigger) Threshold() float64 { return t.core.Alarm.Threshold }

// Value combines the alarm's datapoints by a statistic other than a percentile.
// Without any, it returns the threshold.
func (t Trigger) Value(by Statistic) float64 { return t.core.Value(series.Statistic(by)) }

// String describes the evaluation, as in "utilization 82% ≥ 75% for 5 min".
func (t Trigger) String() string { return t.core.Alarm.Explain() }

// Doubt describes an evaluation that lacks data or is not confirmed.
func (t Trigger) Doubt() string { return t.core.ExplainDoubt() }
