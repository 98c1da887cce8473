package scaling

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// runningPolicy is a policy, its decider and its last advice.
type runningPolicy struct {
	policy  Policy
	info    PolicyInfo
	decider Decider

	series   []*series
	values   []float64
	triggers []alarmTrigger
	cooldown *cooldown
	// besideSteps says that a stepped policy needs to know how low it may go.
	besideSteps bool

	advice     Advice
	hasAdvised bool
	consulted  instant
	elapsed    time.Duration
}

// starter returns a new decider for a policy.
type starter func(Policy) (Decider, error)

func startAfresh(p Policy) (Decider, error) { return p.Start(nil) }

// configure makes the engine run spec from the given progress, which it takes
// over. It keeps the samples and the deciders that still apply, and starts the
// others. After an error the engine is unusable.
func (e *Engine) configure(spec Spec, p progress, start starter) error {
	oldSeries, oldPolicies := e.series, e.policies
	if p.Alarms == nil {
		p.Alarms = make(map[string]alarmMark)
	}
	e.spec, e.progress, e.interval = spec, p, time.Minute
	e.series, e.alarms, e.policies, e.schedules = nil, nil, nil, nil
	e.verdict = verdict{hold: HoldNotDue}
	e.hasSteps = slices.ContainsFunc(spec.Policies, func(p Policy) bool { return p.Info().stepped })

	for _, alarm := range spec.Alarms {
		a := &runningAlarm{Alarm: alarm.withDefaults(), state: cmp.Or(p.Alarms[alarm.Name].State, AlarmNoData)}
		a.series = e.watch(a.Metric, a.reach(), oldSeries)
		e.alarms = append(e.alarms, a)
		e.interval = min(e.interval, a.interval())
	}
	for i, policy := range spec.Policies {
		running, err := startPolicy(policy, oldPolicies, start)
		if err != nil {
			return within(fmt.Sprintf("Policies[%d]", i), err)
		}
		e.connect(running, oldSeries)
	}
	for i := range p.Schedules {
		mark := &e.progress.Schedules[i]
		action, _ := spec.action(mark.Name)
		times, err := action.parse(mark.Created)
		if err != nil {
			return fmt.Errorf("scheduled action %q: %w", mark.Name, err)
		}
		e.schedules = append(e.schedules, &runningSchedule{ScheduledAction: action, times: times, mark: mark})
	}
	e.nextFiring = e.firstFiring()
	return nil
}

// startPolicy returns the policy as it already runs, or else starts it.
func startPolicy(policy Policy, old []*runningPolicy, start starter) (*runningPolicy, error) {
	if i := slices.IndexFunc(old, func(p *runningPolicy) bool { return reflect.DeepEqual(p.policy, policy) }); i >= 0 {
		return old[i], nil
	}
	decider, err := start(policy)
	return &runningPolicy{policy: policy, info: infoOf(policy), decider: decider}, err
}

// connect gives a policy its series, its alarms and its cooldown.
func (e *Engine) connect(p *runningPolicy, oldSeries []*series) {
	p.series, p.triggers = nil, nil
	if p.values == nil {
		p.values = make([]float64, len(p.info.Metrics))
	}
	for _, metric := range p.info.Metrics {
		p.series = append(p.series, e.watch(metric, (1+sparePeriods)*time.Minute, oldSeries))
	}
	for _, a := range e.alarms {
		for _, t := range a.triggers() {
			if !a.Muted && slices.Contains(t.policies, p.info.Name) {
				p.triggers = append(p.triggers, alarmTrigger{a, t.state})
			}
		}
	}
	if e.progress.Out[p.info.Name] == nil {
		e.progress.Out[p.info.Name] = new(cooldown)
	}
	p.cooldown = e.progress.Out[p.info.Name]
	p.besideSteps = e.hasSteps
	e.policies = append(e.policies, p)
}

// watch returns the metric's series, which will keep at least the given span.
func (e *Engine) watch(metric backend.Metric, keep time.Duration, old []*series) *series {
	same := func(s *series) bool { return sameMetric(s.metric, metric) }
	if i := slices.IndexFunc(e.series, same); i >= 0 {
		e.series[i].keep = max(e.series[i].keep, keep)
		return e.series[i]
	}
	s := &series{metric: metric, own: ownMetricOf(metric)}
	if i := slices.IndexFunc(old, same); i >= 0 {
		s = old[i]
		if len(s.samples) > 0 {
			s.first = s.samples[0].at // a longer window has yet to fill
		}
	}
	s.keep = keep
	e.series = append(e.series, s)
	return s
}

// Prime restarts each policy whose decider is a [Primer], and teaches it the
// demand in each minute from start. It is an error if there is none.
func (e *Engine) Prime(start time.Time, demand []int) error {
	if len(demand) == 0 || slices.Min(demand) < 0 {
		return fleetkit.Invalid("demand", "must hold at least one minute, and none below zero")
	}
	primed := false
	for _, p := range e.policies {
		if _, ok := p.decider.(Primer); !ok {
			continue
		}
		decider, err := p.policy.Start(nil)
		if err != nil {
			return err
		}
		if primer, ok := decider.(Primer); ok {
			primer.Prime(start, demand)
			p.decider, p.hasAdvised, primed = primer, false, true
		}
	}
	if !primed {
		return fleetkit.Invalid("Policies", "none of them learns from recorded demand")
	}
	return nil
}

// needsSessions names a policy or alarm that works only on a pool, if any does.
func (s Spec) needsSessions() (field string, ok bool) {
	return s.findMetric(func(m backend.Metric) bool { return ownMetricOf(m).needsSessions() }, true)
}

// findMetric names the first policy or alarm that reads a matching metric.
func (s Spec) findMetric(match func(backend.Metric) bool, orSessions bool) (field string, ok bool) {
	for i, p := range s.Policies {
		if info := p.Info(); orSessions && info.Sessions || slices.ContainsFunc(info.Metrics, match) {
			return fmt.Sprintf("Policies[%d]", i), true
		}
	}
	for i, a := range s.Alarms {
		if match(a.Metric) {
			return fmt.Sprintf("Alarms[%d].Metric", i), true
		}
	}
	return "", false
}
