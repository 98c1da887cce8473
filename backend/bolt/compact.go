package bolt

import (
	"errors"
	"math"

	"go.etcd.io/bbolt"

	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// Until a transaction ends, bbolt holds all that it writes in memory, twice. So a
// snapshot is kept in parts of about partSize, and one transaction folds about stepSize of the log.
const (
	partSize = 128 << 10
	stepSize = 1 << 20
)

func (p partition) planCompaction(head commitlog.Head) ([]commitlog.Merge, error) {
	entries, err := p.entries(head, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return commitlog.Plan(entries, partSize)
}

// compact applies the next of an update's merges.
func (p partition) compact(u *update) error {
	head, err := p.head()
	if err != nil {
		return err
	}
	commits := p.tx.Bucket(commitsBucket).Bucket(p.name)
	for done := int64(0); len(u.merges) > 0 && done < stepSize; u.merges = u.merges[1:] {
		m := u.merges[0]
		run, err := p.entries(head, m.From, m.To)
		if err != nil {
			return err
		}
		var part commitlog.Entry
		part, head, err = m.Apply(head, run)
		if err != nil {
			return err
		}
		if err := errors.Join(deleteRange(commits, string(encodeInts(m.From)), string(encodeInts(m.To))), putEntry(commits, part)); err != nil {
			return err
		}
		done += m.Size
	}
	return p.putHead(head)
}

// finishCompaction applies the merges that did not fit in the update's own
// transaction. A failure loses nothing, and is no failure of the update, which
// is on disk: the log is whole, and is compacted again when it is overgrown.
func (s *Store) finishCompaction(u *update) {
	for len(u.merges) > 0 {
		if s.write(func(tx *bbolt.Tx) error { return partition{tx, []byte(u.partition)}.compact(u) }) != nil {
			return
		}
	}
}
