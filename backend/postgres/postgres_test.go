package postgres_test

import (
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
		_, err := pool.Exec(ctx, `UPDATE newer.fleetkit_format SET version = 2`)
		require.NoError(t, err)
		_, err = postgres.Open(ctx, pool, "newer")
		require.ErrorIs(t, err, fleetkit.ErrUnreadable)
		require.ErrorContains(t, err, "format 2")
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
			require.NoError(t, store.Update(ctx, "p", none, write(make([]byte, 20_000))))
		}
		var size int
		require.NoError(t, pool.QueryRow(ctx, `SELECT sum(length(data)) FROM compact.fleetkit_commits`).Scan(&size))
		assert.Less(t, size, 200_000, "2 MB were written")
	})

	t.Run("a replica that stalls in a transaction blocks nobody for long", func(t *testing.T) {
		store := open(t, pool, "stall")
		locked, resume := make(chan struct{}), make(chan struct{})
		var stalled errgroup.Group
		stalled.Go(func() error {
			return store.Update(ctx, "p", none, func(changes backend.Changes) (*backend.Commit, error) {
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
