package scaling

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Engine is the decision code for one resource: the same that a [Scaler] runs,
// and that package replay plays demand against. It does no I/O, reads no clock
// and starts no goroutine. Once its windows are full, [Engine.Record] and
// [Engine.Decide] allocate nothing for tracking, steps and buffers, unless a
// schedule fires or an idle time is running. A policy's panic reaches the caller. It is not safe for concurrent use.
type Engine struct {
	core     engine.Engine
	policies []*runningPolicy
	// seen is the last reading of the resource, which every policy is shown.
	seen Observation
}

// NewEngine returns an engine for a spec that was put at the given time. The
// spec needs no Resource.
func NewEngine(spec Spec, now time.Time) (*Engine, error) {
	if err := spec.validateRules(); err != nil {
		return nil, err
	}
	e := new(Engine)
	progress := engine.Progress{}.Adopt(nil, spec.core(), now)
	if err := e.configure(spec, progress, func(p Policy) (Decider, error) { return p.Start(nil) }); err != nil {
		return nil, err
	}
	return e, nil
}

// Metrics lists the series that the caller must supply through [Engine.Record].
// The resource's own metrics are not among them.
func (e *Engine) Metrics() []backend.Metric { return e.core.Metrics() }

// Record takes a sample of one of [Engine.Metrics], for the next decision. It
// drops one that is not finite, or is older than the last.
func (e *Engine) Record(metric backend.Metric, sample backend.Sample) {
	e.core.Record(&metric, sample.Time, sample.Value)
}

// Next returns when [Engine.Decide] is next due: after the shortest period of a
// policy or an alarm, or sooner for a scheduled action or a policy's hours.
func (e *Engine) Next() time.Time { return e.core.Next() }

// Decide looks at the resource and says what its desired capacity should be.
// Call it at each [Engine.Next]. A call in between takes no sample, and asks only
// the policies that are woken by arrivals. If the decision is a change, make it
// and call [Engine.Applied].
func (e *Engine) Decide(now time.Time, c backend.Capacity) Decision {
	e.seen.Capacity = c // This much is inlined, which saves a copy.
	return e.decide(now)
}

func (e *Engine) decide(now time.Time) Decision {
	e.seen.Time = now
	to, hold, policy := e.core.Decide(now, &e.seen.Capacity)
	return Decision{From: e.seen.Desired, To: to, Hold: Hold(hold), Policy: policy}
}

// Applied tells the engine whether the resource accepted the change that
// [Engine.Decide] last returned: err is nil if it did. A change that failed
// starts no cooldown. If the outcome is unknown, do not call Applied: the next
// decision reads it from the resource.
func (e *Engine) Applied(err error) { e.core.Applied(err) }

// Reason explains the last decision to an operator, as in
// "utilization 82% ≥ 75% for 5 min: 40 → 50". The text is built only here, so
// call it before [Engine.Applied] or the next decision.
func (e *Engine) Reason() string { return e.core.Reason(e.seen.Time.Location()) }

// UseRule says whether the resource is a backend.DemandFollower. If it is, give
// it [Engine.Rule] after each decision. While that rule is not zero it brings
// about any change too, so only call [Engine.Applied]. By default the engine
// makes each change itself.
func (e *Engine) UseRule(use bool) { e.core.UseRule = use }

// Rule returns the rule that the resource should follow, or the zero value.
func (e *Engine) Rule() backend.DemandRule { return e.core.Rule() }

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
			p.decider, primed = primer, true
			p.core.Restart()
		}
	}
	return check.That(primed, "Policies", "none of them learns from recorded demand")
}

// configure makes the engine run spec from the given progress. It keeps the
// policies whose settings are unchanged, and starts the others. After an error
// the engine is unusable.
func (e *Engine) configure(spec Spec, progress engine.Progress, start func(Policy) (Decider, error)) error {
	core, running := spec.core(), make([]*runningPolicy, len(spec.Policies))
	for i, policy := range spec.Policies {
		var err error
		if running[i], err = e.run(policy, start); err != nil {
			return check.Under(fmt.Sprintf("Policies[%d]", i), err)
		}
		core.Policies[i] = &running[i].core
	}
	e.policies = running
	return e.core.Configure(core, progress)
}

// run returns the policy as it already runs, or else starts it.
func (e *Engine) run(policy Policy, start func(Policy) (Decider, error)) (p *runningPolicy, err error) {
	if i := slices.IndexFunc(e.policies, func(p *runningPolicy) bool { return reflect.DeepEqual(p.policy, policy) }); i >= 0 {
		return e.policies[i], nil
	}
	info := infoOf(policy)
	p = &runningPolicy{policy: policy, info: info, seen: &e.seen}
	p.core = engine.Policy{
		Name: info.Name, Metrics: info.Metrics, Sessions: info.Sessions, Triggered: info.Triggered,
		Period: info.Period, OnArrival: info.OnArrival,
		OutCooldown: info.OutCooldown, InCooldown: info.InCooldown, WaitForScaleOut: info.WaitForScaleOut,
		Decider: p,
	}
	if during, ok := asDuring(policy); ok {
		if p.core.Hours, err = during.hours(); err != nil {
			return nil, err
		}
	}
	p.decider, err = start(policy)
	return p, err
}

// runningPolicy connects a [Decider] to the engine.
type runningPolicy struct {
	policy  Policy
	info    PolicyInfo
	decider Decider
	core    engine.Policy
	seen    *Observation
}

func (p *runningPolicy) observation() *Observation {
	o := p.seen
	if o.policy != &p.core {
		o.policy, o.Values = &p.core, p.core.Values()
	}
	o.Elapsed = p.core.Elapsed()
	return o
}

// Decide implements engine.Decider.
func (p *runningPolicy) Decide(rule *backend.DemandRule) engine.Advice {
	advice := p.decider.Decide(p.observation())
	if advice.rule != nil {
		*rule = *advice.rule
	}
	return engine.Advice{Kind: advice.kind, Capacity: int(advice.capacity), Hold: engine.Hold(advice.hold)}
}

// Explain implements engine.Decider.
func (p *runningPolicy) Explain() string { return p.decider.Explain(p.observation()) }

func (p *runningPolicy) status() PolicyStatus {
	status := PolicyStatus{Name: p.info.Name, Kind: p.info.Kind, Reason: p.core.Explain(), OffHours: p.core.OffHours()}
	if reporter, ok := p.decider.(GoalReporter); ok {
		status.Goal = reporter.Goal()
	}
	if !units.Finite(status.Goal.Target) || !units.Finite(status.Goal.Achieved) { // JSON could not store it.
		status.Goal = Goal{Missed: status.Goal.Missed}
	}
	return status
}
