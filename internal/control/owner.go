package control

import (
	"context"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

// ErrLost means that the partition has another owner now, or was deleted. A
// step may return it; the runner takes care of the rest.
var ErrLost = errors.New("the claim was lost")

// Worker does the background work of one partition for as long as this replica
// owns it. Its fields are the place for memory that need not survive.
type Worker interface {
	// Step does what is due and returns when more will be, or zero. After an
	// error it is retried with backoff, so it returns one only when it could
	// not do its work at all. ctx lasts as long as the manager runs.
	Step(ctx context.Context) (next time.Time, err error)
}

// Flusher is a [Worker] that has something to store before it hands its
// partition over. At shutdown, Flush is called after its tasks have ended.
type Flusher interface {
	Flush(ctx context.Context) error
}

// Owner is a [Worker]'s hold on its partition.
type Owner[M any] struct {
	*Tasks
	// Name is the group, association or resource.
	Name string

	entry  *entry[M]
	claim  claim
	began  time.Time
	worker Worker

	storedProblems []fleetkit.Problem
}

// Update is [state.Partition.Update], but fails with [ErrLost] unless the claim
// is still ours. It does not wake the step.
func (o *Owner[M]) Update(ctx context.Context, fn func(*M, *state.Tx) error) error {
	return o.entry.partition.Update(ctx, func(m *M, tx *state.Tx) error {
		if held, _ := o.entry.claim.Get(); held != o.claim {
			return ErrLost
		}
		return fn(m, tx)
	})
}

// UpdateIfNeeded is Update, but costs no call to the store if fn, given the
// cached state, changes nothing and calls neither Emit nor After. So the caller
// may act only on what it wrote, or from After. Another replica's change that
// the cache lacks wakes the step again.
func (o *Owner[M]) UpdateIfNeeded(ctx context.Context, fn func(*M, *state.Tx) error) error {
	return o.entry.partition.UpdateIfNeeded(ctx, func(m *M, tx *state.Tx) error {
		if held, _ := o.entry.claim.Get(); held != o.claim {
			return ErrLost
		}
		return fn(m, tx)
	})
}

// Peek is [state.Partition.Peek], but fails with [ErrLost] if the cache shows
// that the claim is not ours. It costs no call to the store.
func (o *Owner[M]) Peek(ctx context.Context, fn func(*M) error) error {
	return o.entry.partition.Peek(ctx, func(m *M) error {
		if held, _ := o.entry.claim.Get(); held != o.claim {
			return ErrLost
		}
		return fn(m)
	})
}

// Since returns the time of the last takeover, store outage or clock jump. A
// renewable deadline has not expired until one whole period after it, because
// whoever should have renewed it may have been unable to.
func (o *Owner[M]) Since() time.Time {
	r := o.entry.runner
	now := r.Now()
	if o.began.After(now) { // the clock went back, and that is a later disturbance
		return latest(r.undisturbed(), o.entry.reachable.since(now))
	}
	return latest(o.began, r.undisturbed(), o.entry.reachable.since(now))
}

func (o *Owner[M]) flush(ctx context.Context) error {
	if f, ok := o.worker.(Flusher); ok {
		return Recover(func() error { return f.Flush(ctx) })
	}
	return nil
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if t.After(first) {
			first = t
		}
	}
	return first
}
