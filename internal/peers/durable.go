package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // pure Go, like bbolt

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// rollout is the work of the durable rows: an empty command for each node,
// with a deadline. It is timed from when the work is handed over until every
// result is on disk. Each round starts with an empty store.
type rollout struct {
	nodes []target.Node
	runs  map[string]*atomic.Int32 // by node ID
}

const (
	commandTimeout = time.Hour
	riverCaveat    = " (which does more for each job: retries, priorities, a row to query)"
)

func newRollout(size int) rollout {
	w := rollout{slices.Collect(makeNodes(size)), map[string]*atomic.Int32{}}
	for _, n := range w.nodes {
		w.runs[n.ID] = new(atomic.Int32)
	}
	return w
}

// check verifies that each node ran once and that as many successes are stored,
// and resets the tally for the next round.
func (w rollout) check(stored int) error {
	for id, runs := range w.runs {
		if n := runs.Swap(0); n != 1 {
			return fmt.Errorf("node %s ran %d times", id, n)
		}
	}
	if stored != len(w.nodes) {
		return fmt.Errorf("%d successes are stored for %d nodes", stored, len(w.nodes))
	}
	return nil
}

func durableEmbedded(ctx context.Context, size int) (float64, []figure, error) {
	dir, err := os.MkdirTemp("", "fleetkit-peers")
	if err != nil {
		return 0, nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // Only scratch files are at stake.

	w := newRollout(size)
	return race(ctx, 1, size, time.Microsecond, // one round: River's is long
		contender{"fleetkit", func(timed func(func())) error {
			store, err := bolt.Open(filepath.Join(dir, "bolt"))
			if err != nil {
				return err
			}
			return errors.Join(w.associate(ctx, store, timed), store.Close())
		}},
		contender{"River on SQLite" + riverCaveat, func(timed func(func())) error {
			// The write-ahead log is the quickest mode that syncs every commit.
			db, err := sql.Open("sqlite", filepath.Join(dir, "sqlite")+
				"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-262144)&_pragma=temp_store(MEMORY)")
			if err != nil {
				return err
			}
			db.SetMaxOpenConns(1) // as River advises
			return errors.Join(runRiver(ctx, w, riversqlite.New(db), "", timed), db.Close())
		}},
	)
}

func durablePostgres(ctx context.Context, size int) (_ float64, _ []figure, err error) {
	server, err := testenv.StartPostgres(ctx)
	if err != nil {
		return 0, nil, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	pool, err := pgxpool.New(ctx, server.URL+"&pool_max_conns=16")
	if err != nil {
		return 0, nil, err
	}
	defer pool.Close()

	const schema = "round"
	fresh := func(name string, run func(timed func(func())) error) contender {
		return contender{name, func(timed func(func())) error {
			for _, statement := range []string{"DROP SCHEMA IF EXISTS round CASCADE", "CREATE SCHEMA round", "CHECKPOINT"} {
				if _, err := pool.Exec(ctx, statement); err != nil {
					return err
				}
			}
			pool.Reset() // its connections have prepared statements for the old tables
			return run(timed)
		}}
	}
	w := newRollout(size)
	return race(ctx, 3, size, time.Microsecond,
		fresh("fleetkit", func(timed func(func())) error {
			store, err := postgres.Open(ctx, pool, schema)
			if err != nil {
				return err
			}
			return w.associate(ctx, store, timed)
		}),
		fresh("River on PostgreSQL"+riverCaveat, func(timed func(func())) error {
			return runRiver(ctx, w, riverpgxv5.New(pool), schema, timed)
		}),
	)
}

// associate does the rollout with an association. Its time includes listing
// and indexing the nodes.
func (w rollout) associate(ctx context.Context, store backend.Store, timed func(func())) error {
	config := association.Config{
		Store: store,
		Inventory: backend.InventoryFunc(func(context.Context) (backend.Listing, error) {
			return backend.Listing{Nodes: w.nodes}, nil
		}),
		Executor: backend.ExecutorFunc(func(_ context.Context, cmd backend.Command) (backend.Result, error) {
			w.runs[cmd.Node.ID].Add(1)
			return backend.Result{}, nil
		}),
	}
	spec := association.Spec{
		Name: "rollout", Document: backend.Shell("true"), Target: target.All(), Timeout: commandTimeout,
		MaxConcurrency: ratecontrol.Count(concurrency), MaxErrors: ratecontrol.Count(3),
	}
	manager, err := association.New(config)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	timed(func() {
		go func() { stopped <- manager.Run(running) }()
		if err = manager.Put(ctx, spec); err == nil {
			_, err = manager.Wait(ctx, spec.Name, association.Latest)
		}
	})
	stop()
	if err := errors.Join(err, <-stopped); err != nil {
		return err
	}

	reader, err := association.New(config) // it knows only what the store holds
	if err != nil {
		return err
	}
	execution, err := reader.Execution(ctx, spec.Name, association.Latest)
	if err != nil {
		return err
	}
	return w.check(execution.Counts.Succeeded)
}
