package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// announceAfter is how long commits are gathered into one announcement.
	announceAfter   = 25 * time.Millisecond
	announceTimeout = 5 * time.Second
)

// announcer holds the partitions whose commits are yet to be announced.
type announcer struct {
	mu      sync.Mutex
	pending map[string]struct{}
}

// announce tells watchers of a commit, shortly. A NOTIFY inside the commit
// would hold a server-wide lock until the commit was on disk.
func (s *Store) announce(partition string) {
	a := &s.announcer
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pending == nil {
		a.pending = map[string]struct{}{}
		time.AfterFunc(announceAfter, s.notify)
	}
	a.pending[partition] = struct{}{}
}

func (s *Store) notify() {
	a := &s.announcer
	a.mu.Lock()
	partitions := slices.Collect(maps.Keys(a.pending))
	a.pending = nil
	a.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), announceTimeout)
	defer cancel()
	// Polling makes up for an announcement that is lost.
	_ = s.sendAlone(ctx, newQuery(`SELECT count(pg_notify($1, name)) FROM unnest($2::text[]) name`, s.schema, partitions))
}

// WatchStore implements [backend.StoreWatcher], listening on a channel that has
// the schema's name. Behind a pooler it returns [errors.ErrUnsupported].
func (s *Store) WatchStore(ctx context.Context, prefix string, changed func(partition string)) error {
	if s.pooled {
		return fmt.Errorf("%w: LISTEN needs a session of its own, which a pooler does not give", errors.ErrUnsupported)
	}
	lent, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := lent.Hijack() // it no longer counts against the pool's size
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{s.schema}.Sanitize()); err != nil {
		return err
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if n != nil && strings.HasPrefix(n.Payload, prefix) {
			changed(n.Payload)
		}
	}
}
