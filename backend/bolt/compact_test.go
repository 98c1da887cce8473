package bolt_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// A large partition has largeKeys records of largeValue bytes: 4 MiB.
const largeKeys, largeValue = 128, 32 << 10

// writeLarge writes each record of a large partition three times, and returns
// the path of the closed file. Every byte of the last values is 3.
func writeLarge(t *testing.T) string {
	path := newPath(t)
	store := open(t, path)
	for seq := range int64(3 * largeKeys / 2) {
		first, value := int(2*seq%largeKeys), bytes.Repeat([]byte{byte(1 + 2*seq/largeKeys)}, largeValue)
		require.NoError(t, store.Update(t.Context(), "large", backend.Revision{Seq: seq, ID: seq}, func(backend.Changes) (*backend.Commit, error) {
			return &backend.Commit{ID: seq + 1, Records: []backend.Record{{Key: strconv.Itoa(first), Value: value}, {Key: strconv.Itoa(first + 1), Value: value}}}, nil
		}))
	}
	require.NoError(t, store.Close())
	return path
}

func editLog(t *testing.T, path string, edit func(commits *bbolt.Bucket) error) {
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error { return edit(tx.Bucket([]byte("commits")).Bucket([]byte("large"))) }))
	require.NoError(t, db.Close())
}

func TestALargePartitionIsCompactedInSmallParts(t *testing.T) {
	path := writeLarge(t)
	largest, total := 0, 0
	editLog(t, path, func(commits *bbolt.Bucket) error {
		return commits.ForEach(func(_, value []byte) error {
			largest, total = max(largest, len(value)), total+len(value)
			return nil
		})
	})
	require.Less(t, largest, 256<<10)
	require.Less(t, total, 9<<20, "12 MiB were written")

	changes, err := open(t, path).Read(t.Context(), "large", backend.Revision{})
	require.NoError(t, err)
	require.Len(t, changes.Records, largeKeys)
	for _, r := range changes.Records {
		require.Equal(t, largeValue, bytes.Count(r.Value, []byte{3}), r.Key)
	}
}

func TestAMissingPartOfASnapshotIsDamage(t *testing.T) {
	path := writeLarge(t)
	editLog(t, path, func(commits *bbolt.Bucket) error {
		c := commits.Cursor()
		c.First()
		c.Next()
		return c.Delete()
	})
	_, err := open(t, path).Read(t.Context(), "large", backend.Revision{})
	require.ErrorIs(t, err, fleetkit.ErrUnreadable)
}
