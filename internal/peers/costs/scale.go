package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

// The scale rows have many partitions, on a PostgreSQL that is far away.
func init() {
	register("scale-start", startTogether, onPostgres)
	register("scale-outage", outage, onPostgres)
	register("scale-scalers", idleScalers, onPostgres)
	register("scale-stop", cleanStop, onPostgres)
	register("scale-growth", growth, onPostgres)
	register("scale-lone-caller", loneCaller, onPostgres)
}

const scaleSchema = "scale"

// network returns a proxy to the row's server that adds delay to each round trip.
func (b *bench) network(delay time.Duration) *testenv.Proxy {
	proxy := must(b.server.StartProxy(b.ctx))
	proxy.SetDelay(delay)
	b.cleanups = append(b.cleanups, proxy.Close)
	return proxy
}

// openThrough opens one replica's store, on a pool of the given size.
func (b *bench) openThrough(proxy *testenv.Proxy, connections int) backend.Store {
	pool := must(pgxpool.New(b.ctx, fmt.Sprint(proxy.URL, "&pool_max_conns=", connections)))
	b.cleanups = append(b.cleanups, func() error { pool.Close(); return nil })
	return must(postgres.Open(b.ctx, pool, scaleSchema))
}

// startStoppable calls run until stop is called, or the row ends.
func (b *bench) startStoppable(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	var running errgroup.Group
	running.Go(func() error { return run(ctx) })
	b.cleanups = append(b.cleanups, running.Wait)
	return func() {
		cancel()
		check(running.Wait())
	}
}

func (b *bench) await(done func() bool) {
	for !done() {
		b.sleep(20 * time.Millisecond)
	}
}

// eachTeam calls fn with n names, many at a time.
func eachTeam(n int, fn func(name string)) {
	var calls errgroup.Group
	calls.SetLimit(64)
	for i := range n {
		calls.Go(func() error { return attempt(func() { fn(team(i)) }) })
	}
	check(calls.Wait())
}

const probePool = "probe"

// putPools stores n empty pools, and the probe pool with its instances, as a
// host that has since stopped.
func putPools(b *bench, world *memory.World, n int) {
	m := must(fleet.New(fleet.Config{Store: b.open(scaleSchema), Compute: world.Compute}))
	stop := b.startStoppable(m.Run)
	check(must(m.PutPool(b.ctx, poolSpec(probePool, 50))).WaitSteady(b.ctx))
	stop()
	eachTeam(n, func(name string) { must(m.PutPool(b.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: name, Max: 5}})) })
}

// timeSession takes and releases a session, and returns the time of each call.
func timeSession(b *bench, pool *fleet.Pool, id string) (acquire, release time.Duration) {
	start := time.Now()
	session := must(pool.Acquire(b.ctx, id))
	acquire = time.Since(start)
	check(pool.Release(b.ctx, session))
	return acquire, time.Since(start) - acquire
}

// tally counts what some managers report.
type tally struct {
	mu      sync.Mutex
	stepped map[string]bool
	stalls  int
}

func newTally() *tally { return &tally{stepped: map[string]bool{}} }

func (t *tally) timing(timing fleetkit.Timing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if timing.Operation == "reconcile" {
		t.stepped[timing.Name] = true
	}
}

func (t *tally) event(event fleetkit.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := event.Detail.(fleetkit.Stalled); ok {
		t.stalls++
	}
}

// counts returns how many names have had an owner, and the Stalled events.
func (t *tally) counts() (owned, stalls int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.stepped), t.stalls
}

// owns returns a test of whether n names have had an owner.
func (t *tally) owns(n int) func() bool {
	return func() bool {
		owned, _ := t.counts()
		return owned >= n
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
