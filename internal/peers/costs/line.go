package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func init() { register("line", line, inMemory, onBolt) }

// line compares the processor time of a hand-over with few and with many waiting.
func line(b *bench) {
	few, many := b.handOver(10), b.handOver(10_000/b.shrink)
	b.report("hand-over", many.Seconds()/max(few.Seconds(), 1e-9), "times", atMost(2), fmt.Sprintf("%v of CPU with 10 waiting, %v with %d", few, many, 10_000/b.shrink))
}

// handOver returns the processor time of one release, the grant to the next in
// line, and the arrival of another waiter, at mixed priorities.
func (b *bench) handOver(waiting int) time.Duration {
	var callers sync.WaitGroup
	ctx, stop := context.WithCancel(b.ctx)
	defer callers.Wait()
	defer stop()
	groups := must(fleet.New(fleet.Config{Store: b.open(fmt.Sprint("line", waiting)), Compute: memory.New(memory.Config{Clock: clock.New()}).Compute}))
	callers.Go(func() { _ = groups.Run(ctx) })
	pool := must(groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "p", Min: 1, Max: 1}}))
	check(pool.WaitSteady(ctx))

	holder, granted, random := must(pool.Acquire(ctx, "first")), make(chan fleet.Session, 1), rand.New(rand.NewPCG(1, 1))
	arrive := func(i int) {
		options := fleet.AcquireOptions{Wait: true, Priority: random.IntN(10)}
		callers.Go(func() {
			if session, err := pool.AcquireWith(ctx, fmt.Sprint(i), options); err == nil {
				granted <- session
			}
		})
	}
	for i := range waiting {
		arrive(i)
	}
	for must(pool.Status(ctx)).Pool.Waiting < waiting {
		b.sleep(10 * time.Millisecond)
	}
	rounds, before := 10_000/b.shrink, cpuTime()
	for i := range rounds {
		arrive(waiting + i)
		check(pool.Release(ctx, holder))
		select {
		case holder = <-granted:
		case <-ctx.Done():
			check(ctx.Err())
		}
	}
	return (cpuTime() - before) / time.Duration(rounds)
}
