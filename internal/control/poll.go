package control

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/state"
)

// While a store announces its commits, listing it only makes up for lost
// announcements, so it gets listingTime for each partition, up to pollExclusive.
const listingTime = time.Millisecond

// poller finds the partitions that have changed in the store.
type poller[M any] struct {
	job
	runner      *Runner[M]
	watches     *Tasks
	missed      atomic.Bool // the store has not been listed since announcements may have been lost
	unwatchable atomic.Bool

	// Only the step uses these.
	watchBegan, listed time.Time
	partitions         int
}

func (p *poller[M]) poll(ctx context.Context) (time.Time, error) {
	r := p.runner
	now := r.Now()
	p.watch(ctx, now)
	announced := !p.missed.Load() && p.watches.Len() > 0 && p.listed.After(p.watchBegan)
	if every := min(time.Duration(p.partitions)*listingTime, pollExclusive); announced && every > pollShared && now.Sub(p.listed).Abs() < every {
		return time.Time{}, nil
	}
	stored, err := state.List(ctx, r.config.Store, r.prefix())
	if err != nil {
		p.missed.Store(true)
		return time.Time{}, err
	}
	p.listed, p.partitions = now, len(stored)

	r.mu.Lock()
	defer r.mu.Unlock()
	p.missed.Store(false)
	var changed []*entry[M]
	for partition, revision := range stored {
		if e := r.entry(strings.TrimPrefix(partition, r.prefix())); e.partition.Revision() != revision {
			changed = append(changed, e)
		}
	}
	if len(stored) < len(r.entries) {
		for name, e := range r.entries {
			if _, ok := stored[r.prefix()+name]; !ok {
				changed = append(changed, e)
			}
		}
	}
	slices.SortFunc(changed, byName) // so that replicas which start together load in step
	for _, e := range changed {
		e.recheck()
	}
	return time.Time{}, nil
}

// watch follows the store's announcements, if it makes any.
func (p *poller[M]) watch(ctx context.Context, now time.Time) {
	r := p.runner
	store, ok := r.config.Store.(backend.StoreWatcher)
	if !ok || p.unwatchable.Load() || r.outage.failing() || now.Sub(p.watchBegan).Abs() < pollShared {
		return
	}
	first := p.watchBegan.IsZero()
	started := p.watches.Go(ctx, "store", func(ctx context.Context) {
		switch err := store.WatchStore(ctx, r.kind, p.announced); {
		case ctx.Err() != nil:
		case errors.Is(err, errors.ErrUnsupported):
			p.unwatchable.Store(true)
			r.Log.Info("the store cannot be watched; it is polled every second", "reason", err)
		case first || r.Now().Sub(now) > pollShared: // A watch that keeps failing at once is logged once.
			r.Log.Warn("watching the store failed; polling carries on", "error", err)
		}
	})
	if started {
		p.watchBegan = now
	}
}

func (p *poller[M]) announced(partition string) {
	r := p.runner
	name, ok := strings.CutPrefix(partition, r.prefix())
	if !ok { // the roster
		r.loop.wake(&r.heartbeat, immediate)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entry(name).recheck()
}
