package integration_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

func connect(t *testing.T, server *testenv.Postgres) *pgxpool.Pool {
	t.Helper()
	db, err := pgxpool.New(t.Context(), server.URL)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func openPostgres(t *testing.T, server *testenv.Postgres, schema string) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), connect(t, server), schema)
	require.NoError(t, err)
	return store
}

func openBolt(t *testing.T, path string) *bolt.Store {
	t.Helper()
	store, err := bolt.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}
