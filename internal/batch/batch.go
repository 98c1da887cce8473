// Package batch folds concurrent calls into one, as a database groups commits.
package batch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// Queue serves items in order, one batch at a time. It has no goroutine of its
// own: a caller that finds it free serves everyone who is queued.
type Queue[T any] struct {
	// Serve handles the first n items, n ≥ 1. The rest stay queued. Its context
	// has the serving caller's values, but does not end with it.
	Serve func(ctx context.Context, items []T) (n int)

	mu      sync.Mutex
	busy    bool
	waiting []*caller[T]
}

type caller[T any] struct {
	item   T
	wake   chan struct{} // closed when the item is served, or it is this caller's turn to serve
	served bool
	woken  bool
	taken  bool // in the batch being served
}

// Do returns nil once item has been served. If ctx ends while the item is only
// queued, it is withdrawn and Do returns ctx's error.
func (q *Queue[T]) Do(ctx context.Context, item T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &caller[T]{item: item}
	q.mu.Lock()
	q.waiting = append(q.waiting, c)
	if q.busy {
		c.wake = make(chan struct{})
	}
	q.busy = true
	q.mu.Unlock()

	if c.wake != nil {
		if err := idle.Wait(ctx, nil, c.wake, time.Time{}); err != nil {
			if q.withdraw(c) {
				return err
			}
			_ = idle.Wait(context.WithoutCancel(ctx), nil, c.wake, time.Time{})
		}
	}
	if !c.served {
		q.serve(context.WithoutCancel(ctx))
	}
	return nil
}

func (q *Queue[T]) withdraw(c *caller[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.taken || c.woken {
		return false
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(other *caller[T]) bool { return other == c })
	return true
}

// serve runs one batch, which starts with the caller's own item, and passes
// the turn to whoever is then first.
func (q *Queue[T]) serve(ctx context.Context) {
	q.mu.Lock()
	items := make([]T, len(q.waiting))
	for i, c := range q.waiting {
		items[i], c.taken = c.item, true
	}
	q.mu.Unlock()

	n := q.Serve(ctx, items)

	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.waiting[1:n] {
		c.served, c.woken = true, true
		close(c.wake)
	}
	q.waiting = slices.Delete(q.waiting, 0, n)
	if q.busy = len(q.waiting) > 0; q.busy {
		q.waiting[0].woken = true
		close(q.waiting[0].wake)
	}
}
