package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// Read implements [backend.Store].
func (s *Store) Read(ctx context.Context, partition string, since backend.Revision) (backend.Changes, error) {
	b := new(pgx.Batch)
	log := s.queueRead(b, partition, since)
	if err := s.pool.SendBatch(ctx, b).Close(); err != nil {
		return backend.Changes{}, err
	}
	return log.changes(since)
}

// Partitions implements [backend.Store].
func (s *Store) Partitions(ctx context.Context, prefix string) (map[string]backend.Revision, error) {
	var (
		found    = map[string]backend.Revision{}
		name     string
		revision backend.Revision
	)
	rows, _ := s.pool.Query(ctx, s.sql.list, prefix) // rows carries the error
	_, err := pgx.ForEachRow(rows, []any{&name, &revision.Seq, &revision.ID}, func() error {
		found[name] = revision
		return nil
	})
	return found, err
}

// History implements [backend.Store].
func (s *Store) History(ctx context.Context, partition string, keys backend.KeyRange, limit int) ([]backend.Record, error) {
	rows, _ := s.pool.Query(ctx, s.sql.history, partition, keys.From, keys.To, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[backend.Record])
}

// fetched is as much of a partition's log as one reader needs.
type fetched struct {
	head    backend.Revision
	entries []commitlog.Entry
}

// queueRead adds a read to b. Its result is ready once b has been sent.
func (s *Store) queueRead(b *pgx.Batch, partition string, since backend.Revision) *fetched {
	f := new(fetched)
	b.Queue(s.sql.read, partition, since.Seq, since.ID).Query(func(rows pgx.Rows) error {
		var (
			seq, id *int64
			data    []byte
		)
		_, err := pgx.ForEachRow(rows, []any{&f.head.Seq, &f.head.ID, &seq, &id, &data}, func() error {
			if seq != nil {
				f.entries = append(f.entries, commitlog.Entry{Revision: backend.Revision{Seq: *seq, ID: *id}, Data: data})
			}
			return nil
		})
		return err
	})
	return f
}

func (f *fetched) changes(since backend.Revision) (backend.Changes, error) {
	return commitlog.Changes(f.head, since, func(seq int64) ([]commitlog.Entry, error) {
		if i := slices.IndexFunc(f.entries, func(e commitlog.Entry) bool { return e.Revision.Seq >= seq }); i >= 0 {
			return f.entries[i:], nil
		}
		return nil, nil
	})
}
