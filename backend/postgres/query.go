package postgres

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// query is a statement and its arguments. Sending it fills in its rows.
type query struct {
	sql  string
	args []any
	rows []row
}

func newQuery(sql string, args ...any) *query { return &query{sql: sql, args: args} }

// row holds columns in the binary format. Every number is selected as a bigint.
type row [][]byte

func (r row) number(column int) int64 { return int64(binary.BigEndian.Uint64(r[column])) }
func (r row) flag(column int) bool    { return r[column][0] != 0 }

// send runs the queries in one round trip. It does not use [pgx.Batch], which
// either prepares statements, as a pooler may not allow, or sends bytes as text.
func (s *Store) send(ctx context.Context, conn *pgxpool.Conn, queries ...*query) error {
	var (
		batch    pgconn.Batch
		params   pgx.ExtendedQueryBuilder
		inBinary = []int16{pgtype.BinaryFormatCode}
	)
	for _, q := range queries {
		statement, err := s.describe(ctx, conn.Conn(), q)
		if err != nil {
			return err
		}
		if err := params.Build(conn.Conn().TypeMap(), statement, q.args); err != nil {
			return err
		}
		if statement.Name == "" {
			batch.ExecParams(q.sql, params.ParamValues, statement.ParamOIDs, params.ParamFormats, inBinary)
		} else {
			batch.ExecPrepared(statement.Name, params.ParamValues, params.ParamFormats, inBinary)
		}
	}
	results, err := conn.Conn().PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	for i, q := range queries {
		q.rows = make([]row, len(results[i].Rows))
		for n, columns := range results[i].Rows {
			q.rows[n] = columns
		}
	}
	return nil
}

// describe prepares a query's statement, once for each connection. If that is
// not possible or not worth a round trip, it describes an unnamed one.
func (s *Store) describe(ctx context.Context, conn *pgx.Conn, q *query) (*pgconn.StatementDescription, error) {
	if s.prepares && len(q.args) > 0 {
		return conn.Prepare(ctx, q.sql, q.sql)
	}
	types := make([]uint32, len(q.args))
	for i, arg := range q.args {
		switch arg.(type) {
		case int64:
			types[i] = pgtype.Int8OID
		case string:
			types[i] = pgtype.TextOID
		case []byte:
			types[i] = pgtype.ByteaOID
		case []string:
			types[i] = pgtype.TextArrayOID
		case [][]byte:
			types[i] = pgtype.ByteaArrayOID
		}
	}
	return &pgconn.StatementDescription{ParamOIDs: types}, nil
}

// sendAlone runs the queries on a connection from the pool.
func (s *Store) sendAlone(ctx context.Context, queries ...*query) error {
	return s.withConn(ctx, func(conn *pgxpool.Conn) error { return s.send(ctx, conn, queries...) })
}

// withConn lends fn a connection, and rolls back a transaction that it leaves
// open. Transactions begin and end among other queries, to save round trips.
func (s *Store) withConn(ctx context.Context, fn func(*pgxpool.Conn) error) error {
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := fn(conn)
		if pg := conn.Conn().PgConn(); !pg.IsClosed() && pg.TxStatus() != 'I' {
			_ = pg.Exec(ctx, "ROLLBACK").Close() // Failing that, the pool drops the connection.
		}
		return err
	})
}

// begin starts a transaction whose isolation and durability do not depend on
// the host's defaults, and adds the queries.
func begin(queries ...*query) []*query {
	return slices.Concat([]*query{
		newQuery(`BEGIN ISOLATION LEVEL READ COMMITTED`),
		newQuery(`SELECT set_config('synchronous_commit', $1, true) WHERE current_setting('synchronous_commit') = 'off'`, "on"),
	}, queries)
}

// beginLocking is begin for a transaction that holds a lock between round trips.
// The server ends it if we stall, whether before sending or before reading.
func beginLocking(queries ...*query) []*query {
	limit := newQuery(`SELECT set_config('idle_in_transaction_session_timeout', $1, true), set_config('tcp_user_timeout', $1, true)`, "5s")
	return append(begin(limit), queries...)
}

// thenCommit adds the end of a transaction.
func thenCommit(queries []*query) []*query { return append(queries, newQuery("COMMIT")) }
