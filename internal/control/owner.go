package control

import (
	"context"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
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
	return o.update(ctx, o.entry.partition.Update, fn)
}

// UpdateIfNeeded is Update, but costs no call to the store if fn, given the
// cached state, changes nothing and calls neither Emit nor After. So the caller
// may act only on what it wrote, or from After. Another replica's change that
// the cache lacks wakes the step again.
func (o *Owner[M]) UpdateIfNeeded(ctx context.Context, fn func(*M, *state.Tx) error) error {
	return o.update(ctx, o.entry.partition.UpdateIfNeeded, fn)
}

// freshDecision is how long a decision holds without asking the store again.
const freshDecision = time.Second

// Replaced reports whether the claim is known to have been lost since a decision.
// It asks the store only if that was a while ago, as after a pause or a late reply.
// Call it before an effect that would do harm after a new owner's.
func (o *Owner[M]) Replaced(ctx context.Context, decided time.Time) bool {
	return o.entry.runner.Now().Sub(decided).Abs() > freshDecision &&
		errors.Is(o.Update(ctx, func(*M, *state.Tx) error { return nil }), ErrLost)
}

// errRewound interrupts an update, to ask the store whether it was restored.
var errRewound = errors.New("the partition went back to an older state")

func (o *Owner[M]) update(ctx context.Context, update func(context.Context, func(*M, *state.Tx) error) error, fn func(*M, *state.Tx) error) error {
	e, r := o.entry, o.entry.runner
	fenced := func(m *M, tx *state.Tx) error {
		switch held, _ := e.claim.Get(); {
		case held != o.claim || !r.confirmed():
			return ErrLost
		case e.rewound.Load():
			return errRewound
		default:
			return fn(m, tx)
		}
	}
	for {
		if err := r.limiter.do(ctx, o.Name, func() error { return update(ctx, fenced) }); !errors.Is(err, errRewound) {
			return err
		}
		if err := r.checkConfirmed(ctx); err != nil {
			return err
		}
		e.rewound.Store(false)
	}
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

// lost asks the store whether the partition has been deleted or has another owner.
func (o *Owner[M]) lost(ctx context.Context) bool {
	return errors.Is(o.Update(ctx, func(*M, *state.Tx) error { return nil }), ErrLost)
}

// Since returns the time of the last takeover, store outage, restore or clock
// jump. A renewable deadline has not expired until one whole period after it,
// because whoever should have renewed it may have been unable to. A single failed
// call is no outage, but a store that fails often moves it often, so bound the
// grace that a deadline gets between renewals.
func (o *Owner[M]) Since() time.Time {
	r := o.entry.runner
	now := r.Now()
	disrupted := times.Latest(r.lastDisruption(), o.entry.failed.last(now))
	if o.began.After(now) { // The clock went back, which is a later disruption.
		return disrupted
	}
	return times.Latest(o.began, disrupted)
}

func (o *Owner[M]) flush(ctx context.Context) error {
	f, ok := o.worker.(Flusher)
	if !ok {
		return nil
	}
	err := Recover(func() error { return f.Flush(ctx) })
	if errors.Is(err, ErrLost) { // The partition is deleted, or no longer this replica's to write.
		return nil
	}
	return err
}
