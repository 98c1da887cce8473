package control

import (
	"context"
	"sync"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// defaultStoreCalls is how many calls background work may have in flight on a
// store that does not batch them. A caller or a heartbeat that queues for one of
// the store's connections has no more than these ahead of it.
const defaultStoreCalls = 8

func storeCalls(store backend.Store) int {
	if batcher, ok := store.(backend.StoreBatcher); ok {
		return max(batcher.BatchSize(), 1)
	}
	return defaultStoreCalls
}

type backgroundKey struct{}

// inBackground marks the context of a step or a task. The mark follows it into
// other managers, as when a scaler reads a group.
func inBackground(ctx context.Context) context.Context {
	if isBackground(ctx) {
		return ctx
	}
	return context.WithValue(ctx, backgroundKey{}, true)
}

func isBackground(ctx context.Context) bool { return ctx.Value(backgroundKey{}) != nil }

// limiter bounds how many partitions have background calls to the store in
// flight. Calls to one partition share a turn, as they share a commit.
type limiter struct {
	mu      sync.Mutex
	free    int
	waiting []*turn
	latest  map[string]*turn // by partition
}

type turn struct {
	name    string
	calls   int
	granted chan struct{}
	active  bool
}

func newLimiter(limit int) *limiter { return &limiter{free: limit, latest: map[string]*turn{}} }

// do calls fn: at once for a host's call, and in its turn for background work.
func (l *limiter) do(ctx context.Context, name string, fn func() error) error {
	// A test's scheduler runs one goroutine at a time, and may hold back the one
	// whose turn it is.
	if !isBackground(ctx) || idle.Scheduled(ctx) {
		return fn()
	}
	t := l.join(name)
	defer l.leave(t)
	select {
	case <-t.granted:
		return fn()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *limiter) join(name string) *turn {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.latest[name]
	if t == nil || t.active && len(l.waiting) > 0 { // A busy partition may not keep its turn for ever.
		t = &turn{name: name, granted: make(chan struct{})}
		l.latest[name], l.waiting = t, append(l.waiting, t)
	}
	t.calls++
	l.grant()
	return t
}

func (l *limiter) leave(t *turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.calls--
	if t.calls > 0 {
		return
	}
	if l.latest[t.name] == t {
		delete(l.latest, t.name)
	}
	if t.active {
		l.free++
		l.grant()
	}
}

func (l *limiter) grant() {
	for ; l.free > 0 && len(l.waiting) > 0; l.waiting = l.waiting[1:] {
		if t := l.waiting[0]; t.calls > 0 {
			t.active = true
			l.free--
			close(t.granted)
		}
	}
}
