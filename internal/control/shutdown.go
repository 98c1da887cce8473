package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// shutdownTimeout bounds each round of the last writes, in real time.
const shutdownTimeout = 5 * time.Second

// shutDown stores what the workers hold, and frees this replica's claims. No
// job or task is running.
func (r *Runner[M]) shutDown(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	r.closing.Store(true)
	defer r.closing.Store(false)

	owned := slices.DeleteFunc(r.each(), func(e *entry[M]) bool { return e.owner == nil })
	err := r.flushAll(ctx, owned)
	for _, e := range owned {
		r.retain(e)
		e.disown()
		r.release(e)
	}

	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	if err := cmp.Or(err, r.roster.leave(ctx)); err != nil {
		r.Log.Warn("shutdown could not store everything", "error", err)
	}
	if r.config.Finish != nil {
		r.config.Finish(ctx)
	}
	r.ticked.Store(nil)
	r.poller.missed.Store(true)
	r.flush()
}

// flushAll flushes the workers in rounds, for as long as the store keeps
// answering. It keeps up the heartbeat meanwhile, and returns the first error.
func (r *Runner[M]) flushAll(ctx context.Context, owned []*entry[M]) (err error) {
	beaten := r.Now()
	for round := range slices.Chunk(owned, storeCalls(r.config.Store)) {
		ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
		errs := idle.Each(ctx, round, func(ctx context.Context, e *entry[M]) error { return e.owner.flush(ctx) })
		err = cmp.Or(err, cmp.Or(errs...))
		if now := r.Now(); now.Sub(beaten) >= pollShared {
			beaten = now
			_, _ = r.roster.beat(ctx, now) // At worst, another replica takes over sooner.
		}
		timedOut := ctx.Err()
		cancel()
		if timedOut != nil {
			return cmp.Or(err, timedOut)
		}
	}
	return err
}
