package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/benbjohnson/clock"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

const idleInstances = 3 // in each pool

// idle watches a host with 1,000 pools, associations and scalers for a minute
// of real time. A host with 10 of each runs beside it, to compare their calls
// to the provider. The CPU time is the whole process's, so it includes that
// host and the simulated provider, and not the database server.
func idle(b *bench) {
	many, few := 1000/b.shrink, 10
	store := b.open("idle")
	large, small := idleHost(b, store, many), idleHost(b, memory.NewStore(), few)
	runtime.GC() // of what setting up left
	b.sleep(3 * time.Second / time.Duration(b.shrink))

	large.ClearRecord()
	small.ClearRecord()
	commits, cpu, start := countCommits(b.ctx, store), cpuTime(), time.Now()
	b.sleep(time.Minute / time.Duration(b.shrink))
	cpu, minutes := cpuTime()-cpu, time.Since(start).Minutes()
	calls, baseline := float64(len(large.Calls()))/minutes, float64(len(small.Calls()))/minutes

	details := fmt.Sprintf("%d pools of %d instances, as many associations and as many scalers", many, idleInstances)
	b.report("cpu", 100*cpu.Minutes()/minutes, "% of a core", atMost(2), details)
	// On a shared store each of the three managers writes 20 heartbeats a minute.
	b.report("commits", float64(countCommits(b.ctx, store)-commits)/minutes, "a minute", atMost(70), details)
	// The window can catch one poll in four more or fewer.
	b.report("provider-calls", calls, "a minute", atMost(max(float64(int(1.5*baseline)), 1)), fmt.Sprintf("%.0f with %d pools", baseline, few))
	expect(len(large.Compute.Instances()), many*idleInstances)
}

// idleHost runs the three managers, and returns once n pools are full,
// configured and under a scaler.
func idleHost(b *bench, store backend.Store, n int) *memory.World {
	ctx, world := b.ctx, memory.New(memory.Config{Clock: clock.New()})
	groups := must(fleet.New(fleet.Config{Store: store, Compute: world.Compute}))
	configs := must(association.New(association.Config{Store: store, Inventory: groups, Executor: world.Executor}))
	scaler := must(scaling.New(scaling.Config{Store: store, Resources: groups}))
	b.start(groups.Run)
	b.start(configs.Run)
	b.start(scaler.Run)

	each := func(step func(name string)) {
		var steps errgroup.Group
		steps.SetLimit(100)
		for i := range n {
			steps.Go(func() error { return attempt(func() { step(team(i)) }) })
		}
		check(steps.Wait())
	}
	each(func(name string) { must(groups.PutPool(ctx, poolSpec(name, idleInstances))) })
	each(func(name string) {
		check(must(groups.Group(ctx, name)).WaitSteady(ctx))
		check(scaler.Put(ctx, trackingSpec(name, idleInstances)))
	})
	each(func(name string) {
		spec := shellSpec(name, target.Tag(fleet.TagGroup, name))
		spec.Schedule = "rate(7 days)"
		check(configs.Put(ctx, spec))
		for must(configs.Get(ctx, name)).Nodes.Succeeded < idleInstances { // some may join after its first execution
			b.sleep(50 * time.Millisecond)
		}
		check(scaler.WaitSteady(ctx, name))
	})
	return world
}

func countCommits(ctx context.Context, store backend.Store) (commits int64) {
	for _, revision := range must(store.Partitions(ctx, "")) {
		commits += revision.Seq
	}
	return commits
}
