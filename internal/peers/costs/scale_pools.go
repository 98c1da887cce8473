package main

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/target"
)

// startTogether starts three replicas at once on many pools. From the first
// moment each has a caller, who uses the probe pool and reads one at random.
// The replicas share this process, so each is charged what it had resident
// before they started, and a third of the growth.
func startTogether(b *bench) {
	n, world := 10_000/b.shrink, memory.New(memory.Config{Clock: clock.New()})
	putPools(b, world, n)
	proxy, seen := b.network(5*time.Millisecond), newTally()
	debug.FreeOSMemory()
	base, heap, start := presentRSS(), liveHeap(), time.Now()

	var (
		callers   errgroup.Group
		latencies [replicas][]time.Duration
	)
	for i := range replicas {
		m := must(fleet.New(fleet.Config{Store: b.openThrough(proxy, 4), Compute: world.Compute, OnEvent: seen.event, OnTiming: seen.timing}))
		b.start(m.Run)
		callers.Go(func() error {
			return attempt(func() {
				for done := false; !done; done = seen.owns(n + 1)() {
					asked := time.Now()
					must(m.Get(b.ctx, team(rand.IntN(n))))
					read := time.Since(asked)
					acquire, release := timeSession(b, must(m.Pool(b.ctx, probePool)), fmt.Sprint("user-", i))
					latencies[i] = append(latencies[i], read, acquire, release)
					b.sleep(20 * time.Millisecond)
				}
			})
		})
	}
	peak := base
	watchMemory := func(done func() bool) {
		b.await(func() bool { peak = max(peak, presentRSS()); return done() })
	}
	watchMemory(seen.owns(n + 1))
	owned := time.Now()
	check(callers.Wait())
	watchMemory(func() bool { return time.Since(owned) > 20*time.Second/time.Duration(b.shrink) })

	all := slices.Concat(latencies[:]...)
	_, stalls := seen.counts()
	expect(stalls, 0)
	details := fmt.Sprintf("%d pools, 3 replicas, 5 ms, 4 connections each", n)
	b.report("p99", milliseconds(percentile(all, 99)), "ms", atMost(250), fmt.Sprintf("%d calls until all were owned; none failed", len(all)))
	b.report("owned", owned.Sub(start).Seconds(), "s", atMost(60), details)
	b.report("rss", (base+(peak-base)/replicas)/megabyte, "MB a replica", atMost(250), details)
	b.report("heap", (liveHeap()-heap)/replicas/float64(n)/1000, "KB a pool", bound{}, "on each replica")
}

// outage cuts two replicas off for five seconds, during a rollout, among idle pools.
func outage(b *bench) {
	const nodes = 10
	n, world := 2000/b.shrink, memory.New(memory.Config{Clock: clock.New(), CommandTime: time.Hour})
	putPools(b, world, n)
	for i := range nodes {
		world.Inventory.Put(target.Node{ID: nodeID(i)})
	}
	var (
		proxy, seen = b.network(0), newTally()
		quiet       = slog.New(slog.DiscardHandler)
		groups      *fleet.Manager
		configs     *association.Manager
	)
	for range 2 {
		store := b.openThrough(proxy, 2)
		groups = must(fleet.New(fleet.Config{Store: store, Compute: world.Compute, Logger: quiet, OnEvent: seen.event, OnTiming: seen.timing}))
		configs = must(association.New(association.Config{Store: store, Inventory: world.Inventory, Executor: world.Executor, Logger: quiet}))
		b.start(groups.Run)
		b.start(configs.Run)
	}
	pool, direct := must(groups.Pool(b.ctx, probePool)), b.open(scaleSchema)
	check(configs.Put(b.ctx, shellSpec(everywhere, target.All())))
	b.await(func() bool { return seen.owns(n+1)() && len(world.Executor.Runs()) == nodes })
	proxy.SetDelay(50 * time.Millisecond)
	b.sleep(5 * time.Second / time.Duration(b.shrink))
	before := must(direct.Partitions(b.ctx, "fleet/team-"))

	proxy.SetDown(true)
	b.sleep(max(5*time.Second/time.Duration(b.shrink), 1500*time.Millisecond)) // long enough for every connection to be found dead
	proxy.SetDown(false)

	var slowest time.Duration
	for back := time.Now(); time.Since(back) < 30*time.Second/time.Duration(b.shrink); b.sleep(100 * time.Millisecond) {
		acquire, release := timeSession(b, pool, "user")
		slowest = max(slowest, acquire, release)
	}
	for _, run := range world.Executor.Runs() {
		expect(run.End.IsZero(), true)
	}
	written := 0
	for name, revision := range must(direct.Partitions(b.ctx, "fleet/team-")) {
		if revision != before[name] {
			written++
		}
	}
	_, stalls := seen.counts()
	b.report("slowest-call", milliseconds(slowest), "ms", atMost(1000), fmt.Sprintf("%d idle pools, 50 ms, 2 connections; no command was killed", n))
	b.report("idle-pools-written", float64(written), "pools", atMost(0.5), "since the outage")
	b.report("stalls", float64(stalls), "events", atMost(4), "from two fleet managers")
}

// loneCaller takes and releases sessions one after another, and counts the time
// in round trips.
func loneCaller(b *bench) {
	const delay = 100 * time.Millisecond
	world := memory.New(memory.Config{Clock: clock.New()})
	putPools(b, world, 0)
	m := must(fleet.New(fleet.Config{Store: b.openThrough(b.network(delay), 4), Compute: world.Compute}))
	b.start(m.Run)
	pool := must(m.Pool(b.ctx, probePool))
	for range 10 { // Connections are made, and statements prepared.
		timeSession(b, pool, "first")
	}
	var acquires []time.Duration
	for i := range max(30/b.shrink, 5) {
		acquire, _ := timeSession(b, pool, fmt.Sprint("user-", i))
		acquires = append(acquires, acquire)
	}
	b.report("acquire", float64(percentile(acquires, 50))/float64(delay), "round trips", atMost(1.3), "the median time, over that of a round trip of 100 ms")
}

// growth runs single-use sessions for four minutes, which is long enough for
// autovacuum to come three times, and watches the size of the database.
func growth(b *bench) {
	const rate, ticks = 2000, 100 // a second
	world := memory.New(memory.Config{Clock: clock.New()})
	m := must(fleet.New(fleet.Config{Store: b.open(scaleSchema), Compute: world.Compute}))
	b.start(m.Run)
	spec := poolSpec("runners", rate)
	spec.ReplaceAfter = 1
	pool := must(m.PutPool(b.ctx, spec))
	check(pool.WaitSteady(b.ctx))
	admin := must(pgxpool.New(b.ctx, b.server.URL))
	defer admin.Close()

	var (
		users    errgroup.Group
		sizes    []float64
		sessions = rate * 240 / b.shrink
		start    = time.Now()
	)
	users.SetLimit(rate)
	for i := 1; i <= sessions; i++ {
		if i%(rate/ticks) == 0 {
			b.sleep(time.Until(start.Add(time.Duration(i) * time.Second / rate)))
		}
		users.Go(func() error {
			return attempt(func() {
				check(pool.Release(b.ctx, must(pool.AcquireWith(b.ctx, fmt.Sprint("job-", i), fleet.AcquireOptions{Wait: true}))))
			})
		})
		if i%(sessions/4) == 0 {
			var size float64
			check(admin.QueryRow(b.ctx, `SELECT pg_database_size(current_database())`).Scan(&size))
			sizes = append(sizes, size/megabyte)
		}
		if i%rate == 0 {
			world.ClearRecord()
		}
	}
	check(users.Wait())
	details := fmt.Sprintf("%.0f MB after each quarter of %d sessions", sizes, sessions)
	b.report("throughput", float64(sessions)/time.Since(start).Seconds(), "sessions/s", atLeast(0.95*rate), fmt.Sprint(rate, " offered"))
	b.report("size", slices.Max(sizes), "MB", atMost(500), details)
	b.report("last-quarter", sizes[3]/sizes[2], "x", atMost(1.1), details)
}
