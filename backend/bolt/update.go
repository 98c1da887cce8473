package bolt

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// errNoWrites rolls back a transaction that has nothing to sync.
var errNoWrites = errors.New("nothing to write")

type update struct {
	partition string
	since     backend.Revision
	decide    func(backend.Changes) (*backend.Commit, error)
	err       error
	// merges holds what is left of a compaction that the update began.
	merges []commitlog.Merge
}

// Update implements [backend.Store].
func (s *Store) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	u := &update{partition: name, since: since, decide: decide}
	if err := s.updates.Do(ctx, u); err != nil {
		return err
	}
	return u.err
}

// serve applies updates in one transaction. It stops before a second update to
// one partition, so that no caller sees a commit before it is on disk.
func (s *Store) serve(_ context.Context, updates []*update) int {
	seen := make(map[string]bool, len(updates))
	for i, u := range updates {
		if seen[u.partition] {
			updates = updates[:i]
			break
		}
		seen[u.partition] = true
	}
	err := s.write(func(tx *bbolt.Tx) error {
		result := errNoWrites
		for _, u := range updates {
			p := partition{tx, []byte(u.partition)}
			var write func() error
			u.err = guard(func() (err error) {
				write, err = p.prepare(u)
				return err
			})
			if write == nil {
				continue
			}
			result = write()
			if result != nil {
				break
			}
		}
		return result
	})
	for _, u := range updates {
		if err != nil && !errors.Is(err, errNoWrites) {
			u.err = err
		} else {
			s.finishCompaction(u)
		}
	}
	return len(updates)
}

func (s *Store) write(fn func(*bbolt.Tx) error) error {
	return guard(func() error { return s.db.Update(fn) })
}

// prepare does all that can fail for this partition alone, writing nothing. It
// returns the writes, if there are any.
func (p partition) prepare(u *update) (write func() error, err error) {
	head, changes, err := p.changes(u.since)
	if err != nil {
		return nil, err
	}
	commit, err := u.decide(changes)
	switch {
	case err != nil || commit == nil:
		return nil, err
	case commit.Delete:
		return p.delete, nil
	case !head.Overgrown():
		return func() error { return p.append(head, commit) }, nil
	}
	u.merges, err = p.planCompaction(head)
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(p.append(head, commit), p.compact(u)) }, nil
}

func (p partition) append(head commitlog.Head, commit *backend.Commit) error {
	commits, err := p.tx.Bucket(commitsBucket).CreateBucketIfNotExists(p.name)
	if err != nil {
		return err
	}
	entry := commitlog.Next(head.Revision, commit)
	errs := []error{putEntry(commits, entry), p.putHead(head.Add(entry))}
	if len(commit.History)+len(commit.Prune) > 0 {
		history, err := p.tx.Bucket(historyBucket).CreateBucketIfNotExists(p.name)
		if err != nil {
			return err
		}
		for _, r := range commit.History {
			errs = append(errs, history.Put([]byte(r.Key), r.Value))
		}
		for _, keys := range commit.Prune {
			errs = append(errs, deleteRange(history, keys.From, keys.To))
		}
	}
	return errors.Join(errs...)
}

func (p partition) delete() error {
	for _, parent := range [][]byte{commitsBucket, historyBucket} {
		if err := p.tx.Bucket(parent).DeleteBucket(p.name); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
	}
	return p.tx.Bucket(headsBucket).Delete(p.name)
}

// putEntry overwrites e.Data.
func putEntry(commits *bbolt.Bucket, e commitlog.Entry) error {
	return commits.Put(encodeInts(e.Revision.Seq), slices.Insert(e.Data, 0, encodeInts(e.Revision.ID)...))
}

// deleteRange collects the keys first: a cursor skips keys as it deletes.
func deleteRange(bucket *bbolt.Bucket, from, to string) error {
	var keys [][]byte
	c := bucket.Cursor()
	for key, _ := c.Seek([]byte(from)); key != nil && string(key) < to; key, _ = c.Next() {
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := bucket.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
