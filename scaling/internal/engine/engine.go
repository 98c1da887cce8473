package engine

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Engine decides for one resource. Call [Engine.Configure] first.
type Engine struct {
	// Journal, if set, is told what happens.
	Journal Journal
	// UseRule says that the resource is a backend.DemandFollower.
	UseRule bool

	spec     Spec
	progress Progress
	// changed says that progress has changed since Configure or Stored.
	changed bool

	cadence      cadence
	samplePeriod time.Duration
	sources      []*source
	alarms       []*alarm.Alarm
	timetable    timetable.Timetable
	// nextAction and nextHours are when a scheduled action fires, and when a
	// policy's hours begin or end.
	nextAction, nextHours units.Instant
	// hasSteps says that alarms trigger some policy, and asksOffTick that some
	// policy may be asked between ticks.
	hasSteps, asksOffTick bool

	// capacity and now are those of the last call. At a tick, now is when it was due.
	capacity *backend.Capacity
	now      units.Instant
	// counter says that the resource is a plain counter.
	counter bool
	// refusals is the resource's count at the last sample, or -1.
	refusals int64
	// stepBase is what a step adds to, outside a cooldown.
	stepBase int

	outcome outcome
	rule    backend.DemandRule
	// ruleOutdated says that the spec or the bounds changed after rule was made, or
	// that the resource has lost it and is short.
	ruleOutdated bool
}

// Journal is told what happens inside an engine, so that it can keep a history.
type Journal interface {
	// ActionFired reports the latest firing of a scheduled action.
	ActionFired(Fired)
	// AlarmChanged reports a new state of an alarm that is not muted.
	AlarmChanged(a *alarm.Alarm, from alarm.State)
	// ChangeApplied reports the resource's answer to a change: nil if it accepted.
	ChangeApplied(err error)
	// ChangeFinished reports how a change that was accepted ended.
	ChangeFinished(result Result, why string)
}

// Hold is a reason for not changing capacity. Package scaling describes them.
type Hold string

// The reasons, whose values are stored.
const (
	Steady     Hold = "steady"
	NotDue     Hold = "not-due"
	Following  Hold = "following"
	AtMax      Hold = "at-max"
	AtMin      Hold = "at-min"
	AtDesired  Hold = "at-desired"
	WouldFlap  Hold = "would-flap"
	Cooldown   Hold = "cooldown"
	Suspended  Hold = "suspended"
	Unscalable Hold = "unscalable"
	LacksData  Hold = "no-data"
)

// Next returns when [Engine.Decide] is next due.
func (e *Engine) Next() time.Time {
	next := min(e.cadence.last.Add(e.cadence.interval), e.nextAction, max(e.nextHours, e.now))
	if e.asksOffTick {
		for _, p := range e.spec.Policies {
			if p.arrivalPending {
				next = min(next, p.askedAt.Add(MinPeriod))
			}
		}
	}
	return next.Time()
}

// Due reports whether a call of [Engine.Decide] has anything to do, unless
// sessions have arrived.
func (e *Engine) Due(now time.Time) bool {
	c := e.cadence
	if c.advance(units.At(now)) != noTick || e.progress.Enforce || e.ruleOutdated || !now.Before(e.Next()) {
		return true
	}
	for _, p := range e.spec.Policies {
		if p.startsAtOnce() {
			return true
		}
	}
	return false
}

// Decide says what the resource's desired capacity should be, why it stays if it
// does, and which policy decided that, if one did. It fills in what a plain
// counter leaves out of c, writes the bounds in force there, and reads c until
// the next call. If the decision is a change, make it and call [Engine.Applied].
func (e *Engine) Decide(now time.Time, c *backend.Capacity) (to int, hold Hold, policy string) {
	at := units.At(now)
	e.read(c)
	tick := e.tick(at)

	if e.progress.Intent.exists() || e.progress.Flight.exists() {
		e.checkChange()
	}
	if e.hasSteps {
		e.updateStepBase()
	}
	if at >= e.nextAction {
		e.runActions(now, e.spec.SuspendActions || c.SchedulesSuspended)
	}
	e.setBounds()
	if c.Demand > c.Desired && e.ruleWasEnded() {
		e.ruleOutdated = true
	}

	alarmChanged := false
	if tick && e.cadence.due(e.samplePeriod) {
		e.sample(at)
		alarmChanged = len(e.alarms) > 0 && e.evaluateAlarms(now)
	}
	hoursChanged := at >= e.nextHours && e.updateHours(now)
	asked := (tick || e.asksOffTick || hoursChanged || e.ruleOutdated) && e.askPolicies(tick, alarmChanged)

	o := &e.outcome
	o.to, o.asked, o.hold, o.policy, o.enforced = c.Desired, c.Desired, NotDue, nil, false
	if asked || hoursChanged || e.ruleOutdated || tick && len(e.spec.Policies) == 0 {
		e.combine()
	}
	if e.UseRule || e.progress.Following {
		e.reviseRule()
	} else if e.progress.Enforce {
		e.enforce()
	}

	if o.to != c.Desired && !e.spec.DryRun {
		e.intend()
	}
	if o.policy != nil {
		policy = o.policy.Name
	}
	return o.to, o.hold, policy
}

func (e *Engine) read(c *backend.Capacity) {
	if e.capacity != c { // Storing a pointer costs a write barrier.
		e.capacity = c
	}
	e.counter = c.SlotsPerInstance <= 0
	if e.counter {
		c.SlotsPerInstance, c.Ready, c.Pending = 1, c.Desired, 0
	}
	c.Pending = max(c.Pending, 0)
	c.Demand = max(c.Demand, c.InUse)
}

// setBounds writes the bounds in force into the capacity.
func (e *Engine) setBounds() {
	c, p := e.capacity, &e.progress
	if c.Overridden != p.Overridden {
		p.Overridden, p.Enforce, e.changed = c.Overridden, true, true
	}
	switch {
	case !c.Bounded:
		c.Min, c.Max = p.Min, p.Max
	case !c.Overridden:
		c.Min, c.Max = units.Clamp(p.Min, c.Min, c.Max), units.Clamp(p.Max, c.Min, c.Max)
	}
}

// tick sets e.now, and reports whether the call is a tick. After a break it
// drops the older samples, so that a window with a hole does not count as full.
func (e *Engine) tick(now units.Instant) bool {
	started, wentBack := e.cadence.started, now < e.cadence.last
	switch e.cadence.advance(now) {
	case noTick:
		e.now = now
		return false
	case firstTick:
		if started {
			for _, s := range e.sources {
				s.Restart(wentBack)
			}
		}
		e.refusals, e.nextAction, e.nextHours = -1, min(e.nextAction, now), min(e.nextHours, now)
	case nextTick:
	}
	e.now = e.cadence.last
	return true
}
