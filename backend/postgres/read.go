package postgres

import (
	"context"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// Read implements [backend.Store].
func (s *Store) Read(ctx context.Context, partition string, since backend.Revision) (backend.Changes, error) {
	read := s.readQuery(partition, since)
	if err := s.share(ctx, &request{queries: []*query{read}}); err != nil {
		return backend.Changes{}, err
	}
	return changesOf(read, since)
}

// Partitions implements [backend.Store].
func (s *Store) Partitions(ctx context.Context, prefix string) (map[string]backend.Revision, error) {
	list := newQuery(s.sql.list, prefix)
	if err := s.sendAlone(ctx, list); err != nil {
		return nil, err
	}
	found := make(map[string]backend.Revision, len(list.rows))
	for _, r := range list.rows {
		found[string(r[0])] = backend.Revision{Seq: r.number(1), ID: r.number(2)}
	}
	return found, nil
}

// History implements [backend.Store].
func (s *Store) History(ctx context.Context, partition string, keys backend.KeyRange, limit int) (records []backend.Record, err error) {
	history := newQuery(s.sql.history, partition, keys.From, keys.To, int64(limit))
	if err := s.sendAlone(ctx, history); err != nil {
		return nil, err
	}
	for _, r := range history.rows {
		value, err := decompress(r[1])
		if err != nil {
			return nil, err
		}
		records = append(records, backend.Record{Key: string(r[0]), Value: value})
	}
	return records, nil
}

// readQuery fetches as much of a partition's log as a reader at since needs.
func (s *Store) readQuery(partition string, since backend.Revision) *query {
	return newQuery(s.sql.read, partition, since.Seq, since.ID)
}

// logOf decodes the rows of a readQuery.
func logOf(read *query) (head commitlog.Head, entries []commitlog.Entry, err error) {
	for _, r := range read.rows {
		head = commitlog.Head{Revision: backend.Revision{Seq: r.number(0), ID: r.number(1)}, Snapshot: r.number(2), Tail: r.number(3)}
		if r[4] == nil {
			continue
		}
		data, err := decompress(r[6])
		if err != nil {
			return head, nil, err
		}
		entries = append(entries, commitlog.Entry{Revision: backend.Revision{Seq: r.number(4), ID: r.number(5)}, Data: data})
	}
	return head, entries, nil
}

func changesOf(read *query, since backend.Revision) (backend.Changes, error) {
	head, entries, err := logOf(read)
	if err != nil {
		return backend.Changes{}, err
	}
	return commitlog.Changes(head.Revision, since, func(seq int64) ([]commitlog.Entry, error) {
		if i := slices.IndexFunc(entries, func(e commitlog.Entry) bool { return e.Revision.Seq >= seq }); i >= 0 {
			return entries[i:], nil
		}
		return nil, nil
	})
}
