package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// update is one call to Update.
type update struct {
	*Store
	conn      *pgxpool.Conn
	partition string
	since     backend.Revision
	decide    func(backend.Changes) (*backend.Commit, error)
}

// Update implements [backend.Store].
func (s *Store) Update(ctx context.Context, partition string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	return s.transact(ctx, func(conn *pgxpool.Conn) error {
		u := update{s, conn, partition, since, decide}
		if _, contended := s.contended.Load(partition); !contended && since.Seq > 0 {
			if err := u.guess(ctx); !errors.Is(err, errStale) {
				return err
			}
		}
		return u.locked(ctx)
	})
}

// guess decides as if nothing had changed, and fails with errStale if it has.
func (u update) guess(ctx context.Context) error {
	commit, refusal := u.decide(backend.Changes{Revision: u.since})
	if refusal == nil && commit != nil {
		if commit.Delete {
			return errStale
		}
		return u.commit(ctx, begin(), u.since, commit)
	}
	b := new(pgx.Batch)
	log := u.queueRead(b, u.partition, u.since)
	if err := u.send(ctx, b); err != nil {
		return err
	}
	if log.head != u.since {
		return errStale
	}
	return refusal
}

// locked decides while holding the partition's lock, so it cannot starve.
func (u update) locked(ctx context.Context) error {
	b := u.beginLocked()
	log := u.queueRead(b, u.partition, u.since)
	if err := u.send(ctx, b); err != nil {
		return err
	}
	if log.head != u.since && u.since.Seq > 0 && log.head.Seq > 0 {
		u.contended.Store(u.partition, nil)
	} else {
		u.contended.Delete(u.partition)
	}
	changes, err := log.changes(u.since)
	if err != nil {
		return err
	}
	commit, err := u.decide(changes)
	if err != nil || commit == nil {
		return err
	}
	b = new(pgx.Batch)
	if !commit.Delete {
		return u.commit(ctx, b, log.head, commit)
	}
	u.contended.Delete(u.partition)
	b.Queue(u.sql.drop, u.partition)
	b.Queue("COMMIT")
	defer u.announce(u.partition)
	return u.send(ctx, b)
}

func (u update) beginLocked() *pgx.Batch {
	b := beginLocking()
	b.Queue(u.sql.lock, u.partition)
	return b
}

// commit finishes b with a commit on top of the given revision.
func (u update) commit(ctx context.Context, b *pgx.Batch, after backend.Revision, c *backend.Commit) error {
	entry := commitlog.Next(after, c)
	keys, values := make([]string, len(c.History)), make([][]byte, len(c.History))
	for i, r := range c.History {
		keys[i], values[i] = r.Key, r.Value
	}
	head, written := queueHead(b, u.sql.commit, u.partition, after.Seq, after.ID, c.ID, entry.Data, keys, values)
	for _, r := range c.Prune {
		b.Queue(u.sql.prune, u.partition, entry.Revision.Seq, c.ID, r.From, r.To)
	}
	b.Queue("COMMIT")
	if err := u.send(ctx, b); err != nil {
		return err
	}
	if !*written {
		return errStale
	}
	u.announce(u.partition)
	// Only the commit that crosses the line compacts, and then one in sixteen in
	// case that failed, so that replicas do not all do it at once.
	before := commitlog.Head{Snapshot: head.Snapshot, Tail: head.Tail - int64(len(entry.Data))}
	if head.Overgrown() && (!before.Overgrown() || entry.Revision.Seq%16 == 0) {
		if err := u.compact(ctx); err != nil {
			return fmt.Errorf("committed, but could not compact: %w", err)
		}
	}
	return nil
}

// compact folds the log outside the lock, and takes it only to swap the result in.
func (u update) compact(ctx context.Context) error {
	b := new(pgx.Batch)
	log := u.queueRead(b, u.partition, backend.Revision{})
	if err := u.send(ctx, b); err != nil || log.head.Seq == 0 {
		return err
	}
	snapshot, _, err := commitlog.Compact(log.entries)
	if err != nil {
		return err
	}
	if err := u.send(ctx, u.beginLocked()); err != nil {
		return err
	}
	b = new(pgx.Batch)
	_, written := queueHead(b, u.sql.fold, u.partition, snapshot.Revision.Seq, snapshot.Revision.ID, snapshot.Data)
	if err := u.send(ctx, b); err != nil || !*written {
		return err
	}
	_, err = u.conn.Exec(ctx, "COMMIT")
	return err
}

// queueHead adds a statement that returns the head's sizes if it wrote anything.
func queueHead(b *pgx.Batch, sql string, args ...any) (head *commitlog.Head, written *bool) {
	head, written = new(commitlog.Head), new(bool)
	b.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&head.Snapshot, &head.Tail}, func() error {
			*written = true
			return nil
		})
		return err
	})
	return head, written
}

func (u update) send(ctx context.Context, b *pgx.Batch) error {
	return u.conn.SendBatch(ctx, b).Close()
}
