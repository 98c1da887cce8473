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
	"flag"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
)

// row is one measurement on one kind of store.
type row struct {
	name  string
	store storeKind
	run   func(*bench)
}

func (r row) String() string { return r.name + "/" + string(r.store) }

func table() (rows []row) {
	add := func(name string, run func(*bench), stores ...storeKind) {
		for _, store := range stores {
			rows = append(rows, row{name, store, run})
		}
	}
	add("rollout", rollout, onBolt)
	add("history", history, onBolt)
	add("acquire", acquire, onPostgres)
	add("idle", idle, onBolt, onPostgres)
	add("association", associationOperations, inMemory, onBolt, onPostgres)
	add("fleet", fleetOperations, inMemory, onBolt, onPostgres)
	add("scaling", scalingOperations, inMemory, onBolt, onPostgres)
	return rows
}

func main() {
	log.SetFlags(0)
	serveAsChild()
	shrink := flag.Int("shrink", 1, "divide sizes and durations by `n`, up to 100; the bounds are meant for 1")
	profile := flag.String("cpuprofile", "", "write a CPU profile to `file`")
	flag.Parse()
	if *shrink < 1 || *shrink > 100 {
		log.Print("-shrink must be from 1 to 100")
		os.Exit(2)
	}
	rows := table()
	if flag.NArg() > 0 {
		rows = nil
	}
	for _, prefix := range flag.Args() {
		picked := slices.DeleteFunc(table(), func(r row) bool { return !strings.HasPrefix(r.String(), prefix) })
		if len(picked) == 0 {
			log.Printf("no row %q; the rows are %v", prefix, table())
			os.Exit(2)
		}
		rows = append(rows, picked...)
	}
	if *profile != "" {
		if err := attempt(func() { check(pprof.StartCPUProfile(must(os.Create(*profile)))) }); err != nil {
			log.Print(err)
			os.Exit(2)
		}
	}
	passed := runAll(rows, *shrink)
	pprof.StopCPUProfile()
	if !passed {
		os.Exit(1)
	}
}

func runAll(rows []row, shrink int) (passed bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	passed = true
	for _, r := range rows {
		if ctx.Err() != nil {
			return false
		}
		missed, err := r.measure(ctx, shrink, os.Stdout)
		if err != nil {
			log.Printf("%s: %v", r, err)
		}
		passed = passed && err == nil && missed == 0
	}
	return passed
}
