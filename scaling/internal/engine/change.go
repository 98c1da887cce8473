package engine

import (
	"errors"
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// changeTimeout is how long a resource has to reach a new capacity, not counting
// the time in which the first of it is still booting.
const changeTimeout = 30 * time.Minute

var errNotApplied = errors.New("the resource does not show the change")

// Result is how a change that the resource accepted ended.
type Result string

// The results, which are values of scaling.ActivityState.
const (
	Succeeded   Result = "succeeded"
	Overridden  Result = "overridden"
	Unfulfilled Result = "unfulfilled"
)

// change is a stored change of desired capacity. The zero value is none.
type change struct {
	From, To int
	At       units.Instant
	// Ready is the ready capacity when it was decided.
	Ready int `json:",omitzero"`
	// Booting is when it was last seen overdue with all of its capacity still booting.
	Booting units.Instant `json:",omitzero"`
	// Booted, if set, is the resource's count once all that a scale-out lacked
	// has booted. Ready may never reach To while instances end with their sessions.
	Booted int64 `json:",omitzero"`
	// Policy asked for it, and starts a cooldown of this length from Base.
	Policy   string        `json:",omitzero"`
	Cooldown time.Duration `json:",omitzero"`
	Base     int           `json:",omitzero"`
}

func (c *change) exists() bool { return c.From != c.To }

func (c *change) out() bool { return c.To > c.From }

// awaited is how the resource stood before the scale-outs that have yet to arrive.
type awaited struct {
	Awaited bool
	// Base is what a step would have added to.
	Base, Ready int
}

// Intending reports whether a change is decided and not yet known to be made.
func (e *Engine) Intending() bool { return e.progress.Intent.exists() }

// scalingOut reports whether a scale-out is under way and not yet overdue.
func (e *Engine) scalingOut() bool { return e.progress.Flight.out() && e.progress.Flight.Booting == 0 }

// intend notes the outcome as a change that is about to be made.
func (e *Engine) intend() {
	c, o := e.capacity, &e.outcome
	intent := &e.progress.Intent
	*intent = change{From: c.Desired, To: o.to, At: e.now, Ready: c.Ready}
	if intent.out() && c.Booted > 0 {
		intent.Booted = c.Booted + int64(o.to-c.Ready)
	}
	if a := &e.progress.Rise; intent.out() && e.hasSteps && !e.counter && !a.Awaited {
		*a = awaited{Awaited: true, Base: e.stepBase, Ready: c.Ready}
	}
	if p := o.policy; p != nil {
		intent.Policy, intent.Cooldown = p.Name, p.InCooldown
		if intent.out() {
			intent.Cooldown = p.OutCooldown
			intent.Base, _ = p.Base()
		}
		intent.Cooldown += p.alarmDelay()
	}
	e.changed = true
}

// Applied takes the resource's answer to the last change: nil if it accepted.
func (e *Engine) Applied(err error) {
	p := &e.progress
	made := p.Intent
	if !made.exists() {
		return
	}
	p.Intent, e.changed = change{}, true
	if err == nil && p.Flight.exists() {
		// Policies that wait for a scale-out go on waiting for the larger one.
		e.finishChange(Overridden, "a newer change replaced it", made.out() && p.Flight.out())
	}
	if e.Journal != nil {
		e.Journal.ChangeApplied(err)
	}
	if err != nil {
		return
	}

	p.Flight = made
	// The bounds may have changed, or an action fired, since it was decided.
	if p.Enforce && (p.Overridden || units.Clamp(made.To, p.Min, p.Max) == made.To) && (p.Desired == nil || e.outcome.enforced || *p.Desired == made.To) {
		e.endEnforcement()
	}
	e.startCooldown(&made)
	if e.counter && e.capacity.Desired == made.From {
		e.finishChange(Succeeded, "", false)
	}
}

// CatchUp moves the time of the decision up to when it is applied, if that is
// over a period later, as after a pause. A cooldown then counts from the change.
func (e *Engine) CatchUp(now time.Time) {
	if at := units.At(now); at.Sub(e.now) > units.Period {
		e.now = at
	}
}

// startCooldown also ends the cooldowns of the opposite direction.
func (e *Engine) startCooldown(made *change) {
	p := &e.progress
	if made.out() {
		p.In = cooldown{}
		if made.Cooldown > 0 && p.Out[made.Policy] != nil {
			*p.Out[made.Policy] = cooldown{Length: made.Cooldown, Waiting: true, Base: made.Base}
		}
		return
	}
	for _, policy := range e.spec.Policies {
		*policy.cooldown = cooldown{}
	}
	if made.Cooldown > 0 {
		p.In = cooldown{Length: made.Cooldown, Waiting: true}
	}
}

// checkChange reads from the resource what became of earlier changes.
func (e *Engine) checkChange() {
	c, p := e.capacity, &e.progress
	if p.Intent.exists() {
		e.outcome.enforced = false
		if e.shows(&p.Intent) {
			e.Applied(nil)
		} else {
			e.Applied(errNotApplied)
		}
	}
	flight := &p.Flight
	switch {
	case !flight.exists():
	case !e.shows(flight) && p.Following && !flight.out():
		e.finishChange(Overridden, "the resource keeps more for its demand", false)
	case !e.shows(flight):
		e.finishChange(Overridden, "something else changed the desired capacity", false)
	case flight.out() && c.Ready >= flight.To,
		flight.Booted > 0 && c.Booted >= flight.Booted,
		!flight.out() && c.Ready <= units.WholeInstances(flight.To, c.SlotsPerInstance):
		e.finishChange(Succeeded, "", false)
	case e.now < max(flight.At, flight.Booting): // The clock went back.
		flight.At, flight.Booting = min(flight.At, e.now), min(flight.Booting, e.now)
	case e.now.Sub(flight.At) < changeTimeout:
	case flight.out() && c.Pending > 0 && c.Ready <= flight.Ready:
		flight.Booting = e.now
	case c.Pending == 0 || e.now.Sub(flight.Booting) >= changeTimeout:
		e.finishChange(Unfulfilled, "the resource did not get there in "+units.SpanText(changeTimeout), false)
	}
}

// shows reports whether the resource's desired capacity is that of a change. A
// resource that follows demand may have gone further by itself.
func (e *Engine) shows(made *change) bool {
	desired := e.capacity.Desired
	return desired == made.To || e.progress.Following && made.out() == (desired > made.To)
}

// updateStepBase works out what a step adds to: the capacity that is running or
// booting, less the scale-outs that are still awaited. Those count toward the
// step, so that steps do not compound. One that timed out is awaited until some
// capacity comes.
func (e *Engine) updateStepBase() {
	c, a := e.capacity, &e.progress.Rise
	if a.Awaited && (c.Ready >= c.Desired || c.Desired <= a.Base || c.Ready > a.Ready && !e.progress.Flight.out()) {
		*a, e.changed = awaited{}, true
	}
	base := min(c.Desired, c.Ready+c.Pending)
	if a.Awaited {
		base = min(base, a.Base)
	}
	e.stepBase = max(base, c.Ready)
}

// finishChange ends the change that is under way and, unless keepWaiting, the
// cooldowns' waits for it.
func (e *Engine) finishChange(result Result, why string, keepWaiting bool) {
	e.progress.Flight, e.changed = change{}, true
	if !keepWaiting {
		e.progress.In.finish(e.now, result == Succeeded)
		for _, p := range e.spec.Policies {
			p.cooldown.finish(e.now, result == Succeeded)
		}
	}
	if e.Journal != nil {
		e.Journal.ChangeFinished(result, why)
	}
}
