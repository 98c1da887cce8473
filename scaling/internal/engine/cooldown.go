package engine

import (
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// cooldown is a stored timer. It starts when a change of capacity succeeds, and
// holds while that change is still under way.
type cooldown struct {
	Length  time.Duration `json:",omitzero"`
	Waiting bool          `json:",omitzero"`
	Until   units.Instant `json:",omitzero"`
	// Base is the capacity before the first scale-out of this cooldown.
	Base int `json:",omitzero"`
}

func (c *cooldown) active(now units.Instant) bool {
	if now < c.Until {
		// If the clock went back, wait one more period at most.
		c.Until = min(c.Until, now.Add(c.Length))
	}
	return c.Waiting || now < c.Until
}

// finish ends the wait, and starts the timer if the change succeeded.
func (c *cooldown) finish(now units.Instant, succeeded bool) {
	if c.Waiting && succeeded {
		c.Until = now.Add(c.Length)
	}
	c.Waiting = false
}

// alarmDelay returns how late the policy's alarms see the effect of a change.
// It is added to the cooldown, so that old datapoints cause no second step.
func (p *Policy) alarmDelay() (delay time.Duration) {
	for _, t := range p.triggers {
		if late := t.Alarm.Delay(); late > 0 {
			delay = max(delay, late+units.Period) // The period of the change itself is still from before it.
		}
	}
	return delay
}
