package ratecontrol

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Options configures [Run]. The zero value runs [DefaultConcurrency] tasks at
// a time, without a deadline, however many fail.
type Options struct {
	// MaxConcurrency is as in [Limits].
	MaxConcurrency Limit
	// MaxErrors is as in [Limits].
	MaxErrors Limit
	// Ramp is as in [Limits].
	Ramp bool
	// Timeout, if not zero, is how long each task may take. Then its context
	// is cancelled and it counts as failed, whatever it returns. It keeps its
	// slot until it does return.
	Timeout time.Duration
}

// Result is what one task returned.
type Result[R any] struct {
	Value R
	// Err is nil if the task succeeded. Otherwise it is the task's own error,
	// a [*PanicError], [context.DeadlineExceeded] or [ErrNotStarted].
	Err error
}

// Run calls task for each item, admitting them in order under the limits in
// opts, and returns a result for each item, in the same order.
//
// It starts no more tasks once the error budget is exceeded or ctx is done.
// Exceeding the budget does not cancel the running ones. Run returns only
// when every task that it started has returned.
//
// The error is nil only if every task succeeded. Otherwise it is an [*Error];
// to tolerate failures within the budget, look at its Stopped field. Invalid
// options give a [fleetkit.FieldError], and nothing runs.
func Run[T, R any](ctx context.Context, items []T, opts Options, task func(context.Context, T) (R, error)) ([]Result[R], error) {
	limits := Limits{MaxConcurrency: opts.MaxConcurrency, MaxErrors: opts.MaxErrors, Ramp: opts.Ramp}
	if err := limits.Validate(); err != nil {
		return nil, err
	}
	if opts.Timeout < 0 {
		return nil, fleetkit.Invalid("Timeout", "must not be negative")
	}
	if opts.Timeout > 0 {
		task = withTimeout(task, opts.Timeout)
	}

	r := &runner[T, R]{items: items, task: task, results: make([]Result[R], len(items))}
	r.admission.Begin(limits, len(items))
	r.mu.Lock()
	r.fill(ctx)
	r.mu.Unlock()
	r.workers.Wait()

	for i := r.next; i < len(items); i++ {
		r.results[i].Err = ErrNotStarted
	}
	return r.results, r.err(ctx)
}

func withTimeout[T, R any](task func(context.Context, T) (R, error), timeout time.Duration) func(context.Context, T) (R, error) {
	return func(ctx context.Context, item T) (R, error) {
		deadline := time.Now().Add(timeout)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		value, err := task(ctx, item)
		if err == nil && time.Until(deadline) <= 0 {
			err = context.DeadlineExceeded
		}
		return value, err
	}
}

// runner has a goroutine for each slot in use. One that finishes a task takes
// the next itself, so a task costs a lock and no hand-over.
type runner[T, R any] struct {
	items   []T
	task    func(context.Context, T) (R, error)
	results []Result[R]
	workers sync.WaitGroup

	mu        sync.Mutex
	admission Admission
	next      int // the first item not yet admitted
	firstErr  error
	overspent bool // the budget was exceeded before ctx ended
}

// work runs item i, and then others for as long as they are admitted.
func (r *runner[T, R]) work(ctx context.Context, i int) {
	admitted := true
	defer func() {
		if !admitted {
			return
		}
		// The task is taking this goroutine down, so another carries on.
		r.results[i].Err = &PanicError{Value: recover(), Stack: debug.Stack()}
		if next, ok := r.finish(ctx, i); ok {
			r.start(ctx, next)
		}
	}()
	for admitted {
		result := &r.results[i]
		result.Value, result.Err = r.task(ctx, r.items[i])
		i, admitted = r.finish(ctx, i)
	}
}

// finish records the result of item i, and admits the caller's next item.
func (r *runner[T, R]) finish(ctx context.Context, i int) (next int, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.results[i].Err; err == nil {
		r.admission.Finish(Succeeded)
	} else {
		r.admission.Finish(Failed)
		if r.firstErr == nil {
			r.firstErr = err
		}
		r.overspent = r.overspent || r.admission.Tripped() && ctx.Err() == nil
	}
	next, ok = r.admit(ctx)
	if r.admission.Window > 0 {
		r.fill(ctx) // the ramp may have widened
	}
	return next, ok
}

// fill starts a worker for each free slot. The caller holds mu.
func (r *runner[T, R]) fill(ctx context.Context) {
	for i, ok := r.admit(ctx); ok; i, ok = r.admit(ctx) {
		r.start(ctx, i)
	}
}

// admit takes a slot for the next item. The caller holds mu.
func (r *runner[T, R]) admit(ctx context.Context) (i int, ok bool) {
	if r.next == len(r.items) || ctx.Err() != nil || !r.admission.Admit() {
		return 0, false
	}
	r.next++
	return r.next - 1, true
}

func (r *runner[T, R]) start(ctx context.Context, i int) {
	r.workers.Go(func() { r.work(ctx, i) })
}

// err summarises a run whose workers have all ended.
func (r *runner[T, R]) err(ctx context.Context) error {
	failed, notStarted := r.admission.Errors, len(r.items)-r.next
	if failed == 0 && notStarted == 0 {
		return nil
	}
	err := &Error{Succeeded: r.next - failed, Failed: failed, NotStarted: notStarted, First: r.firstErr}
	if r.overspent {
		err.Stopped = ErrBudgetExceeded
	} else {
		err.Stopped = ctx.Err()
	}
	return err
}
