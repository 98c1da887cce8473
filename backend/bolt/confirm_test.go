//go:build unix

package bolt_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// reopen opens and closes the file, and returns why it was unconfirmed.
func reopen(t *testing.T, path string) string {
	t.Helper()
	store := open(t, path)
	reason, err := store.Unconfirmed(t.Context())
	require.NoError(t, err)
	require.NoError(t, store.Close())
	return reason
}

func contents(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func TestACopyIsUnconfirmedUntilConfirmed(t *testing.T) {
	for reason, makeCopy := range map[string]func(live string) string{
		"written by Backup": func(live string) string {
			store, backup := open(t, live), new(bytes.Buffer)
			require.NoError(t, store.Backup(backup))
			require.NoError(t, store.Close())
			require.NoError(t, os.WriteFile(live, backup.Bytes(), 0o600))
			return live
		},
		"a copy of the file": func(live string) string {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Dir(live))))
			assert.Empty(t, reopen(t, live), "the original")
			return filepath.Join(dir, filepath.Base(live))
		},
		"older than the file": func(live string) string {
			old := contents(t, live)
			reopen(t, live)
			require.NoError(t, os.WriteFile(live, old, 0o600))
			return live
		},
	} {
		live := newPath(t)
		require.Empty(t, reopen(t, live))
		path := makeCopy(live)
		for range 2 {
			require.Contains(t, reopen(t, path), reason)
		}
		store := open(t, path)
		require.NoError(t, store.Confirm(t.Context()))
		require.NoError(t, store.Close())
		assert.Empty(t, reopen(t, path), reason)
	}
}

func TestOrdinaryHandlingNeedsNoConfirming(t *testing.T) {
	path := newPath(t)
	for range 3 {
		assert.Empty(t, reopen(t, path), "a restart")
	}
	require.NoError(t, os.Remove(path))
	assert.Empty(t, reopen(t, path), "a new store in the place of one")
	assert.Empty(t, reopen(t, path), "its restart")

	link, moved := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "moved.db")
	require.NoError(t, os.Symlink(filepath.Dir(path), link))
	assert.Empty(t, reopen(t, filepath.Join(link, filepath.Base(path))), "another way to its directory")
	require.NoError(t, os.Rename(path, moved))
	assert.Empty(t, reopen(t, moved), "a move")
}

func TestASlowBackupHoldsNoTransaction(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	require.NoError(t, put(t, store, "p", make([]byte, 1<<20)))
	reader, writer := io.Pipe()
	var backup errgroup.Group
	backup.Go(func() error { return writer.CloseWithError(store.Backup(writer)) })
	first := make([]byte, 1)
	_, err := reader.Read(first)
	require.NoError(t, err)

	require.NoError(t, put(t, store, "p", []byte("later")))
	require.NoError(t, store.Close()) // Like enlarging the map, it waits for every transaction.

	rest, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.NoError(t, backup.Wait())
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 2, "the store and its count of opens")
	require.NoError(t, os.WriteFile(path, append(first, rest...), 0o600))
	value, err := get(t, open(t, path), "p")
	require.NoError(t, err)
	assert.Len(t, value, 1<<20)
}
