package control

import (
	"sync"
	"time"
)

const (
	// minOutage is how long the store must be failing for that to be a
	// disruption. A heartbeat that fails once is retried sooner.
	minOutage = 2 * time.Second
	// A partition's failures are a disruption once they span minFailureSpan, with
	// no gap between them of more than maxFailureGap.
	minFailureSpan = time.Second
	maxFailureGap  = time.Minute
)

// outage follows whether a replica's heartbeats reach the store.
type outage struct {
	mu    sync.Mutex
	began time.Time // zero unless the last heartbeat failed
	ended time.Time // of the last that lasted minOutage
}

// failed records a failed attempt that began at the given time.
func (o *outage) failed(began time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.began.IsZero() {
		o.began = began
	}
}

// succeeded reports whether that ends some failures, and whether they were long
// enough to be a disruption.
func (o *outage) succeeded(now time.Time) (recovered, disrupted bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	recovered, disrupted = !o.began.IsZero(), o.disrupting(now)
	if disrupted {
		o.ended = now
	}
	o.began = time.Time{}
	return recovered, disrupted
}

func (o *outage) failing() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.began.IsZero()
}

// last returns the end of the last disruption, or now during one.
func (o *outage) last(now time.Time) time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.disrupting(now) || o.ended.After(now) {
		o.ended = now
	}
	return o.ended
}

func (o *outage) disrupting(now time.Time) bool {
	return !o.began.IsZero() && now.Sub(o.began).Abs() >= minOutage
}

// failures follows the failed calls to one partition, which heartbeats may not
// share: a full disk refuses only writes, and damage stops only its partition.
type failures struct {
	mu            sync.Mutex
	first, latest time.Time // of the present series
	disrupted     time.Time
}

func (f *failures) add(began, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if began.Sub(f.latest).Abs() > maxFailureGap {
		f.first = began
	}
	f.latest = now
	if now.Sub(f.first) >= minFailureSpan {
		f.disrupted = now
	}
}

func (f *failures) disrupt(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disrupted = now
}

// last returns the time of the last disruption.
func (f *failures) last(now time.Time) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.disrupted.After(now) {
		f.disrupted = now
	}
	return f.disrupted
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
	d.latest, d.slack = by, slack
	if !by.IsZero() {
		d.latest = by.Add(slack)
	}
}

// read returns the time of the last jump, and whether this reading found it.
func (d *jumpDetector) read(clock func() time.Time) (jump time.Time, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock()
	found = now.Before(d.last.Add(-time.Second)) || !d.latest.IsZero() && now.After(d.latest)
	d.last = now
	if found {
		d.jump, d.latest = now, now.Add(d.slack) // Another may follow before the next expectation.
	}
	return d.jump, found
}
