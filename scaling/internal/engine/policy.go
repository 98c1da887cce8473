package engine

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/demand"
	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// MinPeriod is the least time between two questions to a policy.
const MinPeriod = time.Second

// Policy is a policy at work. The exported fields are as in scaling.PolicyInfo,
// with the defaults filled in.
type Policy struct {
	Name                    string
	Metrics                 []backend.Metric
	Period                  time.Duration
	Sessions, OnArrival     bool
	Triggered               bool
	OutCooldown, InCooldown time.Duration
	WaitForScaleOut         bool
	// Hours, if set, are when the policy applies.
	Hours   *timetable.Hours
	Decider Decider

	engine   *Engine
	inputs   []input
	values   []float64
	triggers []alarm.Trigger
	cooldown *cooldown
	offHours bool

	// The rest is from when the policy was last asked.
	asked    bool
	askedAt  units.Instant
	elapsed  time.Duration
	arrivals int64
	advice   Advice
	rule     backend.DemandRule
	history  demand.History
	// current says that the advice counts in this decision as a request.
	current bool
	// arrivalPending says that sessions arrived too soon after the last question.
	arrivalPending bool
}

// input is a series, and how many of its samples the policy has seen.
type input struct {
	series *series.Series
	seen   int
}

// Restart makes the next question the policy's first.
func (p *Policy) Restart() { p.asked = false }

// Elapsed returns the time between the last two questions, or zero.
func (p *Policy) Elapsed() time.Duration { return p.elapsed }

// Values returns the present value of each metric, or NaN.
func (p *Policy) Values() []float64 { return p.values }

// NewSamples returns the samples of a metric that came since the last question,
// and the time of this one.
func (p *Policy) NewSamples(metric int) ([]series.Sample, units.Instant) {
	in := &p.inputs[metric]
	return in.series.Since(in.seen), p.askedAt
}

// Delay returns how late a metric arrives.
func (p *Policy) Delay(metric int) time.Duration { return p.inputs[metric].series.Delay() }

// Triggers returns the alarms that name the policy and are not muted.
func (p *Policy) Triggers() []alarm.Trigger { return p.triggers }

// BesideSteps reports whether alarms trigger any policy of the spec.
func (p *Policy) BesideSteps() bool { return p.engine.hasSteps }

// OffHours reports whether the policy is outside its hours.
func (p *Policy) OffHours() bool { return p.offHours }

// Base returns the capacity that the policy's scale-out starts from, and what
// that would be if its cooldown were over.
func (p *Policy) Base() (base, afterCooldown int) {
	e, c := p.engine, p.engine.capacity
	base, most := c.Ready, c.Ready
	if p.Triggered {
		base, most = e.stepBase, max(c.Desired, c.Ready)
	}
	if p.cooldown.active(e.now) {
		return min(p.cooldown.Base, most), base
	}
	return base, base
}

// startsAtOnce reports whether the policy is new and needs nothing but the
// resource, so that its first advice need not wait for a tick.
func (p *Policy) startsAtOnce() bool {
	return !p.asked && p.Sessions && len(p.Metrics) == 0 && !p.Triggered
}

// askPolicies asks those that are due, and reports whether there were any.
func (e *Engine) askPolicies(tick, alarmChanged bool) (asked bool) {
	for _, p := range e.spec.Policies {
		p.current = tick && e.cadence.due(p.Period) || alarmChanged && p.Triggered || p.startsAtOnce()
		if p.OnArrival && !p.current {
			p.arrivalPending = e.capacity.Arrivals != p.arrivals
			p.current = p.arrivalPending && e.now.Sub(p.askedAt) >= MinPeriod
		}
		if p.current {
			e.ask(p)
			asked = true
		}
	}
	return asked
}

func (e *Engine) ask(p *Policy) {
	p.elapsed = e.now.Sub(p.askedAt)
	switch {
	case !p.asked || p.elapsed < -MinPeriod:
		p.elapsed = 0
	case p.OnArrival:
		p.elapsed = max(p.elapsed.Round(MinPeriod), MinPeriod)
	case p.elapsed != p.Period:
		p.elapsed = max(p.elapsed.Round(p.Period), p.Period)
	}
	p.asked, p.askedAt, p.arrivals, p.arrivalPending = true, e.now, e.capacity.Arrivals, false

	for i := range p.inputs {
		p.values[i] = p.inputs[i].series.Present(e.now)
	}
	p.advice = p.Decider.Decide(&p.rule)
	for i := range p.inputs {
		p.inputs[i].seen = p.inputs[i].series.Added()
	}
}

// updateHours reports whether any policy's hours began or ended.
func (e *Engine) updateHours(now time.Time) (changed bool) {
	e.nextHours = units.Never
	for _, p := range e.spec.Policies {
		if p.Hours != nil {
			within, until := p.Hours.At(now)
			changed = changed || p.offHours == within
			p.offHours, e.nextHours = !within, min(e.nextHours, until)
		}
	}
	return changed
}
