package association

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	listTimeout = 2 * time.Minute
	// watchStartTimeout is how long a new watch has to deliver before we poll.
	watchStartTimeout = 5 * time.Second
)

var watchBackoff = times.Backoff{Min: time.Second, Max: time.Minute}

// list reads the whole inventory. A failed listing changes nothing.
func (m *Manager) list(ctx context.Context) error {
	number := m.inventory.BeginListing()
	listing, err := control.Call(ctx, m.runner.Env, listTimeout, m.config.Inventory.Inventory)
	if err == nil {
		m.inventory.ApplyListing(number, listing)
		return nil
	}
	if ctx.Err() == nil {
		m.inventory.FailListing(number)
	}
	return fmt.Errorf("list the inventory: %w", err)
}

// refresh makes sure of an inventory for a call, which may come when nothing
// is running. With fresh set, one that is only polled is listed again.
func (m *Manager) refresh(ctx context.Context, fresh bool) error {
	if feed := m.inventory.Feed(); feed.Watching || feed.Listed && !fresh {
		return nil
	}
	return m.list(ctx)
}

// askForListing has the inventory read anew, and returns the ticket to wait for.
func (m *Manager) askForListing() int64 {
	ticket := m.inventory.Ticket()
	if feed := m.inventory.Feed(); feed.Listed && !feed.Watching { // the first is on its way in any case
		m.runner.WakeShared()
	}
	return ticket
}

// inventoryReader is the manager's shared step. It watches the inventory if it can,
// and polls it whenever it is not watching.
type inventoryReader struct {
	*Manager
	loaded          bool
	polled, rewatch time.Time
	watches         int // begun since one last held
}

func (f *inventoryReader) step(ctx context.Context, tasks *control.Tasks) (time.Time, error) {
	if !f.loaded {
		if err := f.loadAll(ctx); err != nil {
			return time.Time{}, err
		}
		f.loaded = true
	}
	now, next := f.runner.Now(), time.Time{}
	watcher, canWatch := f.config.Inventory.(backend.InventoryWatcher)
	if canWatch && !tasks.Running("watch") {
		next = times.Earliest(f.rewatch, now.Add(watchBackoff.Max))
		if f.rewatch.IsZero() || !now.Before(next) {
			if now.Sub(f.rewatch) > watchBackoff.Max {
				f.watches = 0
			}
			f.watches++
			f.rewatch = now.Add(watchBackoff.Delay(f.watches, f.runner))
			tasks.Go(ctx, "watch", func(ctx context.Context) { f.watch(ctx, watcher) })
			return now.Add(watchStartTimeout), nil
		}
	}
	feed := f.inventory.Feed()
	if feed.Watching {
		return time.Time{}, nil
	}
	if feed.Failing || !feed.Listed || feed.Wanted() || now.Sub(f.polled).Abs() >= f.config.PollInterval {
		f.polled = now
		if err := f.list(ctx); err != nil {
			return time.Time{}, err
		}
	}
	return times.Earliest(next, f.polled.Add(f.config.PollInterval)), nil
}

// loadAll loads every association, because the limit per node depends on them
// all. One that is unreadable reports that itself.
func (m *Manager) loadAll(ctx context.Context) error {
	names, err := m.runner.List(ctx)
	if len(names) >= m.config.MaxPerNode {
		for _, name := range names {
			_ = m.runner.Peek(ctx, name, func(*model) error { return nil })
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (m *Manager) watch(ctx context.Context, watcher backend.InventoryWatcher) {
	err := control.Do(ctx, m.runner.Env, 0, func(ctx context.Context) error {
		return watcher.WatchInventory(ctx, m.inventory.ApplyChange)
	})
	m.inventory.EndWatch()
	if ctx.Err() == nil {
		m.runner.Log.Warn("the watch on the inventory ended; polling until it is back", "error", err)
	}
}
