package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// errNeedsLock means that an update wrote nothing, and must be decided again
// under the partition's lock.
var errNeedsLock = errors.New("the partition changed")

// update is one call to Update.
type update struct {
	*Store
	partition string
	since     backend.Revision
	decide    func(backend.Changes) (*backend.Commit, error)

	// before and after are the head's sizes around the commit, if there was one.
	before, after commitlog.Head
}

// Update implements [backend.Store].
func (s *Store) Update(ctx context.Context, partition string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	u := &update{Store: s, partition: partition, since: since, decide: decide}
	err := errNeedsLock
	if _, contended := s.contended.Load(partition); !contended {
		err = u.optimistic(ctx)
	}
	if errors.Is(err, errNeedsLock) {
		err = s.withConn(ctx, func(conn *pgxpool.Conn) error { return u.locked(ctx, conn) })
	}
	if err == nil {
		s.compactIfDue(ctx, partition, u.before, u.after)
	}
	return err
}

// optimistic decides without a lock, first on the guess that nothing has changed.
// A commit checks that guess by itself. A refusal is checked by reading.
func (u *update) optimistic(ctx context.Context) error {
	var refusal error
	if u.since.Seq > 0 {
		var commit *backend.Commit
		commit, refusal = u.decide(backend.Changes{Revision: u.since})
		if refusal == nil && commit != nil {
			return u.swap(ctx, u.since, commit)
		}
	}
	changes, err := u.Read(ctx, u.partition, u.since)
	if err != nil {
		return err
	}
	if u.since.Seq > 0 && changes.Revision == u.since {
		return refusal
	}
	commit, err := u.decide(changes)
	if err != nil || commit == nil {
		return err
	}
	return u.swap(ctx, changes.Revision, commit)
}

// swap commits if the partition is still at the given revision.
func (u *update) swap(ctx context.Context, at backend.Revision, c *backend.Commit) error {
	if c.Delete {
		return errNeedsLock
	}
	return u.commit(at, c, func(r *request) error {
		if at.Seq > 0 {
			return u.share(ctx, r)
		}
		// Creating the head can wait for another replica that does the same.
		return u.sendAlone(ctx, thenCommit(slices.Concat(begin(newQuery(u.sql.lock, u.partition)), r.queries))...)
	})
}

// locked decides while holding the partition's lock, so it cannot starve.
func (u *update) locked(ctx context.Context, conn *pgxpool.Conn) error {
	read := u.readQuery(u.partition, u.since)
	if err := u.send(ctx, conn, beginLocking(newQuery(u.sql.lock, u.partition), read)...); err != nil {
		return err
	}
	u.contended.Delete(u.partition)
	changes, err := changesOf(read, u.since)
	if err != nil {
		return err
	}
	commit, err := u.decide(changes)
	switch {
	case err != nil || commit == nil:
		return err
	case commit.Delete:
		defer u.announce(u.partition)
		return u.send(ctx, conn, newQuery(u.sql.drop, u.partition), newQuery("COMMIT"))
	case changes.Revision != u.since:
		u.contended.Store(u.partition, nil)
	}
	return u.commit(changes.Revision, commit, func(r *request) error { return u.send(ctx, conn, thenCommit(r.queries)...) })
}

// commit has send write c on top of the given revision.
func (u *update) commit(at backend.Revision, c *backend.Commit, send func(*request) error) error {
	entry := commitlog.Next(at, c)
	data := compress(entry.Data)
	r := &request{written: len(data)}
	keys, values := make([]string, len(c.History)), make([][]byte, len(c.History))
	for i, record := range c.History {
		keys[i], values[i] = record.Key, compress(record.Value)
		r.written += len(values[i])
	}
	size := int64(len(entry.Data))
	write := newQuery(u.sql.commit, u.partition, at.Seq, at.ID, c.ID, data, size, keys, values)
	r.queries = append(r.queries, write)
	for _, keys := range c.Prune {
		r.queries = append(r.queries, newQuery(u.sql.prune, u.partition, entry.Revision.Seq, c.ID, keys.From, keys.To))
	}
	if err := send(r); err != nil {
		return err
	}
	if len(write.rows) == 0 {
		return errNeedsLock
	}
	u.after = commitlog.Head{Revision: entry.Revision, Snapshot: write.rows[0].number(0), Tail: write.rows[0].number(1)}
	u.before = commitlog.Head{Snapshot: u.after.Snapshot, Tail: u.after.Tail - size}
	u.announce(u.partition)
	return nil
}
