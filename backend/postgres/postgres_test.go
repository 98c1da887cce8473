package postgres_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

func connect(t *testing.T, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func open(t *testing.T, pool *pgxpool.Pool, schema string) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), pool, schema)
	require.NoError(t, err)
	return store
}

func write(value []byte) func(backend.Changes) (*backend.Commit, error) {
	return func(changes backend.Changes) (*backend.Commit, error) {
		return &backend.Commit{ID: changes.Revision.Seq, Records: []backend.Record{{Key: "k", Value: value}}}, nil
	}
}

// noise returns bytes that cannot be compressed.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestPostgres(t *testing.T) {
	server := testenv.NewPostgres(t)
	ctx, pool, none := t.Context(), connect(t, server.URL), backend.Revision{}

	for name, settings := range map[string]string{
		"conforms":                             "",
		"conforms whatever the pool's options": "&default_query_exec_mode=simple_protocol&default_transaction_isolation=serializable&synchronous_commit=off",
	} {
		t.Run(name, func(t *testing.T) {
			pool, n := connect(t, server.URL+settings), 0
			backendtest.Store(t, func(t *testing.T) backend.Store {
				n++
				return open(t, pool, `Odd"; '`+name+strconv.Itoa(n))
			})
		})
	}

	t.Run("behind PgBouncer in transaction mode", func(t *testing.T) {
		url, n := server.PgBouncer(t), 0
		backendtest.Store(t, func(t *testing.T) backend.Store {
			n++
			open(t, connect(t, url), "bounced"+strconv.Itoa(n)) // another replica
			return open(t, connect(t, url), "bounced"+strconv.Itoa(n))
		})
		require.ErrorIs(t, open(t, connect(t, url), "bounced").WatchStore(ctx, "", nil), errors.ErrUnsupported)
	})

	t.Run("calls share round trips, and a bad one fails alone", func(t *testing.T) {
		proxy := server.Proxy(t)
		store := open(t, connect(t, proxy.URL+"&pool_max_conns=1"), "shared")
		const partitions = 200
		for i := range partitions {
			require.NoError(t, store.Update(ctx, strconv.Itoa(i), none, write([]byte("v"))))
		}
		commitAll := func(seq int64, bad int) {
			var calls errgroup.Group
			for i := range partitions {
				calls.Go(func() error {
					err := store.Update(ctx, strconv.Itoa(i), backend.Revision{Seq: seq}, func(backend.Changes) (*backend.Commit, error) {
						if i == bad {
							return &backend.Commit{History: []backend.Record{{Key: "\xff", Value: []byte("v")}}}, nil
						}
						return &backend.Commit{}, nil
					})
					assert.Equal(t, i == bad, err != nil, "partition %d: %v", i, err)
					return nil
				})
			}
			require.NoError(t, calls.Wait())
		}
		proxy.SetDelay(20 * time.Millisecond)
		before := proxy.RoundTrips()
		commitAll(1, -1)
		assert.Less(t, proxy.RoundTrips()-before, int64(partitions/4))
		proxy.SetDelay(0)
		commitAll(2, partitions/2)
		stored, err := store.Partitions(ctx, "")
		require.NoError(t, err)
		assert.EqualValues(t, 2, stored[strconv.Itoa(partitions/2)].Seq)
		assert.EqualValues(t, 3, stored[strconv.Itoa(partitions/2+1)].Seq)
	})

	t.Run("values are compressed, and one that looks it is kept as it is", func(t *testing.T) {
		store := open(t, pool, "compressed")
		history := []backend.Record{{Key: "b", Value: bytes.Repeat([]byte("output "), 100_000)}, {Key: "a", Value: []byte("\xffS2\x00")}}
		require.NoError(t, store.Update(ctx, "p", none, func(backend.Changes) (*backend.Commit, error) { return &backend.Commit{History: history}, nil }))
		read, err := store.History(ctx, "p", backend.KeyRange{To: "z"}, 10)
		require.NoError(t, err)
		assert.Equal(t, history, read)
		var size int
		require.NoError(t, pool.QueryRow(ctx, `SELECT sum(length(value)) FROM compressed.fleetkit_history`).Scan(&size))
		assert.Less(t, size, 7000)
	})

	t.Run("replicas that compact together keep the log whole and its sizes right", func(t *testing.T) {
		var replicas errgroup.Group
		for range 3 {
			store := open(t, connect(t, server.URL), "folds")
			replicas.Go(func() (err error) {
				for i := 0; i < 100 && err == nil; i++ {
					err = store.Update(ctx, "p", none, write(noise(30_000)))
				}
				return err
			})
		}
		require.NoError(t, replicas.Wait())
		var counted, stored, rows int
		require.NoError(t, pool.QueryRow(ctx, `SELECT (SELECT snapshot_bytes + tail_bytes FROM folds.fleetkit_partitions), sum(length(data)), count(*)
			FROM folds.fleetkit_commits`).Scan(&counted, &stored, &rows))
		assert.InDelta(t, stored, counted, float64(30*rows), "apart from each row's frame")
		assert.Less(t, rows, 100)
	})

	t.Run("replicas can start together", func(t *testing.T) {
		var replicas errgroup.Group
		for range 8 {
			pool := connect(t, server.URL)
			replicas.Go(func() error {
				_, err := postgres.Open(ctx, pool, "together")
				return err
			})
		}
		require.NoError(t, replicas.Wait())
	})

	t.Run("an existing store needs no right to create", func(t *testing.T) {
		open(t, pool, "granted")
		_, err := pool.Exec(ctx, `CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA granted TO app;
			GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA granted TO app`)
		require.NoError(t, err)
		store := open(t, connect(t, server.URL+"&user=app"), "granted")
		require.NoError(t, store.Update(ctx, "p", none, write([]byte("v"))))
	})

	t.Run("a newer format is refused", func(t *testing.T) {
		open(t, pool, "newer")
		_, err := pool.Exec(ctx, `UPDATE newer.fleetkit_format SET version = 3`)
		require.NoError(t, err)
		_, err = postgres.Open(ctx, pool, "newer")
		require.ErrorIs(t, err, fleetkit.ErrUnreadable)
		require.ErrorContains(t, err, "format 3")
	})

	t.Run("damage stops only its partition", func(t *testing.T) {
		store := open(t, pool, "damage")
		for range 3 {
			for _, name := range []string{"garbled", "gap", "whole"} {
				require.NoError(t, store.Update(ctx, name, none, write([]byte("v"))))
			}
		}
		_, err := pool.Exec(ctx, `UPDATE damage.fleetkit_commits SET data = data || 'x' WHERE partition = 'garbled';
			DELETE FROM damage.fleetkit_commits WHERE partition = 'gap' AND seq = 2`)
		require.NoError(t, err)
		for name, want := range map[string]error{"garbled": fleetkit.ErrUnreadable, "gap": fleetkit.ErrUnreadable, "whole": nil} {
			_, err = store.Read(ctx, name, none)
			assert.ErrorIs(t, err, want, name)
		}
	})

	t.Run("rewrites are compacted", func(t *testing.T) {
		store := open(t, pool, "compact")
		for range 100 {
			require.NoError(t, store.Update(ctx, "p", none, write(noise(20_000))))
		}
		var size int
		require.NoError(t, pool.QueryRow(ctx, `SELECT sum(length(data)) FROM compact.fleetkit_commits`).Scan(&size))
		assert.Less(t, size, 700_000, "2 MB were written")
	})

	t.Run("a replica that stalls in a transaction blocks nobody for long", func(t *testing.T) {
		testenv.Long(t)
		store := open(t, pool, "stall")
		locked, resume := make(chan struct{}), make(chan struct{})
		var stalled errgroup.Group
		stalled.Go(func() error {
			return store.Update(ctx, "p", none, func(changes backend.Changes) (*backend.Commit, error) {
				if changes.Revision == none { // Another commit gets in first, so the next decision is under the lock.
					return &backend.Commit{}, store.Update(ctx, "p", none, write([]byte("first")))
				}
				close(locked)
				<-resume
				return write([]byte("stale"))(changes)
			})
		})
		<-locked
		require.NoError(t, store.Update(ctx, "p", none, write([]byte("fresh"))))
		close(resume)
		require.Error(t, stalled.Wait())
		changes, err := store.Read(ctx, "p", none)
		require.NoError(t, err)
		assert.Equal(t, []backend.Record{{Key: "k", Value: []byte("fresh")}}, changes.Records)
	})

	t.Run("a crash of the server fails calls, loses nothing and heals", func(t *testing.T) {
		store := open(t, connect(t, server.URL+"&synchronous_commit=off"), "crash")
		require.NoError(t, store.Update(ctx, "p", none, write([]byte("acknowledged"))))
		require.NoError(t, server.Crash(ctx))
		require.Error(t, store.Update(ctx, "p", none, write([]byte("refused"))))
		require.NoError(t, server.Start(ctx))
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			changes, err := store.Read(ctx, "p", none)
			require.NoError(t, err)
			assert.Equal(t, []backend.Record{{Key: "k", Value: []byte("acknowledged")}}, changes.Records)
		}, 30*time.Second, 10*time.Millisecond)
	})
}
