package scaling

import (
	"errors"
	"time"
)

// flightTimeout is how long a resource has to reach a new capacity.
const flightTimeout = 30 * time.Minute

var errNotApplied = errors.New("the resource does not show the change")

// intend notes the verdict as a change that is about to be made.
func (e *Engine) intend() {
	o, v := &e.obs, &e.verdict
	intent := &e.progress.Intent
	*intent = change{From: o.Desired, To: v.to, At: o.now}
	if intent.out() && o.Booted > 0 {
		intent.Booted = o.Booted + int64(v.to-o.Ready)
	}
	if r := &e.progress.Rise; intent.out() && e.hasSteps && !e.counter && !r.Awaited {
		*r = rise{Awaited: true, Base: o.stepBase, Ready: o.Ready}
	}
	if p := v.policy; p != nil {
		intent.Policy, intent.Cooldown = p.info.Name, p.info.in
		if intent.out() {
			intent.Cooldown, intent.Base = p.info.out, e.observe(p).outBase()
		}
	}
	e.changed = true
}

// Applied tells the engine whether the resource accepted the change that
// [Engine.Decide] last returned: err is nil if it did. A change that failed
// starts no cooldown. If the outcome is unknown, do not call Applied: the next
// decision reads it from the resource.
func (e *Engine) Applied(err error) {
	p := &e.progress
	made := p.Intent
	if !made.exists() {
		return
	}
	p.Intent, e.changed = change{}, true
	if err == nil && p.Flight.exists() {
		// Policies that wait for a scale-out go on waiting for the larger one.
		e.land(Overridden, "a newer change replaced it", made.out() && p.Flight.out())
	}
	if e.journal != nil {
		e.journal.resolved(err)
	}
	if err != nil {
		return
	}

	p.Flight = made
	if clamp(made.To, p.Min, p.Max) == made.To { // the bounds may have changed since it was decided
		p.Enforce, p.EnforceFor = false, ""
	}
	if made.out() {
		p.In = cooldown{}
		if c := p.Out[made.Policy]; c != nil && made.Cooldown > 0 {
			*c = cooldown{Length: made.Cooldown, Waiting: true, Base: made.Base}
		}
	} else {
		for _, running := range e.policies {
			*running.cooldown = cooldown{}
		}
		if made.Cooldown > 0 {
			p.In = cooldown{Length: made.Cooldown, Waiting: true}
		}
	}
	if e.counter && e.obs.Desired == made.From {
		e.land(Succeeded, "", false)
	}
}

// follow reads from the resource what became of earlier changes.
func (e *Engine) follow() {
	o, p := &e.obs, &e.progress
	if p.Intent.exists() {
		if o.Desired == p.Intent.To {
			e.Applied(nil)
		} else {
			e.Applied(errNotApplied)
		}
	}
	flight := &p.Flight
	switch {
	case !flight.exists():
	case o.Desired != flight.To:
		e.land(Overridden, "something else changed the desired capacity", false)
	case flight.out() && o.Ready >= flight.To,
		flight.Booted > 0 && o.Booted >= flight.Booted,
		!flight.out() && o.Ready <= wholeInstances(flight.To, o.SlotsPerInstance):
		e.land(Succeeded, "", false)
	case o.now.sub(flight.At) >= flightTimeout:
		e.land(Unfulfilled, "the resource did not get there in 30 min", false)
	case o.now < flight.At:
		flight.At = o.now // the clock went back
	}
}

// followRise works out what a step adds to: the capacity that is running or
// booting, less the scale-outs that are still awaited. Those count toward the
// step, so that steps do not compound. One that timed out is awaited until some
// capacity comes.
func (e *Engine) followRise() {
	o, r := &e.obs, &e.progress.Rise
	if r.Awaited && (o.Ready >= o.Desired || o.Desired <= r.Base || o.Ready > r.Ready && !e.progress.Flight.out()) {
		*r, e.changed = rise{}, true
	}
	base := min(o.Desired, o.Ready+o.Pending)
	if r.Awaited {
		base = min(base, r.Base)
	}
	o.stepBase = max(base, o.Ready)
}

// land ends the change in flight and, unless keepWaiting, the waits for it.
func (e *Engine) land(outcome ActivityState, why string, keepWaiting bool) {
	e.progress.Flight, e.changed = change{}, true
	if !keepWaiting {
		e.progress.In.finish(e.obs.now, outcome == Succeeded)
		for _, p := range e.policies {
			p.cooldown.finish(e.obs.now, outcome == Succeeded)
		}
	}
	if e.journal != nil {
		e.journal.landed(outcome, why)
	}
}
