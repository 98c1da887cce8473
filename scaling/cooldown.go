package scaling

import (
	"time"

	"github.com/fleetkit/fleetkit"
)

// NoCooldown turns off a cooldown, whose zero value means the default.
const NoCooldown time.Duration = -1

const (
	defaultCooldown = 5 * time.Minute
	maxCooldown     = 365 * 24 * time.Hour
)

func cooldownOf(setting time.Duration) time.Duration {
	if setting == 0 {
		return defaultCooldown
	}
	return max(setting, 0)
}

func validateCooldown(field string, setting time.Duration) error {
	if setting < NoCooldown || setting > maxCooldown {
		return fleetkit.Invalid(field, "%v is not from zero to a year, or NoCooldown", setting)
	}
	return nil
}

// cooldown is a stored timer. It starts when a change of capacity succeeds, and
// holds while that change is still under way.
type cooldown struct {
	Length  time.Duration `json:",omitzero"`
	Waiting bool          `json:",omitzero"`
	Until   instant       `json:",omitzero"`
	// Base is the capacity before the first scale-out of this cooldown.
	Base int `json:",omitzero"`
}

func (c *cooldown) active(now instant) bool {
	if now < c.Until {
		// If the clock went back, wait one more period at most.
		c.Until = min(c.Until, now.add(c.Length))
	}
	return c.Waiting || now < c.Until
}

// finish ends the wait, and starts the timer if the change succeeded.
func (c *cooldown) finish(now instant, succeeded bool) {
	if c.Waiting && succeeded {
		c.Until = now.add(c.Length)
	}
	c.Waiting = false
}

// outBase is the capacity that the observing policy's scale-out starts from.
func (o *Observation) outBase() int {
	base, most := o.Ready, o.Ready
	if o.policy.info.stepped {
		base, most = o.stepBase, max(o.Desired, o.Ready)
	}
	if c := o.policy.cooldown; c.active(o.now) {
		return min(c.Base, most)
	}
	return base
}
