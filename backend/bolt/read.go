package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"go.etcd.io/bbolt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// Read implements [backend.Store].
func (s *Store) Read(ctx context.Context, name string, since backend.Revision) (changes backend.Changes, err error) {
	err = s.view(ctx, func(tx *bbolt.Tx) error {
		_, changes, err = partition{tx, []byte(name)}.changes(since)
		return err
	})
	return changes, err
}

// Partitions implements [backend.Store].
func (s *Store) Partitions(ctx context.Context, prefix string) (map[string]backend.Revision, error) {
	found := map[string]backend.Revision{}
	return found, s.view(ctx, func(tx *bbolt.Tx) error {
		c, start := tx.Bucket(headsBucket).Cursor(), []byte(prefix)
		for name, value := c.Seek(start); name != nil && bytes.HasPrefix(name, start); name, value = c.Next() {
			head, err := decodeHead(value)
			if err != nil {
				head.Revision.Seq = -1 // reading the partition reports the damage
			}
			found[string(name)] = head.Revision
		}
		return nil
	})
}

// History implements [backend.Store].
func (s *Store) History(ctx context.Context, name string, keys backend.KeyRange, limit int) (records []backend.Record, err error) {
	err = s.view(ctx, func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(historyBucket).Bucket([]byte(name))
		if bucket == nil {
			return nil
		}
		c := bucket.Cursor()
		key, value := c.Seek([]byte(keys.To))
		if key == nil {
			key, value = c.Last()
		}
		for ; key != nil && string(key) >= keys.From && len(records) < limit; key, value = c.Prev() {
			if string(key) < keys.To {
				records = append(records, backend.Record{Key: string(key), Value: bytes.Clone(value)})
			}
		}
		return nil
	})
	return records, err
}

func (s *Store) view(ctx context.Context, fn func(*bbolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return guard(func() error { return s.db.View(fn) })
}

// partition is one partition inside a transaction. Its commits are keyed by
// Seq, and each value is the commit's ID followed by its data.
type partition struct {
	tx   *bbolt.Tx
	name []byte
}

func (p partition) head() (commitlog.Head, error) {
	return decodeHead(p.tx.Bucket(headsBucket).Get(p.name))
}

func (p partition) putHead(h commitlog.Head) error {
	return p.tx.Bucket(headsBucket).Put(p.name, encodeInts(h.Revision.Seq, h.Revision.ID, h.Snapshot, h.Tail, h.Base))
}

func (p partition) changes(since backend.Revision) (commitlog.Head, backend.Changes, error) {
	head, err := p.head()
	if err != nil {
		return head, backend.Changes{}, err
	}
	changes, err := commitlog.Changes(head.Revision, since, func(from int64) ([]commitlog.Entry, error) {
		return p.entries(head, from, math.MaxInt64)
	})
	for i, r := range changes.Records {
		changes.Records[i].Value = bytes.Clone(r.Value)
	}
	return head, changes, err
}

// entries returns those with a Seq in a range, which from 0 is the whole log.
// Their data is valid only as long as the transaction.
func (p partition) entries(head commitlog.Head, from, to int64) ([]commitlog.Entry, error) {
	bucket := p.tx.Bucket(commitsBucket).Bucket(p.name)
	if bucket == nil {
		return nil, nil
	}
	var (
		entries  []commitlog.Entry
		snapshot int64
	)
	c := bucket.Cursor()
	for key, value := c.Seek(encodeInts(from)); key != nil; key, value = c.Next() {
		if len(key) != 8 || len(value) < 8 {
			return nil, fmt.Errorf("%w: commit %x is cut short", fleetkit.ErrUnreadable, key)
		}
		seq, data := decodeInt(key), value[8:]
		if seq > to {
			break
		}
		if seq <= head.Base {
			snapshot += int64(len(data))
		}
		entries = append(entries, commitlog.Entry{Revision: backend.Revision{Seq: seq, ID: decodeInt(value)}, Data: data, Part: seq < head.Base})
	}
	if from == 0 && snapshot != head.Snapshot {
		return nil, fmt.Errorf("%w: the snapshot has %d of its %d bytes", fleetkit.ErrUnreadable, snapshot, head.Snapshot)
	}
	return entries, nil
}

func decodeHead(data []byte) (h commitlog.Head, err error) {
	switch len(data) {
	case 0:
	case 40:
		h.Revision = backend.Revision{Seq: decodeInt(data), ID: decodeInt(data[8:])}
		h.Snapshot, h.Tail, h.Base = decodeInt(data[16:]), decodeInt(data[24:]), decodeInt(data[32:])
	default:
		err = fmt.Errorf("%w: the partition's head has %d bytes", fleetkit.ErrUnreadable, len(data))
	}
	return h, err
}

func encodeInts(values ...int64) (data []byte) {
	for _, v := range values {
		data = binary.BigEndian.AppendUint64(data, uint64(v))
	}
	return data
}

func decodeInt(data []byte) int64 { return int64(binary.BigEndian.Uint64(data)) }
