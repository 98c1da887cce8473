package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// Store checks a [backend.Store], and the extras that it has. open returns an
// empty store for each subtest.
func Store(t *testing.T, open func(*testing.T) backend.Store) {
	t.Helper()
	runChecks(t, open, []check[backend.Store]{
		{"ReaderCatchesUp", storeCatchesUp},
		{"RefusalWritesNothing", storeRefusal},
		{"UnknownRevisionIsAReset", storeResets},
		{"ReaderFarBehindGetsEverything", storeFarBehind},
		{"UpdatesDoNotInterleave", storeSerializes},
		{"ListsByPrefix", storeLists},
		{"HistoryIsOrderedAndPruned", storeHistory},
		{"StoreWatcher", storeWatch},
		{"StoreConfirmer", storeConfirm},
	})
}

// storeClient is a cache of one partition, kept as a manager keeps it.
type storeClient struct {
	store     backend.Store
	partition string
	revision  backend.Revision
	records   map[string]string
}

var commitIDs atomic.Int64

func (c *storeClient) with(changes backend.Changes) map[string]string {
	records := map[string]string{}
	if !changes.Reset {
		maps.Copy(records, c.records)
	}
	for _, r := range changes.Records {
		if records[r.Key] = string(r.Value); r.Value == nil {
			delete(records, r.Key)
		}
	}
	return records
}

func (c *storeClient) read(t *testing.T) backend.Changes {
	t.Helper()
	changes, err := c.store.Read(t.Context(), c.partition, c.revision)
	require.NoError(t, err)
	c.revision, c.records = changes.Revision, c.with(changes)
	return changes
}

func (c *storeClient) update(ctx context.Context, decide func(map[string]string) backend.Commit) error {
	var next storeClient
	err := c.store.Update(ctx, c.partition, c.revision, func(changes backend.Changes) (*backend.Commit, error) {
		next = *c
		next.records = c.with(changes)
		commit := decide(next.records)
		commit.ID = -commitIDs.Add(1)
		next.records = next.with(backend.Changes{Records: commit.Records, Reset: commit.Delete})
		if next.revision = (backend.Revision{Seq: changes.Revision.Seq + 1, ID: commit.ID}); commit.Delete {
			next.revision = backend.Revision{}
		}
		return &commit, nil
	})
	if err == nil {
		*c = next
	}
	return err
}

func (c *storeClient) commit(t *testing.T, commit backend.Commit) {
	t.Helper()
	require.NoError(t, c.update(t.Context(), func(map[string]string) backend.Commit { return commit }))
}

func (c *storeClient) put(t *testing.T, key, value string) {
	t.Helper()
	c.commit(t, backend.Commit{Records: []backend.Record{{Key: key, Value: []byte(value)}}})
}

func storeClients(s backend.Store) (writer, reader *storeClient) {
	return &storeClient{store: s, partition: "p/'é\"%"}, &storeClient{store: s, partition: "p/'é\"%"}
}

func storeCatchesUp(t *testing.T, s backend.Store) {
	writer, reader := storeClients(s)
	assert.Zero(t, reader.read(t).Revision, "a partition that does not exist")
	writer.put(t, "a", "1")
	writer.put(t, "b", "\x00\xff")
	reader.read(t)
	assert.Equal(t, map[string]string{"a": "1", "b": "\x00\xff"}, reader.records)

	writer.commit(t, backend.Commit{Records: []backend.Record{{Key: "a"}, {Key: "c", Value: []byte("old")}, {Key: "c", Value: []byte("new")}}})
	assert.False(t, reader.read(t).Reset, "a reader one commit behind")
	assert.Equal(t, map[string]string{"b": "\x00\xff", "c": "new"}, reader.records)
	assert.Equal(t, writer.revision, reader.revision)

	changes := reader.read(t)
	assert.False(t, changes.Reset, "a reader that is up to date")
	assert.Empty(t, changes.Records)
}

func storeRefusal(t *testing.T, s backend.Store) {
	writer, reader := storeClients(s)
	for range 2 { // first on no partition, then on one that has changed
		for _, refusal := range []error{nil, errors.New("refused")} {
			var seen backend.Revision
			err := s.Update(t.Context(), reader.partition, reader.revision, func(changes backend.Changes) (*backend.Commit, error) {
				seen = changes.Revision
				return nil, refusal
			})
			require.ErrorIs(t, err, refusal)
			assert.Equal(t, writer.revision, seen, "the last call must see the present state")
		}
		assert.Equal(t, writer.revision, reader.read(t).Revision)
		listed, err := s.Partitions(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, writer.revision.Seq > 0, len(listed) > 0)
		writer.put(t, "a", "1")
		reader.read(t)
		writer.put(t, "a", "2")
	}
}

func storeResets(t *testing.T, s backend.Store) {
	writer, reader := storeClients(s)
	writer.put(t, "old", "1")
	reader.read(t)
	stale := *reader

	writer.commit(t, backend.Commit{Delete: true})
	assert.Zero(t, reader.read(t).Revision)
	assert.Empty(t, reader.records)

	writer.put(t, "new", "1") // the same Seq as before, with another ID
	assert.True(t, stale.read(t).Reset)
	assert.Equal(t, map[string]string{"new": "1"}, stale.records)

	stale.revision.Seq += 5 // as after a restored backup
	stale.records["lost"] = "1"
	stale.put(t, "newer", "1")
	assert.Equal(t, map[string]string{"new": "1", "newer": "1"}, stale.records)
}

func storeFarBehind(t *testing.T, s backend.Store) {
	writer, reader := storeClients(s)
	writer.put(t, "doomed", "1")
	writer.put(t, "kept", "1")
	reader.read(t)
	follower := *reader
	writer.commit(t, backend.Commit{Records: []backend.Record{{Key: "doomed"}}})
	for i := range 60 {
		writer.put(t, strconv.Itoa(i%7), string(bytes.Repeat([]byte{byte(i)}, 20_000)))
		follower.read(t)
	}
	reader.read(t)
	assert.True(t, maps.Equal(writer.records, reader.records), "the reader that was left behind differs")
	assert.True(t, maps.Equal(writer.records, follower.records), "the reader that kept up differs")
}

func storeSerializes(t *testing.T, s backend.Store) {
	const clients, each = 6, 15
	var wg sync.WaitGroup
	for range clients {
		c, _ := storeClients(s)
		wg.Go(func() {
			for range each {
				assert.NoError(t, c.update(t.Context(), func(records map[string]string) backend.Commit {
					return backend.Commit{Records: []backend.Record{{Key: "tally", Value: []byte(records["tally"] + "|")}}}
				}))
			}
		})
	}
	wg.Wait()
	_, reader := storeClients(s)
	assert.EqualValues(t, clients*each, reader.read(t).Revision.Seq)
	assert.Len(t, reader.records["tally"], clients*each)
}

func storeLists(t *testing.T, s backend.Store) {
	want := map[string]backend.Revision{}
	for i, name := range []string{"a_/1", "a_/2", "ab/1", "a_", "a_/gone"} {
		c := &storeClient{store: s, partition: name}
		c.put(t, "k", "v")
		switch i {
		case 0, 1:
			want[name] = c.revision
		case 4:
			c.commit(t, backend.Commit{Delete: true})
		}
	}
	listed, err := s.Partitions(t.Context(), "a_/")
	require.NoError(t, err)
	assert.Equal(t, want, listed)
}

func storeHistory(t *testing.T, s backend.Store) {
	writer, _ := storeClients(s)
	history := func(from, to string, limit int) (keys string) {
		records, err := s.History(t.Context(), writer.partition, backend.KeyRange{From: from, To: to}, limit)
		require.NoError(t, err)
		for _, r := range records {
			assert.Equal(t, "value of "+r.Key, string(r.Value))
			keys += r.Key
		}
		return keys
	}
	entries := func(keys string) (records []backend.Record) {
		for _, key := range keys {
			records = append(records, backend.Record{Key: string(key), Value: fmt.Appendf(nil, "value of %c", key)})
		}
		return records
	}
	assert.Empty(t, history("", "z", 10))
	writer.commit(t, backend.Commit{History: entries("caB")})
	writer.commit(t, backend.Commit{History: entries("edb")})
	assert.Equal(t, "edcbaB", history("", "z", 10), "keys compare as bytes")
	assert.Equal(t, "dcb", history("b", "e", 10))
	assert.Equal(t, "dc", history("b", "e", 2))

	writer.commit(t, backend.Commit{History: entries("fg"), Prune: []backend.KeyRange{{From: "a", To: "d"}, {From: "g", To: "h"}}})
	assert.Equal(t, "fedB", history("", "z", 10))

	writer.commit(t, backend.Commit{Delete: true})
	writer.put(t, "k", "v")
	assert.Empty(t, history("", "z", 10), "history goes with its partition")
}

func storeWatch(t *testing.T, s backend.Store) {
	watcher := extra[backend.StoreWatcher](t, s)
	ctx, stop := context.WithCancel(t.Context())
	var (
		wg                     sync.WaitGroup
		announced, unsupported atomic.Bool
	)
	defer wg.Wait()
	defer stop()
	writer, _ := storeClients(s)
	other, name := &storeClient{store: s, partition: "other"}, writer.partition
	wg.Go(func() {
		err := watcher.WatchStore(ctx, "p/", func(partition string) {
			assert.Equal(t, name, partition)
			announced.Store(true)
		})
		unsupported.Store(errors.Is(err, errors.ErrUnsupported))
	})
	eventually(t, patience, nil, "a commit to be announced", func() bool {
		other.put(t, "k", "v")
		writer.put(t, "k", "v")
		return announced.Load() || unsupported.Load()
	})
}

func storeConfirm(t *testing.T, s backend.Store) {
	confirmer := extra[backend.StoreConfirmer](t, s)
	requireLive := func(when string) {
		reason, err := confirmer.Unconfirmed(t.Context())
		require.NoError(t, err)
		require.Empty(t, reason, when)
	}
	requireLive("a new store")
	writer, reader := storeClients(s)
	writer.put(t, "k", "v")
	requireLive("after a commit")
	require.NoError(t, confirmer.Confirm(t.Context()), "confirming the live store")
	requireLive("after Confirm")
	assert.Equal(t, writer.revision, reader.read(t).Revision, "Confirm changes no partition")
}
