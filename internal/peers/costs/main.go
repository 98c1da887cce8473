// Command costs measures what fleetkit's operations cost as a fleet grows. It
// uses the public API as a host would, and checks the answers.
//
//	go run ./costs                     # every row
//	go run ./costs idle fleet/bolt     # the rows whose names begin so
//	go run ./costs -shrink 10 rollout  # a tenth of the size, for a quick look
//
// Each figure is a line of five fields, separated by tabs: its name, its value,
// its bound, "ok" or "MISSED", and details. One that is only reported has "-"
// for its bound.
//
// The exit status is 1 if a figure misses its bound or a row fails, and 2 for
// bad arguments. It needs Linux, and the PostgreSQL rows need that installed:
// each starts a server of its own on loopback.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/fleetkit/fleetkit/internal/peers/rows"
)

// row is one measurement on one kind of store.
type row struct {
	name  string
	store storeKind
	run   func(*bench)
}

func (r row) String() string { return r.name + "/" + string(r.store) }

// table holds the rows. A file may add its own from an init function.
var table []row

// register adds a row to the table for each kind of store.
func register(name string, run func(*bench), stores ...storeKind) {
	for _, store := range stores {
		table = append(table, row{name, store, run})
	}
}

func init() {
	register("rollout", rollout, onBolt)
	register("history", history, onBolt)
	register("acquire", acquire, onPostgres)
	register("idle", idle, onBolt, onPostgres)
	register("association", associationOperations, inMemory, onBolt, onPostgres)
	register("fleet", fleetOperations, inMemory, onBolt, onPostgres)
	register("scaling", scalingOperations, inMemory, onBolt, onPostgres)
}

func main() {
	slog.SetLogLoggerLevel(slog.LevelError + 1) // Rows provoke alerts, and check their own answers.
	serveAsChild()
	os.Exit(rows.Main(table, 100, func(ctx context.Context, r row, shrink int) error {
		missed, err := r.measure(ctx, shrink, os.Stdout)
		if err == nil && missed > 0 {
			err = fmt.Errorf("%d figures miss their bounds", missed)
		}
		return err
	}))
}
