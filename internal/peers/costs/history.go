package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

// history compares the live heap after a few simulated days with that after
// many. Each day a scaler doubles a pool and halves it again, sessions come and
// go, and an association runs on every instance.
func history(b *bench) {
	const early, late = 10, 30
	r := newRig(b, "history", 1000/b.shrink)
	ctx := r.ctx
	f := newPools(r)
	// It keeps a record of each node that has gone, by default for 30 days.
	retention := association.Retention{Nodes: 24 * time.Hour}
	configs := must(association.New(association.Config{Store: r.store, Clock: r.Clock, Inventory: f.m, Executor: r.Executor, Retention: retention}))
	scaler := must(scaling.New(scaling.Config{Store: r.store, Clock: r.Clock, Resources: f.m}))
	r.managers = append(r.managers, configs, scaler)
	spec := shellSpec(everywhere, target.All())
	spec.MaxConcurrency = ratecontrol.Percent(100)
	check(configs.Put(ctx, spec))

	var heaps []float64
	for day := 1; day <= late; day++ {
		for _, size := range []int{2 * r.size, r.size} {
			check(scaler.Put(ctx, scaling.Spec{Resource: f.spec.Name, Min: size, Max: size}))
			f.expectSize(size)
			id := must(configs.Start(ctx, everywhere))
			r.settle()
			expect(must(configs.Execution(ctx, everywhere, id)).Counts.Succeeded, size)
		}
		for range r.size / 20 {
			check(f.pool.Release(ctx, must(f.pool.Acquire(ctx, r.fresh()))))
		}
		r.Clock.(*clock.Mock).Add(24 * time.Hour)
		r.advance(time.Minute)
		r.ClearRecord()
		if day == early || day == late {
			heaps = append(heaps, liveHeap()/megabyte)
		}
	}
	runtime.KeepAlive(r)
	b.report("heap", heaps[1]/heaps[0], "x", atMost(1.2), fmt.Sprintf("day %d: %.1f MB, day %d: %.1f MB", early, heaps[0], late, heaps[1]))
}
