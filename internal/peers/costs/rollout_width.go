package main

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

func init() { register("rollout-width", rolloutWidth, inMemory) }

// rolloutWidth compares the CPU time for each node of a narrow and a wide
// rollout. Commands end one at a time, so that each has a decision to itself.
func rolloutWidth(b *bench) {
	const narrow, tries = 50, 2
	nodes, wide := 10_000/b.shrink, max(narrow, 5000/b.shrink)
	cost := map[int]float64{}
	for range tries {
		for _, width := range []int{narrow, wide} {
			if took := rolloutCPU(b, nodes, width); cost[width] == 0 || took < cost[width] {
				cost[width] = took
			}
		}
	}
	b.report("ratio", cost[wide]/cost[narrow], "x", atMost(1.5),
		fmt.Sprintf("%.0f µs a node %d wide, %.0f µs %d wide; the least of %d runs over %d nodes", cost[wide], wide, cost[narrow], narrow, tries, nodes))
}

// rolloutCPU returns the microseconds of CPU time for each node.
func rolloutCPU(b *bench, nodes, width int) float64 {
	ctx, stop := context.WithCancel(b.ctx)
	var listing backend.Listing
	for i := range nodes {
		listing.Nodes = append(listing.Nodes, target.Node{ID: nodeID(i)})
	}
	running := make(chan chan struct{}, width)
	m := must(association.New(association.Config{
		Store: memory.NewStore(), Inventory: listing,
		Executor: backend.ExecutorFunc(func(ctx context.Context, _ backend.Command) (backend.Result, error) {
			end := make(chan struct{})
			running <- end
			select {
			case <-end:
			case <-ctx.Done():
			}
			return backend.Result{}, ctx.Err()
		}),
		OnEvent: func(e fleetkit.Event) {
			if done, ok := e.Detail.(fleetkit.NodeFinished); ok && done.Progress.Done() < nodes {
				close(<-running)
			}
		},
	}))
	stopped := make(chan error, 1)
	go func() { stopped <- m.Run(ctx) }()
	spec := shellSpec(everywhere, target.All())
	spec.MaxConcurrency = ratecontrol.Count(width)

	before := cpuTime()
	check(m.Put(ctx, spec))
	close(<-running)
	expect(must(m.Wait(ctx, everywhere, association.Latest)).Counts.Succeeded, nodes)
	took := cpuTime() - before
	stop()
	check(<-stopped)
	return float64(max(took, time.Millisecond).Microseconds()) / float64(nodes)
}
