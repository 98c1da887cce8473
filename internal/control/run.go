package control

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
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
	// shutdownTimeout bounds the last writes, in real time.
	shutdownTimeout = 5 * time.Second
)

// Run does the background work until ctx ends. It then waits for its
// goroutines, hands its partitions over, and returns nil.
func (r *Runner[M]) Run(ctx context.Context) error {
	if r.running.Swap(true) {
		return errors.New("the manager is already running")
	}
	defer func() {
		r.running.Store(false)
		for _, e := range r.each() {
			e.partition.WakeAll() // Waiters must poll from now on.
		}
	}()
	r.WakeShared()
	for ctx.Err() == nil {
		woken := r.loop.woken.Next()
		poll := r.tick()
		r.loop.start(ctx)
		next := idle.Earliest(r.loop.next(), poll)
		r.jumps.expect(next, runSlack)
		_ = idle.Wait(ctx, r.Clock, woken, next)
	}
	r.loop.goroutines.Wait()
	r.shutDown(ctx)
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
	poll := r.tick()
	r.jumps.expect(r.Now(), reconcileSlack)
	err = r.loop.once(ctx)
	r.undisturbed() // A jump during the steps would be lost in the new expectation.
	if next = r.loop.next(); !r.roster.exclusive {
		next = idle.Earliest(next, poll)
	}
	r.jumps.expect(next, reconcileSlack)
	if idle.Scheduled(ctx) {
		r.flush()
	}
	return next, err
}

// tick looks for a clock jump, wakes housekeeping if a poll is due, and returns
// the time of the next.
func (r *Runner[M]) tick() time.Time {
	r.undisturbed()
	every, now := pollShared, r.Now()
	if r.roster.exclusive {
		every = pollExclusive
	}
	last := r.polled.Load()
	if last == nil || now.Sub(*last) >= every || now.Before(*last) {
		last = &now
		r.polled.Store(last)
		r.loop.wake(&r.housekeeping)
	}
	return last.Add(every)
}

// undisturbed returns the time of the last store outage or clock jump.
func (r *Runner[M]) undisturbed() time.Time {
	jump, found := r.jumps.read(r.Now)
	if found {
		r.Log.Warn("the clock jumped, or the process was paused; deadlines get a fresh period")
		r.wakeAll()
	}
	return latest(jump, r.roster.reachable.since(r.Now()))
}

func (r *Runner[M]) wakeAll() {
	r.WakeShared()
	for _, e := range r.each() {
		r.loop.wake(&e.job)
		if e.behind.Load() {
			r.loop.wake(&e.refresh)
		}
	}
}

// keepHouse writes the heartbeat, and finds the partitions that have changed.
func (r *Runner[M]) keepHouse(ctx context.Context) (time.Time, error) {
	r.watch(ctx)
	if err := r.checkConfirmed(ctx); err != nil {
		r.beatFailed = true
		r.roster.Reached(false)
		return time.Time{}, err
	}
	changed, err := r.roster.beat(ctx, r.undisturbed())
	recovered := r.beatFailed
	if r.beatFailed = err != nil; r.beatFailed {
		return time.Time{}, err
	}
	if changed || recovered { // steps need not sit out their backoff
		r.wakeAll()
	}
	stored, err := state.List(ctx, r.config.Store, r.prefix())
	if err != nil {
		return time.Time{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, revision := range stored {
		if e := r.entry(strings.TrimPrefix(partition, r.prefix())); e.partition.Revision() != revision {
			e.recheck()
		}
	}
	if len(stored) < len(r.entries) {
		for name, e := range r.entries {
			if _, ok := stored[r.prefix()+name]; !ok {
				e.recheck()
			}
		}
	}
	return time.Time{}, nil
}

// watch follows the store's announcements, if it makes any.
func (r *Runner[M]) watch(ctx context.Context) {
	store, ok := r.config.Store.(backend.StoreWatcher)
	if !ok || r.Now().Sub(r.watched).Abs() < pollShared {
		return
	}
	if r.watches.Go(ctx, "store", func(ctx context.Context) {
		err := store.WatchStore(ctx, r.kind, func(partition string) {
			name, ok := strings.CutPrefix(partition, r.prefix())
			if !ok { // the roster
				r.loop.wake(&r.housekeeping)
				return
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.entry(name).recheck()
		})
		if ctx.Err() == nil {
			r.Log.Warn("watching the store failed; polling carries on", "error", err)
		}
	}) {
		r.watched = r.Now()
	}
}

func (r *Runner[M]) shutDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	r.closing.Store(true)
	defer r.closing.Store(false)
	var errs []error
	for _, e := range r.each() {
		if e.owner == nil {
			continue
		}
		errs = append(errs, e.owner.flush(ctx))
		r.retain(e)
		e.disown()
		r.release(e)
	}
	if err := errors.Join(append(errs, r.roster.leave(ctx))...); err != nil {
		r.Log.Warn("shutdown could not store everything", "error", err)
	}
	if r.config.Finish != nil {
		r.config.Finish(ctx)
	}
	r.polled.Store(nil)
	r.flush()
}
