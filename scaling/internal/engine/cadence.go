package engine

import (
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// cadence turns the times of calls into evenly spaced ticks. A tick is dated
// when it was due, so that lateness does not disturb windows.
type cadence struct {
	interval time.Duration
	started  bool
	// Periods count from origin. previous equals last at the first tick.
	origin, previous, last units.Instant
}

type tickKind uint8

const (
	noTick tickKind = iota
	nextTick
	// firstTick is also the first after a break, or after the clock went back.
	firstTick
)

func (c *cadence) setInterval(interval time.Duration) {
	if interval != c.interval {
		c.interval, c.origin = interval, c.last
	}
}

// advance takes the tick that a call at this time is, if any.
func (c *cadence) advance(now units.Instant) tickKind {
	elapsed := now.Sub(c.last)
	if c.started && elapsed == c.interval {
		c.previous, c.last = c.last, now
		return nextTick
	}
	slack := c.interval / 10 // how early a call may come and still count
	slack = min(slack, time.Second)
	switch {
	case !c.started || elapsed < -c.interval || elapsed > units.MaxGap+slack:
		c.started, c.origin, c.previous, c.last = true, now, now, now
		return firstTick
	case elapsed < c.interval-slack:
		return noTick
	}
	c.previous, c.last = c.last, c.last.Add((elapsed + slack).Truncate(c.interval))
	return nextTick
}

// due reports whether the last tick began one of the given periods.
func (c *cadence) due(period time.Duration) bool {
	return period <= c.interval || c.previous == c.last || c.last.Sub(c.origin)/period > c.previous.Sub(c.origin)/period
}

// gcd returns the longest interval that divides both periods.
func gcd(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
