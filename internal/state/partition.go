package state

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/batch"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// Observer is told what happens to a partition. Its methods must not block.
type Observer interface {
	// Loaded follows changes that came from the store, not from this copy.
	// rewound says that they led to an older state, or to none.
	Loaded(rewound bool)
	// Committed follows each attempt to commit.
	Committed(took time.Duration, err error)
	// Failed follows a failed call to the store, which began at the given time.
	Failed(began time.Time)
	// Event passes on an event whose commit has landed.
	Event(fleetkit.Event)
}

// Partition is the cached copy of one partition, whose model is an M.
type Partition[M any] struct {
	clock    clock.Clock
	observer Observer
	queue    batch.Queue[*call[M]]
	changed  idle.Signal
	revision atomic.Pointer[backend.Revision] // nil until the cache is good

	// Only the caller who is serving the queue touches these.
	schema *Schema
	model  *M
}

// Tx is what an update can do besides changing the model.
type Tx struct {
	// Now is the time of the update, in UTC.
	Now time.Time

	events []fleetkit.Event
	after  []func()
	drop   bool
}

// Emit reports an event once the update has been committed.
func (tx *Tx) Emit(message string, detail fleetkit.Detail) {
	tx.events = append(tx.events, fleetkit.Event{Time: tx.Now, Message: message, Detail: detail})
}

// After calls fn once if the update succeeds, in commit order, before any other
// callback runs. fn may read the model, and must not block.
func (tx *Tx) After(fn func()) { tx.after = append(tx.after, fn) }

// Drop deletes the whole partition, history included, when the callback returns.
func (tx *Tx) Drop() { tx.drop = true }

type access int

const (
	peek access = iota
	view
	update
	updateIfNeeded
)

type call[M any] struct {
	ctx    context.Context
	access access
	fn     func(*M, *Tx) error
	first  func() // if not nil, runs before any callback of its batch
	tx     Tx
	err    error
}

func (c *call[M]) writes() bool { return c.access == update || c.access == updateIfNeeded }

// needsStore reports whether the call, as it last ran, must be checked against the store.
func (c *call[M]) needsStore() bool { return c.err != nil || len(c.tx.events)+len(c.tx.after) > 0 }

// Open returns the named partition, which need not exist. It reads nothing.
func Open[M any](store backend.Store, name string, clk clock.Clock, observer Observer, build func(*Schema) *M) *Partition[M] {
	p := &Partition[M]{clock: clk, observer: observer, schema: newSchema(store, name)}
	p.model, p.queue.Serve = build(p.schema), p.serve
	return p
}

// Update calls fn on the present state and commits what it changed, if anything.
func (p *Partition[M]) Update(ctx context.Context, fn func(*M, *Tx) error) error {
	return p.do(ctx, update, fn)
}

// UpdateIfNeeded is Update, but first calls fn on the cached state. If it then
// changes nothing, succeeds, and calls neither Emit nor After, the store is not
// asked whether that state was current.
func (p *Partition[M]) UpdateIfNeeded(ctx context.Context, fn func(*M, *Tx) error) error {
	return p.do(ctx, updateIfNeeded, fn)
}

// View calls fn on the present state, which it must not change.
func (p *Partition[M]) View(ctx context.Context, fn func(*M) error) error {
	return p.do(ctx, view, func(m *M, _ *Tx) error { return fn(m) })
}

// Peek is View on the cached state, which may lack other replicas' commits. It
// calls the store only if nothing is cached. fn runs once, and sees only what
// is committed, so it need not be pure.
func (p *Partition[M]) Peek(ctx context.Context, fn func(*M) error) error {
	return p.do(ctx, peek, func(m *M, _ *Tx) error { return fn(m) })
}

// Refresh brings the cache up to date. Unlike View, it does not hold up other
// calls while it waits for the store.
func (p *Partition[M]) Refresh(ctx context.Context) error {
	var (
		began  = p.clock.Now().UTC()
		cached = p.revision.Load()
		since  backend.Revision
	)
	if cached != nil {
		since = *cached
	}
	changes, err := p.read(ctx, nil, since)
	if err != nil {
		return p.failed(began, err)
	}
	current := func() bool {
		now := p.revision.Load()
		return now != nil && (*now == changes.Revision || now != cached && now.Seq > changes.Revision.Seq)
	}
	if current() {
		return nil
	}
	c := &call[M]{ctx: ctx, access: peek, fn: func(*M, *Tx) error { return nil }}
	c.first = func() {
		if p.revision.Load() == cached {
			_ = p.load(changes) // A failure empties the cache, so the call reads again and reports it.
		} else if !current() {
			c.access = view
		}
	}
	return p.await(c)
}

// Cached reports whether the partition has been loaded.
func (p *Partition[M]) Cached() bool { return p.revision.Load() != nil }

// Changed returns a channel that is closed when the cached state next changes.
func (p *Partition[M]) Changed() <-chan struct{} { return p.changed.Next() }

// Listen subscribes to [Schema.Wake] for key, until stop is called.
func (p *Partition[M]) Listen(key string) (signal *idle.Signal, stop func()) {
	return p.schema.waiters.Listen(key)
}

// WakeAll is [Schema.WakeAll].
func (p *Partition[M]) WakeAll() { p.schema.WakeAll() }

// Revision returns that of the cached state: zero if the partition does not
// exist, or is not loaded.
func (p *Partition[M]) Revision() backend.Revision {
	if revision := p.revision.Load(); revision != nil {
		return *revision
	}
	return backend.Revision{}
}

func (p *Partition[M]) do(ctx context.Context, a access, fn func(*M, *Tx) error) error {
	return p.await(&call[M]{ctx: ctx, access: a, fn: fn})
}

func (p *Partition[M]) await(c *call[M]) error {
	if err := p.queue.Do(c.ctx, c); err != nil {
		return err
	}
	return c.err
}
