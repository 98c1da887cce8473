// Package batch folds concurrent calls into one, as a database groups commits.
package batch

import (
	"context"
	"slices"
	"sync"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// Queue serves items in order, one batch at a time. It has no goroutine of its
// own: a caller that finds it free serves everyone who is queued. The turn is
// never handed to a particular waiter, which a test's scheduler may hold back.
type Queue[T any] struct {
	// Serve handles the first n items, n ≥ 1. The rest stay queued. Its context
	// has the serving caller's values, but does not end with it.
	Serve func(ctx context.Context, items []T) (n int)

	mu      sync.Mutex
	waiting []*caller[T]
	server  context.Context // of the caller who is serving, or nil
	freed   idle.Signal
}

type caller[T any] struct {
	item   T
	taken  bool // in the batch being served
	served bool
}

// Do returns nil once item has been served. If ctx ends while the item is only
// queued, it is withdrawn and Do returns ctx's error.
func (q *Queue[T]) Do(ctx context.Context, item T) error {
	c := &caller[T]{item: item}
	q.mu.Lock()
	q.waiting = append(q.waiting, c)
	for !c.served {
		switch err := ctx.Err(); {
		case c.taken:
			q.wait(context.WithoutCancel(ctx))
		case err != nil:
			q.waiting = slices.DeleteFunc(q.waiting, func(other *caller[T]) bool { return other == c })
			q.mu.Unlock()
			return err
		case q.server != nil:
			q.wait(ctx)
		default:
			q.serve(context.WithoutCancel(ctx))
		}
	}
	q.mu.Unlock()
	return nil
}

// wait unlocks the queue until the present batch or ctx ends.
func (q *Queue[T]) wait(ctx context.Context) {
	server, freed := q.server, q.freed.Next()
	q.mu.Unlock()
	idle.WaitFor(ctx, server, freed)
	q.mu.Lock()
}

// serve unlocks the queue while it runs one batch.
func (q *Queue[T]) serve(ctx context.Context) {
	items := make([]T, len(q.waiting))
	for i, c := range q.waiting {
		items[i], c.taken = c.item, true
	}
	q.server = ctx
	q.mu.Unlock()

	n := q.Serve(ctx, items)

	q.mu.Lock()
	for i, c := range q.waiting[:len(items)] {
		c.taken, c.served = false, i < n
	}
	q.waiting, q.server = slices.Delete(q.waiting, 0, n), nil
	q.freed.Fire()
}
