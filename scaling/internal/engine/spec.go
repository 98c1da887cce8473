package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Spec is what an engine runs: a scaling.Spec that has been validated.
type Spec struct {
	Min, Max int
	Policies []*Policy
	Alarms   []Alarm
	Actions  []timetable.Action

	SuspendIn, SuspendOut, SuspendActions bool
	DryRun                                bool
}

// Alarm is an alarm and the policies that it triggers.
type Alarm struct {
	alarm.Config
	Triggers []Trigger
	// Muted keeps it from triggering them, and from the journal.
	Muted bool
}

// Trigger names the policies that one state of an alarm triggers.
type Trigger struct {
	State    alarm.State
	Policies []string
}

// Configure makes the engine run spec from the given progress, which it takes
// over. It keeps the samples that still apply, and the advice of each policy
// that it already ran. After an error the engine is unusable.
func (e *Engine) Configure(spec Spec, p Progress) (err error) {
	if p.Alarms == nil {
		p.Alarms = make(map[string]AlarmMark)
	}
	e.spec, e.progress, e.changed = spec, p, false
	e.outcome, e.ruleOutdated = outcome{hold: NotDue}, p.Following
	e.hasSteps = slices.ContainsFunc(spec.Policies, func(p *Policy) bool { return p.Triggered })

	old := e.sources
	e.sources, e.alarms, e.samplePeriod = nil, nil, units.Period
	for _, a := range spec.Alarms {
		source := e.source(a.Metric, old)
		running := alarm.New(a.Config, cmp.Or(p.Alarms[a.Name].State, alarm.NoData), source.Series)
		if !a.ExpectsAbsence() {
			source.expectWithin(a.Period)
		}
		e.alarms = append(e.alarms, running)
		e.samplePeriod = gcd(e.samplePeriod, running.Interval())
	}

	interval := units.Period
	e.asksOffTick, e.nextHours = false, units.Never
	for _, policy := range spec.Policies {
		e.connect(policy, old)
		interval = gcd(interval, policy.Period)
		e.asksOffTick = e.asksOffTick || policy.OnArrival || policy.startsAtOnce()
		if policy.Hours != nil {
			e.nextHours = 0
		}
	}
	e.cadence.setInterval(gcd(interval, e.samplePeriod))

	e.timetable, err = timetable.New(spec.Actions, p.Schedules)
	_, e.nextAction = e.timetable.Next()
	return err
}

// connect gives a policy its series, its alarms and its cooldown.
func (e *Engine) connect(p *Policy, old []*source) {
	p.engine, p.triggers = e, nil
	if p.inputs == nil {
		p.inputs, p.values = make([]input, len(p.Metrics)), make([]float64, len(p.Metrics))
	}
	for i, metric := range p.Metrics {
		source := e.source(metric, old)
		source.Keep((1 + units.ExtraPeriods) * units.Period)
		source.expectWithin(p.Period)
		p.inputs[i].series = source.Series
		e.samplePeriod = gcd(e.samplePeriod, p.Period)
	}
	for i, a := range e.spec.Alarms {
		for _, t := range a.Triggers {
			if !a.Muted && slices.Contains(t.Policies, p.Name) {
				p.triggers = append(p.triggers, alarm.Trigger{Alarm: e.alarms[i], State: t.State})
			}
		}
	}
	if e.progress.Out[p.Name] == nil {
		e.progress.Out[p.Name] = new(cooldown)
	}
	p.cooldown = e.progress.Out[p.Name]
}

// Postpone moves all later ticks by less than their interval, so that engines
// which started together need not tick together.
func (e *Engine) Postpone(d time.Duration) {
	c := &e.cadence
	d %= c.interval
	c.origin, c.last = c.origin.Add(d), c.last.Add(d)
}
