package scaling

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// fastInterval is the time between ticks when an alarm's period is under a minute.
	fastInterval = 10 * time.Second
	// earlySlack is how early a call may come and still count as a tick.
	earlySlack = time.Second
	// maxGap is the longest break in observations that windows of samples span.
	maxGap = 3 * time.Minute
)

// Engine is the decision code for one resource: the same that a [Scaler] runs,
// and that package replay plays demand against. It does no I/O, reads no clock
// and starts no goroutine. Once its windows are full, [Engine.Record] and
// [Engine.Decide] allocate nothing unless a schedule fires. A policy's panic
// reaches the caller. It is not safe for concurrent use.
type Engine struct {
	spec      Spec
	progress  progress
	series    []*series
	alarms    []*runningAlarm
	policies  []*runningPolicy
	schedules []*runningSchedule

	interval time.Duration
	started  bool
	// tick and minute are when the last tick, and the last that began a minute, were due.
	tick, minute instant
	nextFiring   instant
	// refusals is the resource's counter at the last tick, or -1.
	refusals int64
	// counter says that the resource is a plain counter.
	counter bool
	// hasSteps says that one of the policies is stepped.
	hasSteps bool

	obs     Observation
	verdict verdict

	// changed says that progress changed since a Scaler last stored it.
	changed bool
	journal journal
}

// journal hears what happens inside an engine. A Scaler makes history of it.
type journal interface {
	scheduled(scheduleOutcome)
	alarmChanged(a *runningAlarm, from AlarmState)
	// resolved tells the fate of the intent: nil if the resource accepted it.
	resolved(err error)
	// landed tells the fate of the change in flight.
	landed(outcome ActivityState, why string)
}

// NewEngine returns an engine for a spec that was put at the given time. The
// spec needs no Resource.
func NewEngine(spec Spec, now time.Time) (*Engine, error) {
	if err := spec.validateRules(); err != nil {
		return nil, err
	}
	e := new(Engine)
	if err := e.configure(spec, progress{}.adopt(nil, spec, now), startAfresh); err != nil {
		return nil, err
	}
	return e, nil
}

// Metrics lists the series that the caller must supply through [Engine.Record].
// The resource's own metrics are not among them.
func (e *Engine) Metrics() []backend.Metric {
	var metrics []backend.Metric
	for _, s := range e.external() {
		metrics = append(metrics, s.metric)
	}
	return metrics
}

func (e *Engine) external() []*series {
	return slices.DeleteFunc(slices.Clone(e.series), func(s *series) bool { return s.own != external })
}

// Record takes a sample of one of [Engine.Metrics], for the next decision. It
// drops one that is not finite, or is older than the last.
func (e *Engine) Record(metric backend.Metric, sample backend.Sample) {
	for _, s := range e.series {
		if s.own == external && sameMetric(s.metric, metric) {
			s.add(instantOf(sample.Time), sample.Value)
			return
		}
	}
}

// Next returns when [Engine.Decide] is next due: a minute after the last tick,
// or sooner for a scheduled action or an alarm with a shorter period.
func (e *Engine) Next() time.Time { return min(e.tick.add(e.interval), e.nextFiring).time() }

// Decide looks at the resource and says what its desired capacity should be.
// Call it at each [Engine.Next]. In between it takes no sample and asks no
// policy. If the decision is a change, make it and call [Engine.Applied].
func (e *Engine) Decide(now time.Time, c backend.Capacity) Decision {
	o := &e.obs
	at := instantOf(now)
	o.Capacity = c
	o.Time, o.now = now, at
	e.normalize()
	tick, minute := e.advance()

	if e.progress.Intent.exists() || e.progress.Flight.exists() {
		e.follow()
	}
	if e.hasSteps {
		e.followRise()
	}
	if at >= e.nextFiring {
		e.runSchedules(now, e.spec.Suspended.Schedules || c.SchedulesSuspended)
	}
	o.Min, o.Max = e.progress.Min, e.progress.Max
	if c.Bounded {
		o.Min, o.Max = clamp(o.Min, c.Min, c.Max), clamp(o.Max, c.Min, c.Max)
	}

	v := &e.verdict
	v.to, v.asked, v.hold, v.policy, v.enforced = o.Desired, o.Desired, HoldNotDue, nil, false
	if tick {
		e.sample(at)
		roused := len(e.alarms) > 0 && e.evaluateAlarms(minute)
		if minute || roused {
			e.consult(minute)
			e.combine(minute)
		}
	}
	if e.progress.Enforce {
		e.enforce()
	}

	if v.to != o.Desired && !e.spec.DryRun {
		e.intend()
	}
	var policy string
	if v.policy != nil {
		policy = v.policy.info.Name
	}
	return Decision{From: o.Desired, To: v.to, Hold: v.hold, Policy: policy}
}

// normalize fills in what a plain counter leaves out.
func (e *Engine) normalize() {
	o := &e.obs
	if e.counter = o.SlotsPerInstance <= 0; e.counter {
		o.SlotsPerInstance, o.Ready, o.Pending = 1, o.Desired, 0
	}
	o.Pending = max(o.Pending, 0)
	o.Demand = max(o.Demand, o.InUse)
}

// advance reports whether this call is a tick, and whether it begins a minute.
// A tick is dated when it was due, so that lateness does not disturb windows.
func (e *Engine) advance() (tick, minute bool) {
	o := &e.obs
	elapsed := o.now.sub(e.tick)
	switch {
	case e.started && elapsed == e.interval:
		e.tick = o.now
	case !e.started || elapsed < -e.interval || elapsed > maxGap+earlySlack:
		e.restart(elapsed < 0)
		return true, true
	case !e.ticks(o.now):
		return false, false
	default:
		e.tick = e.tick.add((elapsed + earlySlack).Truncate(e.interval))
		o.now = e.tick
	}
	if e.tick.sub(e.minute) < time.Minute {
		return true, false
	}
	e.minute = e.tick
	return true, true
}

// ticks reports whether a call at this time would be a tick.
func (e *Engine) ticks(now instant) bool {
	elapsed := now.sub(e.tick)
	return !e.started || elapsed < -e.interval || elapsed >= e.interval-earlySlack
}

// restart begins ticking afresh, and forgets samples from before a break: a
// window with a hole in it must not pass for a full one.
func (e *Engine) restart(backwards bool) {
	now := e.obs.now
	if e.started {
		for _, s := range e.series {
			s.forget(backwards)
		}
	}
	e.started, e.tick, e.minute, e.refusals = true, now, now, -1
	e.nextFiring = min(e.nextFiring, now)
}

// sample reads the resource's own metrics.
func (e *Engine) sample(now instant) {
	o := &e.obs
	refused := int64(-1)
	if e.refusals >= 0 {
		refused = o.Refusals - e.refusals
	}
	e.refusals = o.Refusals
	for _, s := range e.series {
		if s.own != external {
			s.add(o.now, s.own.read(&o.Capacity, refused))
		}
		s.settle(o.now, now)
	}
}

// evaluateAlarms reports whether any alarm changed state.
func (e *Engine) evaluateAlarms(minute bool) (changed bool) {
	for _, a := range e.alarms {
		if !minute && a.interval() == time.Minute {
			continue
		}
		a.measure(e.obs.now)
		from := a.state
		if a.state = a.judge(); a.state == from {
			continue
		}
		e.progress.Alarms[a.Name] = alarmMark{State: a.state, Since: e.obs.Time.UTC()}
		e.changed, changed = true, true
		if e.journal != nil {
			e.journal.alarmChanged(a, from)
		}
	}
	return changed
}

// consult asks the policies for advice. Within a minute, only those that alarms
// drive are asked again.
func (e *Engine) consult(minute bool) {
	o := &e.obs
	for _, p := range e.policies {
		if !minute && !p.info.stepped {
			continue
		}
		p.elapsed = o.now.sub(p.consulted)
		if !p.hasAdvised || p.elapsed < 0 {
			p.elapsed = 0
		} else if p.elapsed != time.Minute {
			p.elapsed = p.elapsed.Round(time.Minute)
		}
		p.consulted, p.hasAdvised = o.now, true
		for i, s := range p.series {
			p.values[i] = s.present(o.now)
		}
		p.advice = p.decider.Decide(e.observe(p))
	}
}

// observe returns the observation as one policy sees it.
func (e *Engine) observe(p *runningPolicy) *Observation {
	o := &e.obs
	if o.policy != p {
		o.policy, o.Values = p, p.values
	}
	o.Elapsed = p.elapsed
	return o
}
