// Package idle lets a test know, without sleeping, that nothing more can
// happen until time passes.
//
// Managers and fakes start goroutines with [Go] and block only in [Wait]. In
// production those are a go statement and a select. Under a context from
// [Scheduler.Settle] they hand control to the scheduler, which runs one
// goroutine at a time, in a repeatable order, until all are waiting. Code that
// may run under it never holds a mutex across a Wait.
package idle

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"
)

// Go runs fn in a new goroutine.
func Go(ctx context.Context, fn func(context.Context)) {
	if t := taskOf(ctx); t != nil {
		t.scheduler.spawn(ctx, t.root, fn)
		return
	}
	go fn(ctx)
}

// Each calls fn on every item, each in a goroutine of its own, and returns
// their errors in order. It waits for all of them, even if ctx ends.
func Each[T any](ctx context.Context, items []T, fn func(context.Context, T) error) []error {
	var group Group
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(ctx, func(ctx context.Context) { errs[i] = fn(ctx, item) })
	}
	group.Wait(ctx)
	return errs
}

// Group is a [sync.WaitGroup] whose waiting a [Scheduler] can see. The zero
// value is ready to use.
type Group struct {
	running atomic.Int64
	ended   Signal
}

// Go runs fn in a new goroutine of the group.
func (g *Group) Go(ctx context.Context, fn func(context.Context)) {
	g.running.Add(1)
	Go(ctx, func(ctx context.Context) {
		defer func() {
			if g.running.Add(-1) == 0 {
				g.ended.Fire()
			}
		}()
		fn(ctx)
	})
}

// Wait blocks until every goroutine of the group has returned, even if ctx ends.
func (g *Group) Wait(ctx context.Context) {
	for ended := g.ended.Next(); g.running.Load() > 0; ended = g.ended.Next() {
		_ = Wait(context.WithoutCancel(ctx), nil, ended, time.Time{}) // It cannot fail.
	}
}

// Wait blocks until wake is closed or clk reaches until, and returns nil, or
// until ctx ends, and returns its error. A nil wake and a zero until never
// fire; with a zero until, clk may be nil. Nothing may be sent on wake.
func Wait(ctx context.Context, clk clock.Clock, wake <-chan struct{}, until time.Time) error {
	c := condition{ctx: ctx, clock: clk, wake: wake, until: until}
	if t := taskOf(ctx); t != nil && !c.holds() {
		t.park(c)
	}
	if c.fired() {
		return nil
	}
	var timeout <-chan time.Time
	if !until.IsZero() && ctx.Err() == nil {
		timer := clk.Timer(clk.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-wake:
	case <-timeout:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// WaitFor blocks until the goroutine whose context is other closes wake, or ctx
// ends. If ctx's scheduler does not run that goroutine, all is not quiet
// meanwhile: it is waited for as [Foreign] code is.
func WaitFor(ctx, other context.Context, wake <-chan struct{}) {
	if t := taskOf(ctx); t != nil && !t.scheduler.runs(taskOf(other)) {
		defer Foreign(ctx)()
		ctx = context.WithValue(ctx, taskKey{}, nil)
	}
	_ = Wait(ctx, nil, wake, time.Time{}) // The caller checks ctx.
}

// Linger waits, in real time, for at most d or until wake is closed, so that
// work can gather. Under a [Scheduler] it returns at once.
func Linger(ctx context.Context, wake <-chan struct{}, d time.Duration) {
	if Scheduled(ctx) {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-wake:
	case <-timer.C:
	}
}

// WithTimeout returns a context that ends after d on clk.
func WithTimeout(ctx context.Context, clk clock.Clock, d time.Duration) (context.Context, context.CancelFunc) {
	if !Scheduled(ctx) {
		return clk.WithTimeout(ctx, d)
	}
	inner, cancel := context.WithCancelCause(ctx)
	taskOf(ctx).scheduler.add(waiter{
		condition{ctx: inner, clock: clk, until: clk.Now().Add(d)},
		func() error { cancel(context.DeadlineExceeded); return nil },
	})
	return timeoutContext{inner}, func() { cancel(nil) }
}

type timeoutContext struct{ context.Context }

func (c timeoutContext) Err() error {
	if errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

// Scheduled reports whether ctx belongs to a [Scheduler].
func Scheduled(ctx context.Context) bool { return taskOf(ctx) != nil }

// Mocked reports whether ctx belongs to a [Scheduler] on a mock clock.
func Mocked(ctx context.Context) bool {
	t := taskOf(ctx)
	return t != nil && t.scheduler.mocked.Load()
}

// Foreign marks a call into a host's code, until done is called. Such code may
// block where the scheduler cannot see it, so it is not waited for long.
func Foreign(ctx context.Context) (done func()) {
	t := taskOf(ctx)
	if t == nil {
		return func() {}
	}
	t.foreign.Add(1)
	return func() { t.foreign.Add(-1) }
}

// condition is what a Wait waits for.
type condition struct {
	ctx   context.Context
	clock clock.Clock
	wake  <-chan struct{}
	until time.Time
}

func (c condition) holds() bool { return c.fired() || c.ctx.Err() != nil }

func (c condition) fired() bool {
	select {
	case <-c.wake:
		return true
	default:
		return !c.until.IsZero() && !c.clock.Now().Before(c.until)
	}
}
