package association

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

const (
	// forgetTries is how often the executor is asked to forget a result.
	forgetTries = 4
	// forgetters is how many results a shutdown has forgotten at a time.
	forgetters = 50
)

// untidy holds the stored results that the executor still keeps. They are the
// manager's, because a delete or a hand-over may end their worker first.
type untidy struct {
	mu   sync.Mutex
	runs map[*run]struct{}
}

func (u *untidy) add(r *run) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.runs[r] = struct{}{}
}

func (u *untidy) remove(r *run) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.runs, r)
}

func (u *untidy) takeAll() []*run {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.runs)
	return slices.SortedFunc(maps.Keys(u.runs), func(a, b *run) int { return cmp.Compare(a.command.Key, b.command.Key) })
}

// forget has the executor forget a result, in the background.
func (m *Manager) forget(ctx context.Context, r *run) {
	m.untidy.add(r)
	m.runner.Go(ctx, func(ctx context.Context) {
		for tries := 1; m.tell(ctx, m.resumer.Forget, r) != nil; tries++ {
			if tries == forgetTries && ctx.Err() == nil {
				break
			}
			if !m.backOff(ctx, tries, time.Time{}) {
				return
			}
		}
		m.untidy.remove(r)
	})
}

// forgetAll makes a last try at what a shutdown kept from being forgotten.
func (m *Manager) forgetAll(ctx context.Context) {
	runs := m.untidy.takeAll()
	var failed atomic.Int64
	shares := slices.Collect(slices.Chunk(runs, 1+len(runs)/forgetters))
	idle.Each(ctx, shares, func(ctx context.Context, share []*run) error {
		for _, r := range share {
			if ctx.Err() != nil || m.tell(ctx, m.resumer.Forget, r) != nil {
				failed.Add(1)
			}
		}
		return nil
	})
	if n := failed.Load(); n > 0 {
		m.runner.Log.Warn("some results are left on their nodes", "results", n)
	}
}
