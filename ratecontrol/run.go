package ratecontrol

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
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

	r := &runner[T, R]{items: items, task: task, results: make([]Result[R], len(items)), started: len(items)}
	r.admission.Begin(limits, len(items))
	r.mu.Lock()
	r.fill(ctx)
	r.mu.Unlock()
	r.workers.Wait()

	r.close()
	for i := r.started; i < len(items); i++ {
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
// the next itself, so there is no hand-over between tasks.
type runner[T, R any] struct {
	items   []T
	task    func(context.Context, T) (R, error)
	results []Result[R]
	workers sync.WaitGroup
	// atCap is set once no ramp holds the run back. From then on a success
	// followed by an admission leaves the machine as it was, and skips it.
	atCap atomic.Bool
	// next is the first item not yet taken. It is moved past the end when the
	// budget is exceeded, so that no item can be taken after that moment. Every
	// task writes it, so it keeps off the cache line that every task reads.
	_    [128]byte
	next atomic.Int64

	mu        sync.Mutex
	admission Admission
	started   int // how many items were taken, once closed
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
		if next, ok := r.finish(ctx, r.results[i].Err); ok {
			r.start(ctx, next)
		}
	}()
	for admitted {
		value, err := r.task(ctx, r.items[i])
		r.results[i] = Result[R]{value, err}
		i, admitted = r.finish(ctx, err)
	}
}

// finish counts how a task ended, and admits the caller's next item.
func (r *runner[T, R]) finish(ctx context.Context, err error) (next int, ok bool) {
	if err == nil && r.atCap.Load() {
		return r.take(ctx)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.admission.Finish(Succeeded)
	} else {
		r.fail(ctx, err)
	}
	next, ok = r.admit(ctx)
	r.fill(ctx) // the ramp may have widened
	return next, ok
}

// fail spends the error budget. The caller holds mu.
func (r *runner[T, R]) fail(ctx context.Context, err error) {
	if r.firstErr == nil {
		r.firstErr = err
	}
	if r.admission.Finish(Failed); r.admission.Tripped() {
		r.close()
		r.overspent = r.overspent || ctx.Err() == nil
	}
}

// fill starts a worker for each free slot. The caller holds mu.
func (r *runner[T, R]) fill(ctx context.Context) {
	for i, ok := r.admit(ctx); ok; i, ok = r.admit(ctx) {
		r.start(ctx, i)
	}
	if r.admission.Running == r.admission.Cap {
		r.atCap.Store(true)
	}
}

// admit takes a slot and an item for it. The caller holds mu.
func (r *runner[T, R]) admit(ctx context.Context) (i int, ok bool) {
	if r.admission.Free() == 0 {
		return 0, false
	}
	i, ok = r.take(ctx)
	return i, ok && r.admission.Admit()
}

// take claims the next item. Once it fails, it always fails.
func (r *runner[T, R]) take(ctx context.Context) (i int, ok bool) {
	if ctx.Err() != nil {
		return 0, false
	}
	i = int(r.next.Add(1) - 1)
	return i, i < len(r.items)
}

// close lets no more items be taken. The caller holds mu, or is alone.
func (r *runner[T, R]) close() {
	r.started = min(r.started, int(r.next.Swap(int64(len(r.items)))))
}

func (r *runner[T, R]) start(ctx context.Context, i int) {
	r.workers.Go(func() { r.work(ctx, i) })
}

// err summarises a run whose workers have all ended.
func (r *runner[T, R]) err(ctx context.Context) error {
	failed, notStarted := r.admission.Errors, len(r.items)-r.started
	if failed == 0 && notStarted == 0 {
		return nil
	}
	err := &Error{Succeeded: r.started - failed, Failed: failed, NotStarted: notStarted, First: r.firstErr}
	if r.overspent {
		err.Stopped = ErrBudgetExceeded
	} else {
		err.Stopped = ctx.Err()
	}
	return err
}
