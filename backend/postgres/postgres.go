// Package postgres is a [backend.Store] in PostgreSQL, for a host that runs as
// several replicas.
//
//	pool, err := pgxpool.New(ctx, url)
//	store, err := postgres.Open(ctx, pool, "fleetkit")
//
// The pool must reach the primary. Each running manager takes one connection
// out of it to LISTEN for other replicas' commits; where a pooler forbids that,
// they are seen by polling instead, within a second.
//
// A commit is one round trip, a compare-and-swap on the partition's revision.
// When replicas contend for a partition they queue on its row lock instead, and
// the server ends the session of one that stalls while holding it.
package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fleetkit/fleetkit"
)

const format = 1

//go:embed schema.sql
var schemaSQL string

// Store keeps state in one schema. It is safe for concurrent use, and needs no
// closing: the pool is the host's.
type Store struct {
	pool      *pgxpool.Pool
	schema    string
	sql       statements
	contended sync.Map // partitions to which another replica was writing last time
	announcer announcer
}

// Open returns the store in the named schema, creating the schema and its
// tables if need be. Replicas may call it at once. Opening a store that exists
// needs only the rights to read and write its tables. It fails with
// [fleetkit.ErrUnreadable] if a newer release wrote the store.
func Open(ctx context.Context, pool *pgxpool.Pool, schema string) (*Store, error) {
	if pool == nil {
		return nil, fleetkit.Invalid("pool", "is required")
	}
	if schema == "" || len(schema) > 63 || strings.ContainsRune(schema, 0) {
		return nil, fleetkit.Invalid("schema", "%q is not a name of 1 to 63 bytes", schema)
	}
	s := &Store{pool: pool, schema: schema}
	s.sql = newStatements(s.qualify)
	if err := s.transact(ctx, func(conn *pgxpool.Conn) error { return s.migrate(ctx, conn) }); err != nil {
		return nil, fmt.Errorf("open schema %s: %w", schema, err)
	}
	return s, nil
}

// Exclusive reports false: any number of replicas may share the store.
func (s *Store) Exclusive() bool { return false }

func (s *Store) qualify(sql string) string {
	return strings.ReplaceAll(sql, "{schema}", pgx.Identifier{s.schema}.Sanitize())
}

func (s *Store) migrate(ctx context.Context, conn *pgxpool.Conn) error {
	var hasSchema, hasTables bool
	b := beginLocking()
	b.Queue(`SELECT pg_advisory_xact_lock(hashtext('fleetkit'), hashtext($1))`, s.schema)
	b.Queue(`SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1::text),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = $1::text AND tablename = 'fleetkit_format')`, s.schema).
		QueryRow(func(row pgx.Row) error { return row.Scan(&hasSchema, &hasTables) })
	if err := conn.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	if !hasTables {
		script := schemaSQL
		if !hasSchema {
			script = "CREATE SCHEMA {schema};" + script
		}
		if _, err := conn.Exec(ctx, s.qualify(script), pgx.QueryExecModeSimpleProtocol); err != nil {
			return err
		}
	}
	var stored int
	if err := conn.QueryRow(ctx, s.qualify(`SELECT version FROM {schema}.fleetkit_format`)).Scan(&stored); err != nil {
		return err
	}
	if stored != format {
		return fmt.Errorf("%w: it is in format %d and this release reads format %d: upgrade fleetkit", fleetkit.ErrUnreadable, stored, format)
	}
	_, err := conn.Exec(ctx, "COMMIT")
	return err
}

// transact lends fn a connection, and rolls back a transaction that it leaves
// open. Transactions begin and end inside batches, to save round trips.
func (s *Store) transact(ctx context.Context, fn func(*pgxpool.Conn) error) error {
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := fn(conn)
		if pg := conn.Conn().PgConn(); !pg.IsClosed() && pg.TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, "ROLLBACK") // failing that, the pool drops the connection
		}
		return err
	})
}

// begin starts a transaction whose isolation and durability do not depend on
// the host's defaults.
func begin() *pgx.Batch {
	b := new(pgx.Batch)
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(`SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`)
	return b
}

// beginLocking starts a transaction that holds a lock between round trips. The
// server ends it if we stall, whether before sending or before reading.
func beginLocking() *pgx.Batch {
	b := begin()
	b.Queue(`SELECT set_config('idle_in_transaction_session_timeout', '5s', true), set_config('tcp_user_timeout', '5s', true)`)
	return b
}

// errStale means that the partition has moved past the expected revision.
var errStale = errors.New("the partition changed")
