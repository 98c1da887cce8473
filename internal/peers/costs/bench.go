package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

// rowTimeout ends a row that waits for something which never comes.
const rowTimeout = 10 * time.Minute

type storeKind string

const (
	inMemory   storeKind = "memory"
	onBolt     storeKind = "bolt"
	onPostgres storeKind = "postgres"
)

// bench is a row at work: it opens stores, runs managers and prints figures.
type bench struct {
	row
	ctx    context.Context
	shrink int
	out    io.Writer
	missed int

	dir      string
	server   *testenv.Postgres
	cleanups []func() error
}

// measure runs the row, and returns how many of its figures missed their bounds.
func (r row) measure(ctx context.Context, shrink int, out io.Writer) (missed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, rowTimeout)
	b := &bench{row: r, ctx: ctx, shrink: shrink, out: out}
	defer func() {
		cancel()
		for _, cleanup := range slices.Backward(b.cleanups) {
			err = errors.Join(err, cleanup())
		}
	}()
	err = attempt(func() {
		b.dir = must(os.MkdirTemp("", "fleetkit-costs"))
		b.cleanups = append(b.cleanups, func() error { return os.RemoveAll(b.dir) })
		if r.store == onPostgres {
			b.server = must(testenv.StartPostgres(ctx))
			b.cleanups = append(b.cleanups, b.server.Close)
		}
		r.run(b)
	})
	return b.missed, err
}

// open opens the named store, of the row's kind, until the row ends. On
// PostgreSQL each call has a pool of connections to itself, as a replica would.
func (b *bench) open(name string) backend.Store {
	switch b.store {
	case onBolt:
		store := must(bolt.Open(filepath.Join(b.dir, name)))
		b.cleanups = append(b.cleanups, store.Close)
		return store
	case onPostgres:
		pool := must(pgxpool.New(b.ctx, b.server.URL))
		b.cleanups = append(b.cleanups, func() error { pool.Close(); return nil })
		return must(postgres.Open(b.ctx, pool, name))
	default:
		return memory.NewStore()
	}
}

// start calls a manager's Run until the row ends.
func (b *bench) start(run func(context.Context) error) {
	stopped := make(chan error, 1)
	go func() { stopped <- run(b.ctx) }()
	b.cleanups = append(b.cleanups, func() error { return <-stopped })
}

func (b *bench) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.ctx.Done():
		check(b.ctx.Err())
	}
}

// bound is what a figure must meet. The zero value accepts anything.
type bound struct{ least, most float64 }

func atMost(limit float64) bound  { return bound{most: limit} }
func atLeast(limit float64) bound { return bound{least: limit} }

// report prints a figure, and counts it if it misses its bound.
func (b *bench) report(name string, value float64, unit string, limit bound, details string) {
	wanted, met := "-", true
	switch {
	case limit.most > 0:
		wanted, met = fmt.Sprint("<= ", limit.most), value <= limit.most
	case limit.least > 0:
		wanted, met = fmt.Sprint(">= ", limit.least), value >= limit.least
	}
	verdict := "ok"
	if !met {
		verdict = "MISSED"
		b.missed++
	}
	must(fmt.Fprintf(b.out, "%s/%s\t%.2f %s\t%s\t%s\t%s\n", b.row, name, value, unit, wanted, verdict, details))
}
