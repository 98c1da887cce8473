package state_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/state"
)

func TestEachBoundPrunesAndTheLastPageSaysSo(t *testing.T) {
	const entries, size = 2000, 1000
	for name, keep := range map[string]state.Retention{"count": {Count: 400}, "age": {Age: 400 * time.Second}, "bytes": {Bytes: 400 * size}} {
		var (
			store, ctx = memory.NewStore(), t.Context()
			now        = time.Unix(0, 0)
			reader     state.Reader[string]
		)
		p := state.Open(store, "p", clock.New(), new(replica), func(s *state.Schema) *state.Log[string] { return state.NewLog[string](s, "log", keep) })
		for range entries {
			now = now.Add(time.Second)
			require.NoError(t, p.Update(ctx, func(log *state.Log[string], _ *state.Tx) error {
				log.Append(now, strings.Repeat("x", size-len(`""`)))
				reader = log.Reader(now)
				return nil
			}))
		}
		list := func(r state.Reader[string]) (items int, pruned bool) {
			for cursor := fleetkit.Cursor(""); ; {
				page, err := r.Page(ctx, cursor, nil)
				require.NoError(t, err)
				items, cursor = items+len(page.Items), page.Next
				if cursor == "" {
					return items, page.Pruned
				}
			}
		}
		items, pruned := list(reader)
		assert.True(t, pruned && items >= 400 && items <= 460, "%s: %d items, pruned: %v", name, items, pruned)
		items, pruned = list(reader.Between(1, 50))
		assert.True(t, pruned && items == 0, "%s: a range that is gone", name)
		items, pruned = list(reader.Between(entries-149, entries))
		assert.True(t, !pruned && items == 150, "%s: a range that is whole", name)

		stored, err := store.History(ctx, "p", backend.KeyRange{To: "z"}, math.MaxInt32)
		require.NoError(t, err)
		assert.Less(t, len(stored), 700, name)
	}
}

func TestAnOlderPartitionIsReadAsItIsAndMarkedByItsNextCommit(t *testing.T) {
	store, ctx := memory.NewStore(), t.Context()
	require.NoError(t, store.Update(ctx, "p", backend.Revision{}, func(backend.Changes) (*backend.Commit, error) {
		return &backend.Commit{Records: []backend.Record{{Key: "format", Value: []byte("1")}, {Key: "number/a", Value: []byte("5")}}}, nil
	}))
	r := open(store)
	r.holds(t, map[string]float64{"a": 5})
	read := r.Revision()
	require.NoError(t, r.Update(ctx, add("a", 1)))
	changes, err := store.Read(ctx, "p", read)
	require.NoError(t, err)
	assert.Contains(t, changes.Records, backend.Record{Key: "format", Value: []byte("2")})
}

func TestUpdateIfNeededCallsTheStoreOnlyForAnEffect(t *testing.T) {
	store, updates := memory.NewStore(), 0
	r := open(intercepted{store, func(_ backend.Revision, _ decideFunc, proceed func() error) error { updates++; return proceed() }})
	require.NoError(t, r.Update(t.Context(), add("a", 1)))
	require.NoError(t, open(store).Update(t.Context(), add("a", 10)))
	for _, c := range []struct {
		fn   func(*model, *state.Tx) error
		want int
	}{
		{func(*model, *state.Tx) error { return nil }, 0},
		{add("a", 100), 1}, // on a stale cache
		{add("a", 1000), 1},
		{func(_ *model, tx *state.Tx) error { tx.After(func() {}); return nil }, 1},
		{func(*model, *state.Tx) error { return context.Canceled }, 1},
	} {
		updates = 0
		_ = r.UpdateIfNeeded(t.Context(), c.fn)
		assert.Equal(t, c.want, updates)
	}
	open(store).holds(t, map[string]float64{"a": 1111})
}
