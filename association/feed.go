package association

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
)

const (
	listTimeout = 2 * time.Minute
	// watchPatience is how long a new watch has to deliver before we poll.
	watchPatience = 5 * time.Second
)

var watchBackoff = control.Backoff{Min: time.Second, Max: time.Minute}

// feed is the state of the one watch, or the one poll, that all associations
// share. The inventory's mutex guards it.
type feed struct {
	listed, failing bool
	// watching means that a watch has delivered everything and is still open.
	watching bool
	// Listings are numbered as they begin. Someone waits for number wanted.
	begun, applied, wanted int64
}

// ticket asks for a listing that begins after this call. See current.
func (v *inventory) ticket() (ticket int64, mustList bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.wanted = v.begun + 1
	return v.wanted, !v.watching
}

// current reports whether the inventory is as new as the ticket. If not, the
// named association is woken when it may be.
func (v *inventory) current(name string, ticket int64) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.watching || v.applied >= ticket {
		return true
	}
	v.waiting[name] = true
	return false
}

func (v *inventory) state() feed {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.feed
}

func (v *inventory) locked(fn func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	fn()
}

// list reads the whole inventory. A failed listing changes nothing.
func (m *Manager) list(ctx context.Context) error {
	v := m.inventory
	var number int64
	v.locked(func() { v.begun++; number = v.begun })
	listing, err := control.Call(ctx, m.runner.Env, listTimeout, m.config.Inventory.Inventory)
	v.locked(func() {
		switch {
		case v.watching || number < v.applied: // something newer has come
		case err == nil:
			v.applied = number
			v.apply(backend.InventoryChange{Listing: listing, Reset: true})
		case !v.failing && ctx.Err() == nil:
			v.failing = true
			v.wakeWaiting()
		}
	})
	if err != nil {
		return fmt.Errorf("list the inventory: %w", err)
	}
	return nil
}

// follower is the manager's shared step. It watches the inventory if it can,
// and polls it whenever it is not watching.
type follower struct {
	*Manager
	surveyed        bool
	polled, rewatch time.Time
	watches         int // begun since one last held
}

func (f *follower) step(ctx context.Context, tasks *control.Tasks) (time.Time, error) {
	if !f.surveyed {
		if err := f.survey(ctx); err != nil {
			return time.Time{}, err
		}
		f.surveyed = true
	}
	now, next := f.runner.Now(), time.Time{}
	watcher, canWatch := f.config.Inventory.(backend.InventoryWatcher)
	if canWatch && !tasks.Running("watch") {
		if next = earlier(f.rewatch, now.Add(watchBackoff.Max)); !now.Before(next) {
			if now.Sub(f.rewatch) > watchBackoff.Max {
				f.watches = 0
			}
			f.watches++
			f.rewatch = now.Add(watchBackoff.Delay(f.watches, f.runner))
			tasks.Go(ctx, "watch", func(ctx context.Context) { f.watch(ctx, watcher) })
			return now.Add(watchPatience), nil
		}
	}
	feed := f.inventory.state()
	if feed.watching {
		return time.Time{}, nil
	}
	if feed.failing || !feed.listed || feed.wanted > feed.applied || now.Sub(f.polled).Abs() >= f.config.PollInterval {
		f.polled = now
		if err := f.list(ctx); err != nil {
			return time.Time{}, err
		}
	}
	return idle.Earliest(next, f.polled.Add(f.config.PollInterval)), nil
}

// survey loads every association, because the limit per node depends on them
// all. One that is unreadable reports that itself.
func (m *Manager) survey(ctx context.Context) error {
	names, err := m.runner.List(ctx)
	if len(names) >= m.config.MaxPerNode {
		for _, name := range names {
			_ = m.runner.Peek(ctx, name, func(*model) error { return nil })
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (m *Manager) watch(ctx context.Context, watcher backend.InventoryWatcher) {
	v := m.inventory
	err := control.Do(ctx, m.runner.Env, 0, func(ctx context.Context) error {
		return watcher.WatchInventory(ctx, func(change backend.InventoryChange) {
			v.locked(func() {
				if change.Reset {
					v.begun++
					v.applied, v.watching = v.begun, true
				}
				v.apply(change)
			})
		})
	})
	v.locked(func() {
		v.watching, v.wanted = false, v.begun+1
	})
	if ctx.Err() == nil {
		m.runner.Log.Warn("the watch on the inventory ended; polling until it is back", "error", err)
	}
}
