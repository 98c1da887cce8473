package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/target"
)

// childVariable holds a job, in JSON, for a child process.
const childVariable = "FLEETKIT_COSTS_JOB"

// job is what a child process does: it opens a bolt file, runs a manager, and
// declares an association over all nodes, until every node has run it.
type job struct {
	File  string
	Nodes int
	// Due is how many of the nodes have yet to run it.
	Due int
	// Reruns is how many more executions follow.
	Reruns int
	// OwnTags gives each node a map of its own. Otherwise those with equal tags
	// share one.
	OwnTags bool
}

// rollout measures whole processes, with Go's default garbage collection. The
// resident memory counts everything: the program, the pages of the bolt file
// that are mapped in, and the host's listing of nodes, each with an ID, an
// address and three tags, which is built afresh whenever it is asked for.
func rollout(b *bench) {
	n, file := 100_000/b.shrink, filepath.Join(b.dir, "state")
	details := fmt.Sprintf("%d nodes", n)

	rss, took := job{File: file, Nodes: n, Due: n}.spawn(b.ctx)
	b.report("peak-rss", rss, "MB", atMost(200), details)
	b.report("time", took, "s", bound{}, details)

	rss, took = job{File: file, Nodes: n + 1, Due: 1}.spawn(b.ctx)
	b.report("restart", took, "s", atMost(2), "from exec until a node that joined meanwhile has run, and the process has ended")
	b.report("restart-peak-rss", rss, "MB", atMost(200), details)

	rss, _ = job{File: file, Nodes: n + 1, Reruns: 3}.spawn(b.ctx)
	b.report("reruns-peak-rss", rss, "MB", atMost(300), "three more executions, which fill the history; includes the file's mapped pages")

	rss, _ = job{File: file + "2", Nodes: n, Due: n, OwnTags: true}.spawn(b.ctx)
	b.report("own-tags-peak-rss", rss, "MB", bound{}, "the host's listing has a map for each node")
}

// spawn does the job in a child, and returns its peak megabytes and its seconds.
func (j job) spawn(ctx context.Context) (rss, took float64) {
	child := exec.CommandContext(ctx, must(os.Executable()))
	child.Env = append(os.Environ(), childVariable+"="+string(must(json.Marshal(j))), "GOGC=100", "GOMEMLIMIT=off")
	child.Stderr = os.Stderr
	start := time.Now()
	must(fmt.Sscan(string(must(child.Output())), &rss))
	return rss / megabyte, time.Since(start).Seconds()
}

// serveAsChild does this process's job, if it has one, and exits.
func serveAsChild() {
	text, ok := os.LookupEnv(childVariable)
	if !ok {
		return
	}
	if err := attempt(func() {
		var j job
		check(json.Unmarshal([]byte(text), &j))
		j.do()
		fmt.Println(peakRSS())
	}); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (j job) do() {
	var runs atomic.Int64
	store := must(bolt.Open(j.File))
	m := must(association.New(association.Config{
		Store:     store,
		Inventory: backend.InventoryFunc(j.list),
		Executor: backend.ExecutorFunc(func(context.Context, backend.Command) (backend.Result, error) {
			runs.Add(1)
			return backend.Result{}, nil
		}),
	}))
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- m.Run(ctx) }()

	check(m.Put(ctx, shellSpec(everywhere, target.All())))
	expect(must(m.Wait(ctx, everywhere, association.Latest)).State, association.ExecutionSucceeded)
	for must(m.Get(ctx, everywhere)).Nodes.Succeeded < j.Nodes {
		time.Sleep(5 * time.Millisecond)
	}
	for range j.Reruns {
		expect(must(m.Wait(ctx, everywhere, must(m.Start(ctx, everywhere)))).Counts.Succeeded, j.Nodes)
	}
	stop()
	check(<-stopped)
	check(store.Close())
	expect(int(runs.Load()), j.Due+j.Reruns*j.Nodes)
}

func (j job) list(context.Context) (backend.Listing, error) {
	tags := make([]map[string]string, 300)
	for i := range tags {
		tags[i] = map[string]string{"env": "prod", "zone": fmt.Sprint("zone-", i%3), "team": team(i / 3)}
	}
	nodes := make([]target.Node, j.Nodes)
	for i := range nodes {
		nodes[i] = target.Node{ID: nodeID(i), Address: fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255), Tags: tags[i%len(tags)]}
		if j.OwnTags {
			nodes[i].Tags = maps.Clone(nodes[i].Tags)
		}
	}
	return backend.Listing{Nodes: nodes}, nil
}
