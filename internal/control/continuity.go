package control

import (
	"sync"
	"time"
)

// continuity knows since when something has been undisturbed.
type continuity struct {
	mu     sync.Mutex
	broken bool
	mended time.Time
}

// report records whether all is well now, and whether that ends a break.
func (c *continuity) report(now time.Time, ok bool) (mended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mended = c.broken && ok
	if mended {
		c.mended = now
	}
	c.broken = !ok
	return mended
}

// since returns the end of the last break, or now during one.
func (c *continuity) since(now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken || c.mended.After(now) {
		c.mended = now
	}
	return c.mended
}

// jumpDetector notices a clock that went back, or a wake-up that came far too
// late: a clock set forward, or a process that was paused.
type jumpDetector struct {
	mu     sync.Mutex
	last   time.Time
	latest time.Time // the latest plausible next reading, or zero
	slack  time.Duration
	jump   time.Time
}

// expect says by when the clock will be read again. Zero means any time.
func (d *jumpDetector) expect(by time.Time, slack time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.latest, d.slack = by, slack; !by.IsZero() {
		d.latest = by.Add(slack)
	}
}

// read returns the time of the last jump, and whether this reading found it.
func (d *jumpDetector) read(clock func() time.Time) (jump time.Time, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock()
	found = now.Before(d.last.Add(-time.Second)) || !d.latest.IsZero() && now.After(d.latest)
	if d.last = now; found {
		d.jump, d.latest = now, now.Add(d.slack) // Another may follow before the next expectation.
	}
	return d.jump, found
}
