package bolt_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/bolt"
)

func open(t *testing.T, path string) *bolt.Store {
	t.Helper()
	store, err := bolt.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "new", "state.db") }

func put(t *testing.T, store backend.Store, partition string, value []byte) error {
	return store.Update(t.Context(), partition, backend.Revision{}, func(backend.Changes) (*backend.Commit, error) {
		return &backend.Commit{ID: 1, Records: []backend.Record{{Key: "k", Value: value}}}, nil
	})
}

func get(t *testing.T, store backend.Store, partition string) (string, error) {
	changes, err := store.Read(t.Context(), partition, backend.Revision{})
	if err != nil {
		return "", err
	}
	require.Len(t, changes.Records, 1)
	return string(changes.Records[0].Value), nil
}

func TestStoreConforms(t *testing.T) {
	backendtest.Store(t, func(t *testing.T) backend.Store { return open(t, newPath(t)) })
}

func TestAFileThatIsOpenIsInUse(t *testing.T) {
	path := newPath(t)
	first := open(t, path)
	_, err := bolt.Open(path)
	require.ErrorIs(t, err, bolt.ErrInUse)
	require.ErrorContains(t, err, path)

	require.NoError(t, first.Close())
	open(t, path)
}

func TestABackupOpensAsAStore(t *testing.T) {
	store := open(t, newPath(t))
	require.NoError(t, put(t, store, "p", []byte("saved")))
	var backup bytes.Buffer
	require.NoError(t, store.Backup(&backup))
	require.NoError(t, put(t, store, "p", []byte("later")))

	path := filepath.Join(t.TempDir(), "restored.db")
	require.NoError(t, os.WriteFile(path, backup.Bytes(), 0o600))
	value, err := get(t, open(t, path), "p")
	require.NoError(t, err)
	assert.Equal(t, "saved", value)
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	withBucket := func(name, format string) func(string) {
		return func(path string) {
			db, err := bbolt.Open(path, 0o600, nil)
			require.NoError(t, err)
			require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
				bucket, err := tx.CreateBucket([]byte(name))
				require.NoError(t, err)
				return bucket.Put([]byte("format"), []byte(format))
			}))
			require.NoError(t, db.Close())
		}
	}
	for want, write := range map[string]func(string){
		"format 3 and this release reads formats 1 to 2": withBucket("fleetkit", "3"),
		"not a fleetkit store":                           withBucket("theirs", "1"),
		"invalid database": func(path string) {
			require.NoError(t, os.WriteFile(path, bytes.Repeat([]byte("text\n"), 10_000), 0o600))
		},
	} {
		path := filepath.Join(t.TempDir(), "state.db")
		write(path)
		before, _ := os.ReadFile(path)
		_, err := bolt.Open(path)
		require.ErrorContains(t, err, want)
		after, _ := os.ReadFile(path)
		assert.True(t, bytes.Equal(before, after), "the file changed")
	}
}

func TestDamageStopsOnlyItsPartition(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	require.NoError(t, put(t, store, "damaged", []byte("precious")))
	require.NoError(t, put(t, store, "whole", []byte("fine")))
	require.NoError(t, store.Close())
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(file, []byte("precious"), []byte("preciouz")), 0o600))

	store = open(t, path)
	_, err = get(t, store, "damaged")
	require.ErrorIs(t, err, fleetkit.ErrUnreadable)
	require.ErrorIs(t, put(t, store, "damaged", []byte("over it")), fleetkit.ErrUnreadable)
	require.NoError(t, put(t, store, "whole", []byte("still fine")))
}

func TestTheFileDoesNotGrowWithRewrites(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	for range 200 {
		require.NoError(t, put(t, store, "p", make([]byte, 50_000)))
	}
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.LessOrEqual(t, info.Size(), int64(2<<20), "10 MB were written")
}
