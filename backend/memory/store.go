package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// Store is a [backend.StoreWatcher] that forgets everything when the process
// ends. To test a restart, make a new manager on the same Store.
type Store struct {
	shared bool

	mu         sync.Mutex
	partitions map[string]*partition
	watchers   []*storeWatcher
	outage     error
	restored   bool
}

type partition struct {
	head    commitlog.Head
	log     []commitlog.Entry
	history []backend.Record // sorted by key
}

type storeWatcher struct {
	prefix  string
	changed func(string)
}

// NewStore returns an empty store. It is exclusive, like a file: the newest
// manager takes over from an earlier one at once.
func NewStore() *Store { return &Store{partitions: map[string]*partition{}} }

// NewSharedStore returns an empty store on which managers are replicas, as on
// a database: they write heartbeats and share the work.
func NewSharedStore() *Store {
	s := NewStore()
	s.shared = true
	return s
}

// Fail makes every call return err, until Fail(nil).
func (s *Store) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = err
}

// Backup copies the store's content. The returned function puts it back, as a
// restore that a store cannot notice; see [Store.MarkRestored].
func (s *Store) Backup() (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	backup := clonePartitions(s.partitions)
	return func() {
		s.mu.Lock()
		affected := s.partitions
		s.partitions = clonePartitions(backup)
		s.mu.Unlock()
		maps.Copy(affected, backup)
		for _, name := range slices.Sorted(maps.Keys(affected)) {
			s.announce(name)
		}
	}
}

// MarkRestored makes the store say that it was restored from a backup, until
// Confirm is called. Managers notice at their next poll, within ten seconds.
func (s *Store) MarkRestored() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restored = true
}

// Unconfirmed implements [backend.StoreConfirmer].
func (s *Store) Unconfirmed(ctx context.Context) (reason string, err error) {
	err = s.with(ctx, "", func(*partition) error {
		if s.restored {
			reason = "it was restored from a backup"
		}
		return nil
	})
	return reason, err
}

// Confirm implements [backend.StoreConfirmer].
func (s *Store) Confirm(ctx context.Context) error {
	return s.with(ctx, "", func(*partition) error {
		s.restored = false
		return nil
	})
}

func clonePartitions(partitions map[string]*partition) map[string]*partition {
	clone := maps.Clone(partitions)
	for name, p := range clone {
		clone[name] = &partition{p.head, slices.Clone(p.log), slices.Clone(p.history)}
	}
	return clone
}

// Exclusive implements [backend.Store].
func (s *Store) Exclusive() bool { return !s.shared }

// Read implements [backend.Store].
func (s *Store) Read(ctx context.Context, name string, since backend.Revision) (changes backend.Changes, err error) {
	err = s.with(ctx, name, func(p *partition) error {
		changes, err = p.changes(since)
		return err
	})
	return changes, err
}

// Update implements [backend.Store].
func (s *Store) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	committed := false
	err := s.with(ctx, name, func(p *partition) error {
		changes, err := p.changes(since)
		if err != nil {
			return err
		}
		commit, err := decide(changes)
		if err != nil || commit == nil {
			return err
		}
		committed = true
		if commit.Delete {
			delete(s.partitions, name)
			return nil
		}
		s.partitions[name] = p
		return p.apply(commit)
	})
	if committed {
		s.announce(name)
	}
	return err
}

func (s *Store) announce(name string) {
	s.mu.Lock()
	watchers := slices.Clone(s.watchers)
	s.mu.Unlock()
	for _, w := range watchers {
		if strings.HasPrefix(name, w.prefix) {
			w.changed(name)
		}
	}
}

// Partitions implements [backend.Store].
func (s *Store) Partitions(ctx context.Context, prefix string) (map[string]backend.Revision, error) {
	found := map[string]backend.Revision{}
	return found, s.with(ctx, "", func(*partition) error {
		for name, p := range s.partitions {
			if strings.HasPrefix(name, prefix) {
				found[name] = p.head.Revision
			}
		}
		return nil
	})
}

// History implements [backend.Store].
func (s *Store) History(ctx context.Context, name string, keys backend.KeyRange, limit int) (records []backend.Record, err error) {
	err = s.with(ctx, name, func(p *partition) error {
		from, to := p.span(keys)
		records = slices.Clone(p.history[max(from, to-limit):to])
		slices.Reverse(records)
		return nil
	})
	return records, err
}

// WatchStore implements [backend.StoreWatcher].
func (s *Store) WatchStore(ctx context.Context, prefix string, changed func(string)) error {
	w := &storeWatcher{prefix, changed}
	s.mu.Lock()
	s.watchers = append(s.watchers, w)
	s.mu.Unlock()

	err := idle.Wait(ctx, nil, nil, time.Time{})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = slices.DeleteFunc(s.watchers, func(other *storeWatcher) bool { return other == w })
	return err
}

// with calls fn on the named partition, or on an empty one, under the lock.
func (s *Store) with(ctx context.Context, name string, fn func(*partition) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(ctx.Err(), s.outage); err != nil {
		return err
	}
	if p := s.partitions[name]; p != nil {
		return fn(p)
	}
	return fn(new(partition))
}

func (p *partition) changes(since backend.Revision) (backend.Changes, error) {
	return commitlog.Changes(p.head.Revision, since, func(seq int64) ([]commitlog.Entry, error) {
		i, _ := slices.BinarySearchFunc(p.log, seq, func(e commitlog.Entry, seq int64) int { return cmp.Compare(e.Revision.Seq, seq) })
		return p.log[i:], nil
	})
}

func (p *partition) apply(c *backend.Commit) error {
	entry := commitlog.Next(p.head.Revision, c)
	p.head, p.log = p.head.Add(entry), append(p.log, entry)
	for _, r := range c.History {
		p.history = slices.Insert(p.history, p.index(r.Key), r)
	}
	for _, keys := range c.Prune {
		from, to := p.span(keys)
		p.history = slices.Delete(p.history, from, to)
	}
	if !p.head.Overgrown() {
		return nil
	}
	snapshot, tail, err := commitlog.Compact(p.log)
	if err != nil {
		return err
	}
	p.log = slices.Replace(p.log, 0, int(snapshot.Revision.Seq-p.log[0].Revision.Seq)+1, snapshot)
	p.head.Snapshot, p.head.Tail = int64(len(snapshot.Data)), tail
	return nil
}

func (p *partition) span(keys backend.KeyRange) (from, to int) {
	from = p.index(keys.From)
	return from, max(from, p.index(keys.To))
}

func (p *partition) index(key string) int {
	i, _ := slices.BinarySearchFunc(p.history, key, func(r backend.Record, key string) int { return cmp.Compare(r.Key, key) })
	return i
}
