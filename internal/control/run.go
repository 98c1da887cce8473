package control

import (
	"context"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// How often the store is polled for other replicas' work. An exclusive
	// store has none, but a commit of unknown outcome may have landed.
	pollShared    = time.Second
	pollExclusive = 10 * time.Second
	// How late a wake-up may be before it counts as a clock jump. A host that
	// calls Reconcile keeps its own, looser, time.
	runSlack       = 15 * time.Second
	reconcileSlack = 5 * time.Minute
)

// Run does the background work until ctx ends. It then waits for its
// goroutines, hands its partitions over, and returns nil.
func (r *Runner[M]) Run(ctx context.Context) error {
	if !r.running.CompareAndSwap(false, true) {
		return errors.New("the manager is already running")
	}
	r.WakeShared()
	for ctx.Err() == nil {
		woken := r.loop.woken.Next()
		poll := r.tick()
		r.loop.start(ctx)
		next := times.Earliest(r.loop.next(), poll)
		r.jumps.expect(next, runSlack)
		_ = idle.Wait(ctx, r.Clock, woken, next) // The loop checks ctx.
	}
	r.loop.goroutines.Wait(ctx)
	r.shutDown(ctx)
	r.running.Store(false)
	for _, e := range r.each() {
		e.partition.WakeAll() // Waiters must poll from now on.
	}
	return nil
}

// Reconcile runs every step that is due, once, and returns when the next will
// be, or zero. It does not wait for tasks, which live as long as ctx.
func (r *Runner[M]) Reconcile(ctx context.Context) (next time.Time, err error) {
	if err := ctx.Err(); err != nil {
		return next, err
	}
	if r.config.Clock == nil && idle.Mocked(ctx) {
		return next, fleetkit.Invalid("Clock", "the %s manager is on real time; set its Config.Clock to the world's", r.kind)
	}
	if r.Unconfirmed() != nil {
		_ = r.checkConfirmed(ctx) // The heartbeat reports a failure.
	}
	poll := r.tick()
	r.jumps.expect(r.Now(), reconcileSlack)
	err = r.loop.once(ctx)
	r.lastDisruption() // A jump during the steps would be lost in the new expectation.
	next = r.loop.next()
	if !r.roster.exclusive || r.Unconfirmed() != nil {
		next = times.Earliest(next, poll)
	}
	r.jumps.expect(next, reconcileSlack)
	if idle.Scheduled(ctx) {
		r.flush()
	}
	return next, err
}

// tick looks for a clock jump, wakes the heartbeat and the poll if they are due,
// and returns when they next will be.
func (r *Runner[M]) tick() time.Time {
	r.lastDisruption()
	every, now := pollShared, r.Now()
	if r.roster.exclusive && r.confirmed() {
		every = pollExclusive
	}
	last := r.ticked.Load()
	if last == nil || now.Sub(*last) >= every || now.Before(*last) {
		last = &now
		r.ticked.Store(last)
		r.loop.wake(&r.heartbeat, immediate)
		r.loop.wake(&r.poller.job, immediate)
	}
	return last.Add(every)
}

// lastDisruption returns the time of the last store outage or clock jump.
func (r *Runner[M]) lastDisruption() time.Time {
	jump, found := r.jumps.read(r.Now)
	if found {
		r.Log.Warn("the clock jumped, or the process was paused; deadlines get a fresh period")
		r.wakeAll()
	}
	return times.Latest(jump, r.outage.last(r.Now()))
}

func (r *Runner[M]) wakeAll() {
	r.WakeShared()
	for _, e := range r.each() {
		r.loop.wake(&e.job, bulk)
		if e.behind.Load() {
			r.loop.wake(&e.refresh, bulk)
		}
	}
}

// beat is the heartbeat's step. It also finds out whether the store can be
// reached, whether it is the live one, and which replicas are alive.
func (r *Runner[M]) beat(ctx context.Context) (time.Time, error) {
	began, changed := r.Now(), false
	err := r.checkConfirmed(ctx)
	if err == nil {
		err = r.withRoster(ctx, func() (err error) {
			if err := r.roster.open(ctx, r.findStoreID); err != nil {
				return err
			}
			changed, err = r.roster.beat(ctx, r.lastDisruption())
			return err
		})
	}
	if err != nil {
		if ctx.Err() == nil {
			r.outage.failed(began)
		}
		return time.Time{}, err
	}
	if recovered, disrupted := r.outage.succeeded(r.Now()); recovered {
		r.poller.missed.Store(true)
		r.loop.wake(&r.poller.job, immediate)
		r.loop.wakeTimed(disrupted) // Only a partition that waits for a time has a deadline to extend.
		r.WakeShared()
	}
	if changed {
		r.wakeAll()
	}
	return time.Time{}, nil
}
