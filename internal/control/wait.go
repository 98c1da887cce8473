package control

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// Wait calls check on the named partition, as View would, now and after each
// change, until it is done or fails, or ctx ends. Only the first look at the
// store can fail it: a wait outlasts an outage.
func (r *Runner[M]) Wait(ctx context.Context, name string, check func(*M) (done bool, err error)) error {
	return r.with(name, func(e *entry[M]) error {
		if err := e.partition.View(ctx, func(*M) error { return nil }); err != nil {
			return err
		}
		return e.wait(ctx, e.partition.Changed, true, check)
	})
}

// WaitKey is Wait for one of many callers. It calls check on the cache now, and
// again only after the model calls [state.Schema.Wake] with key, or WakeAll. So
// a commit costs nothing for the waiters that it does not concern.
func (r *Runner[M]) WaitKey(ctx context.Context, name, key string, check func(*M) (done bool, err error)) error {
	return r.with(name, func(e *entry[M]) error {
		signal, stop := e.partition.Listen(key)
		defer stop()
		return e.wait(ctx, signal.Next, false, check)
	})
}

// wait checks after each signal. It also does so at every poll if periodic is
// set, or if Run is not keeping the cache fresh.
func (e *entry[M]) wait(ctx context.Context, next func() <-chan struct{}, periodic bool, check func(*M) (bool, error)) error {
	r := e.runner
	for {
		var (
			signal = next()
			done   bool
			poll   time.Time
		)
		err := e.partition.Peek(ctx, func(m *M) (err error) {
			done, err = check(m)
			return err
		})
		if done || err != nil {
			return err
		}
		if !idle.Scheduled(ctx) && (periodic || !r.running.Load()) {
			poll = r.Now().Add(pollShared)
		}
		if err := idle.Wait(ctx, r.Clock, signal, poll); err != nil {
			return err
		}
		if !poll.IsZero() && !r.running.Load() {
			_ = e.partition.View(ctx, func(*M) error { return nil }) // The next poll tries again.
		}
	}
}
