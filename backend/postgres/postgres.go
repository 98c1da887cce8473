// Package postgres is a [backend.Store] in PostgreSQL 12 or later, for a host
// that runs as several replicas.
//
//	pool, err := pgxpool.New(ctx, url)
//	store, err := postgres.Open(ctx, pool, "fleetkit")
//
// The pool must reach the primary. Two connections are enough, and four serve
// any load: calls that arrive together share a round trip. Each running manager
// also takes one connection out of the pool, to LISTEN for other replicas' commits.
//
// A pooler such as PgBouncer needs no settings, in any mode but statement mode.
// The store notices it, prepares no statements and does not LISTEN, so replicas
// see each other's commits by polling, within a second.
//
// A commit is one round trip, a compare-and-swap on the partition's revision.
// When replicas contend for a partition they queue on its row lock instead, and
// the server ends the session of one that stalls while holding it.
//
// A store that was restored or copied holds all background work until
// [Store.Confirm] is called.
package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fleetkit/fleetkit"
)

// Format 1 has the same tables, with no origin and no compressed values.
const (
	format       = 2
	oldestFormat = 1
)

//go:embed schema.sql
var schemaSQL string

// Store keeps state in one schema. It is safe for concurrent use, and needs no
// closing: the pool is the host's.
type Store struct {
	pool   *pgxpool.Pool
	schema string
	sql    statements

	pooled      bool // connections lead to a pooler, and not to a session of their own
	prepares    bool
	hasTimeline bool

	requests   requestQueue
	contended  sync.Map      // partitions to which another replica was writing last time
	compacting chan struct{} // full during a compaction
	announcer  announcer
}

// Open returns the store in the named schema, creating the schema and its
// tables if need be. Replicas may call it at once. Opening a store that exists
// needs only the rights to read and write its tables. It fails with
// [fleetkit.ErrUnreadable] if a newer release wrote the store, and raises the
// format mark of an older one, which that release then refuses.
func Open(ctx context.Context, pool *pgxpool.Pool, schema string) (*Store, error) {
	if pool == nil {
		return nil, fleetkit.Invalid("pool", "is required")
	}
	if schema == "" || len(schema) > 63 || strings.ContainsRune(schema, 0) {
		return nil, fleetkit.Invalid("schema", "%q is not a name of 1 to 63 bytes", schema)
	}
	config := pool.Config()
	s := &Store{pool: pool, schema: schema, compacting: make(chan struct{}, 1)}
	s.sql, s.requests.idle = newStatements(s.qualify), min(int(config.MaxConns), maxSenders)
	err := s.withConn(ctx, func(conn *pgxpool.Conn) error {
		if err := s.probe(ctx, conn); err != nil {
			return err
		}
		return s.migrate(ctx, conn)
	})
	if err == nil {
		s.prepares = !s.pooled && config.ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
		err = s.recordOrigin(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open schema %s: %w", schema, err)
	}
	return s, nil
}

// Exclusive reports false: any number of replicas may share the store.
func (s *Store) Exclusive() bool { return false }

func (s *Store) qualify(sql string) string {
	return strings.ReplaceAll(sql, "{schema}", pgx.Identifier{s.schema}.Sanitize())
}

// probe finds out what lies at the other end. A pooler makes up the process ID
// that it gives a client, and some managed servers refuse to show their timeline.
func (s *Store) probe(ctx context.Context, conn *pgxpool.Conn) error {
	process := newQuery(`SELECT pg_backend_pid()::bigint`)
	if err := s.send(ctx, conn, process); err != nil {
		return err
	}
	s.pooled = process.rows[0].number(0) != int64(conn.Conn().PgConn().PID())

	err := s.send(ctx, conn, newQuery(timelineSQL))
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		return nil
	}
	s.hasTimeline = err == nil
	return err
}

func (s *Store) migrate(ctx context.Context, conn *pgxpool.Conn) error {
	found := newQuery(`SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1::text),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = $1::text AND tablename = 'fleetkit_format')`, s.schema)
	lock := newQuery(`SELECT pg_advisory_xact_lock(hashtext('fleetkit'), hashtext($1))`, s.schema)
	if err := s.send(ctx, conn, beginLocking(lock, found)...); err != nil {
		return err
	}
	if hasSchema, hasTables := found.rows[0].flag(0), found.rows[0].flag(1); !hasTables {
		script := schemaSQL
		if !hasSchema {
			script = "CREATE SCHEMA {schema};" + script
		}
		if err := conn.Conn().PgConn().Exec(ctx, s.qualify(script)).Close(); err != nil {
			return err
		}
	}
	mark := newQuery(s.qualify(`SELECT coalesce(max(version), 0)::bigint FROM {schema}.fleetkit_format`))
	if err := s.send(ctx, conn, mark); err != nil {
		return err
	}
	switch stored := mark.rows[0].number(0); stored {
	case format:
		return s.send(ctx, conn, newQuery("COMMIT"))
	case oldestFormat:
		return s.send(ctx, conn, newQuery(s.qualify(`UPDATE {schema}.fleetkit_format SET version = $1`), int64(format)), newQuery("COMMIT"))
	default:
		return fmt.Errorf("%w: it is in format %d and this release reads formats %d to %d: upgrade fleetkit", fleetkit.ErrUnreadable, stored, oldestFormat, format)
	}
}
