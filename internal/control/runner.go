package control

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Config describes one kind of manager, whose partitions have the model M.
type Config[M any] struct {
	Options
	// Kind is "association", "fleet" or "scaling". It is part of the store format.
	Kind string
	// NewModel builds an empty model. The table names "claim", "problems" and "log" are taken.
	NewModel func(name string, s *state.Schema) *M
	// Check, if not nil, says why this replica cannot work on a partition, such
	// as a hook that it does not have. It runs before each step, so it is cheap.
	Check func(*M) error
	// NewWorker is called when this replica takes a partition.
	NewWorker func(*Owner[M]) Worker
	// Shared, if not nil, is a step for the whole manager, such as one listing
	// for all partitions. It runs on every replica, before the partitions' steps.
	Shared func(ctx context.Context, tasks *Tasks) (next time.Time, err error)
	// Finish, if not nil, is the last work of a shutdown, after the hand-over.
	Finish func(context.Context)
}

// Runner serves calls on a manager's partitions and runs their background work.
type Runner[M any] struct {
	*Env
	config  Config[M]
	loop    *loop
	limiter *limiter
	roster  *roster
	running atomic.Bool
	closing atomic.Bool // during the shutdown

	heartbeat, shared job
	poller            poller[M]
	ticked            atomic.Pointer[time.Time]

	jumps       jumpDetector
	outage      outage
	problems    problems
	unconfirmed atomic.Pointer[string] // nil until the store has been asked

	mu      sync.Mutex
	entries map[string]*entry[M]
}

// New returns a runner. It starts nothing.
func New[M any](c Config[M]) (*Runner[M], error) {
	if c.Store == nil {
		return nil, fleetkit.Invalid("Store", "is required; backend/bolt keeps state in a file, and backend/memory suits tests")
	}
	r := &Runner[M]{Env: newEnv(c.Kind, c.Options), config: c, entries: map[string]*entry[M]{}}
	calls := storeCalls(c.Store)
	r.loop, r.limiter, r.roster = newLoop(r.Env, calls), newLimiter(calls), newRoster(r.Env, c.Store)
	r.heartbeat = job{phase: heartbeats, step: r.beat, report: func(err error, _ bool) { r.Report(sourceStore, err, 0) }}
	r.poller.job = job{phase: polls, step: r.poller.poll, report: r.reporter(&r.problems, "", sourcePoll)}
	r.poller.runner, r.poller.watches = r, newTasks(r.loop, &r.poller.job, immediate)
	r.poller.missed.Store(true)
	tasks := newTasks(r.loop, &r.shared, immediate)
	r.shared = job{phase: shared, report: r.reporter(&r.problems, "", sourceReconcile), step: func(ctx context.Context) (time.Time, error) {
		if c.Shared == nil || !r.confirmed() {
			return time.Time{}, nil
		}
		return c.Shared(ctx, tasks)
	}}
	r.WakeShared()
	return r, nil
}

// Update is [state.Partition.Update] on the named partition, which exists from
// the first write until it is dropped. A change wakes its step.
func (r *Runner[M]) Update(ctx context.Context, name string, fn func(*M, *state.Tx) error) error {
	return r.with(name, func(e *entry[M]) error {
		if !r.confirmed() {
			if err := r.checkConfirmed(ctx); err != nil {
				return err
			}
		}
		if err := r.withRoster(ctx, func() error { return r.roster.open(ctx, r.findStoreID) }); err != nil {
			return err
		}
		before := e.partition.Revision()
		err := r.limiter.do(ctx, name, func() error { return e.partition.Update(ctx, fn) })
		if e.partition.Revision() != before {
			r.loop.wake(&e.job, prompt)
		}
		return err
	})
}

// View is [state.Partition.View] on the named partition. The model of one that
// does not exist is empty.
func (r *Runner[M]) View(ctx context.Context, name string, fn func(*M) error) error {
	return r.with(name, func(e *entry[M]) error {
		if r.unconfirmed.Load() == nil { // Problems must know, even if the manager does not run.
			if err := r.checkConfirmed(ctx); err != nil {
				return err
			}
		}
		return r.limiter.do(ctx, name, func() error { return e.partition.View(ctx, fn) })
	})
}

// Peek is [state.Partition.Peek] on the named partition. While the runner runs,
// its caches follow every partition, owned or not, within about a second.
func (r *Runner[M]) Peek(ctx context.Context, name string, fn func(*M) error) error {
	return r.with(name, func(e *entry[M]) error { return e.partition.Peek(ctx, fn) })
}

// List returns the names of the stored partitions, sorted.
func (r *Runner[M]) List(ctx context.Context) ([]string, error) {
	found, err := state.List(ctx, r.config.Store, r.prefix())
	names := slices.Sorted(maps.Keys(found))
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], r.prefix())
	}
	return names, err
}

// Each calls fn on every stored partition, in order of name. One that cannot be
// read has its error and no model. While Run keeps the caches fresh, Each is like
// Peek and does not call the store.
func (r *Runner[M]) Each(ctx context.Context, fn func(name string, m *M, err error)) error {
	var names []string
	cached := r.running.Load() && !r.poller.missed.Load() && !r.outage.failing()
	if cached {
		for _, e := range r.each() {
			names = append(names, e.name)
		}
	} else {
		var err error
		if names, err = r.List(ctx); err != nil {
			return err
		}
	}
	for _, name := range names {
		err := r.with(name, func(e *entry[M]) error {
			if !cached {
				if err := e.partition.Refresh(ctx); err != nil {
					return err
				}
			}
			return e.partition.Peek(ctx, func(m *M) error {
				if e.partition.Revision().Seq > 0 {
					fn(name, m, nil)
				}
				return nil
			})
		})
		if errors.Is(err, fleetkit.ErrUnreadable) {
			fn(name, nil, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Wake makes the named partition's step run soon, if this replica knows of it
// and no other owns it. It never blocks, so a watcher or a callback may call it.
func (r *Runner[M]) Wake(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[name]; e != nil && !e.heldElsewhere.Load() {
		r.loop.wake(&e.job, e.priority())
	}
}

// WakeShared makes the shared step run soon. It never blocks.
func (r *Runner[M]) WakeShared() { r.loop.wake(&r.shared, immediate) }

// Go runs fn in the background, for work that must outlive a claim. ctx is a
// step's. During a shutdown it does nothing, and leaves the work to [Config.Finish].
func (r *Runner[M]) Go(ctx context.Context, fn func(context.Context)) {
	if !r.closing.Load() {
		r.loop.spawn(ctx, fn)
	}
}

// StoreID returns the random name of the store, for tagging what we launch. It
// is known inside any update and in any step of a partition, and may be empty
// elsewhere.
func (r *Runner[M]) StoreID() string {
	if self := r.roster.self.Load(); self != nil {
		return self.Store
	}
	return ""
}

// Replicas returns the replicas that were alive at the last poll, and this
// one's ID. Both are empty unless it is among them.
func (r *Runner[M]) Replicas() (self string, live []string) {
	if id, live := r.roster.self.Load(), *r.roster.live.Load(); id != nil && slices.Contains(live, id.replica) {
		return id.replica, live
	}
	return "", nil
}

func (r *Runner[M]) prefix() string { return r.kind + "/" }

// with calls fn on the named entry, which is kept at least until fn returns.
func (r *Runner[M]) with(name string, fn func(*entry[M]) error) error {
	if err := check.Name("Name", name); err != nil {
		return err
	}
	r.mu.Lock()
	e := r.entry(name)
	e.users++
	r.mu.Unlock()
	defer r.release(e)
	return fn(e)
}

// entry finds or makes the named entry. The caller holds the mutex.
func (r *Runner[M]) entry(name string) *entry[M] {
	if e := r.entries[name]; e != nil {
		return e
	}
	e := newEntry(r, name)
	r.entries[name] = e
	return e
}

// retain keeps an entry until it is released, unless it is already forgotten.
func (r *Runner[M]) retain(e *entry[M]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.users++
	return r.entries[e.name] == e
}

// release forgets an entry that is unused and has no partition.
func (r *Runner[M]) release(e *entry[M]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.users--
	if e.users > 0 || e.owned.Load() || e.partition.Revision().Seq > 0 || e.behind.Load() || r.entries[e.name] != e {
		return
	}
	delete(r.entries, e.name)
	r.loop.forget(&e.job)
	r.loop.forget(&e.refresh)
	if e.existed.Load() && e.partition.Cached() {
		r.timed(e.name, "forget", 0, nil)
	}
}

// each returns the entries, sorted by name.
func (r *Runner[M]) each() []*entry[M] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.entries), byName)
}

func byName[M any](a, b *entry[M]) int { return strings.Compare(a.name, b.name) }
