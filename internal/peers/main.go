// Command peers times fleetkit beside the libraries that one would otherwise
// use. It is a module of its own, so that they never enter fleetkit's go.mod.
//
//	go run .                   # the whole table
//	go run . select match      # the rows whose names begin so
//	go run . -shrink 10 match  # a tenth of the work, for a quick look
//
// Each row prints its name, our figure, the peer's figure and how many times
// better ours is, separated by tabs. Every figure is a cost, so less is better.
// Details go to standard error. Every answer, ours and the peers', is checked.
//
// The exit status is 1 if a row misses its target or fails, and 2 for bad
// arguments. The row durable-postgres needs PostgreSQL installed, and starts a
// server of its own on loopback.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/fleetkit/fleetkit/internal/peers/rows"
)

// row is one line of the table.
type row struct {
	name   string
	target float64 // how many times better than the peer we must be
	size   int     // of the work: nodes, selectors, tasks or samples
	unit   string
	// run returns our cost, and that of each peer.
	run func(ctx context.Context, size int) (ours float64, peers []figure, err error)
}

func (r row) String() string { return r.name }

// figure is what the work cost one peer.
type figure struct {
	peer string
	cost float64
}

var table = []row{
	{"select-scan", 40, 1_000_000, "ms/query", selectScan},
	{"select-index", 10, 1_000_000, "ms/query", selectIndex},
	{"select-memory", 3, 1_000_000, "B/node", selectMemory},
	{"retag", 1.5, 1_000_000, "ns/change", retag},
	{"match", 25, 10_000, "µs/node", match},
	{"dispatch", 2, 1_000_000, "ns/task", dispatch},
	{"durable-embedded", 8, 100_000, "µs/node", durableEmbedded},
	{"durable-postgres", 3, 100_000, "µs/node", durablePostgres},
	{"decide", 2, 1_000_000, "ns/sample", decide},
	{"ssh-command", 10, 200, "ms/node", sshRow(1, ansible)},
	{"ssh-command-bare", 1 / 1.4, 200, "ms/node", sshRow(1, bareLoop)},
	{"ssh-steps", 20, 200, "ms/node", sshRow(3, ansible)},
	{"ssh-steps-bare", 1 / 1.5, 200, "ms/node", sshRow(3, bareLoop)},
}

func main() { os.Exit(rows.Main(table, 1000, report)) }

// report runs a row, and compares us with the best of its peers.
func report(ctx context.Context, r row, shrink int) error {
	ours, peers, err := r.run(ctx, r.size/shrink)
	if err != nil {
		return err
	}
	best := peers[0].cost
	for _, p := range peers {
		log.Printf("%s: %s: %.4g %s", r.name, p.peer, p.cost, r.unit)
		best = min(best, p.cost)
	}
	fmt.Printf("%s\t%.4g %s\t%.4g %s\t%.3g\n", r.name, ours, r.unit, best, r.unit, best/ours)
	if best/ours < r.target {
		return fmt.Errorf("%.2f times better misses the target of %.3g", best/ours, r.target)
	}
	return nil
}
