package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

func init() {
	register("reaction", reaction, onBolt, onPostgres)
	register("reaction-process", processReaction, onBolt)
}

// launchTimer is a provider that notes when its launches begin and end.
type launchTimer struct {
	backend.Compute
	backend.InstanceWatcher
	began, ended atomic.Pointer[time.Time]
	instances    atomic.Int64
}

func timeLaunches(compute backend.Compute) *launchTimer {
	return &launchTimer{Compute: compute, InstanceWatcher: compute.(backend.InstanceWatcher)}
}

func (c *launchTimer) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	c.began.Store(new(time.Now()))
	result, err := c.Compute.Launch(ctx, req)
	c.ended.Store(new(time.Now()))
	c.instances.Add(int64(len(result.Instances)))
	return result, err
}

// runners returns an empty pool of single-use instances under a Buffer. On
// PostgreSQL the handle is of a replica that does not own the pool.
func (b *bench) runners(compute backend.Compute) *fleet.Pool {
	store := b.open("runners")
	// Only this replica has the function that the spec names, so it is the owner.
	oldest := func(_ context.Context, idle []fleet.Instance, _ int) ([]string, error) {
		return []string{idle[0].ID}, nil
	}
	groups := must(fleet.New(fleet.Config{Store: store, Compute: compute, TerminationFuncs: map[string]fleet.TerminationFunc{"oldest": oldest}}))
	scaler := must(scaling.New(scaling.Config{Store: store, Resources: groups}))
	b.start(groups.Run)
	b.start(scaler.Run)
	spec := fleet.PoolSpec{Spec: fleet.Spec{Name: "runners", Max: 2000, TerminationFunc: "oldest"}, Sessions: fleet.Sessions{ReplaceAfter: 1}}
	pool := must(groups.PutPool(b.ctx, spec))
	check(scaler.Put(b.ctx, scaling.Spec{Resource: spec.Name, Max: spec.Max, Policies: []scaling.Policy{scaling.Buffer{}}}))
	for must(pool.Status(b.ctx)).Pool.Rule.Max == 0 {
		b.sleep(10 * time.Millisecond)
	}
	if b.store != onPostgres {
		return pool
	}
	other := must(fleet.New(fleet.Config{Store: b.open("runners"), Compute: compute}))
	b.start(other.Run)
	return must(other.Pool(b.ctx, spec.Name))
}

// runJobs runs jobs one after another, each on an empty pool, and returns for
// each what measure says once it has its session.
func (b *bench) runJobs(pool *fleet.Pool, n int, measure func(asked time.Time) time.Duration) (took []time.Duration) {
	for i := range n {
		asked := time.Now()
		session := must(pool.AcquireWith(b.ctx, fmt.Sprint("job-", i), fleet.AcquireOptions{Wait: true}))
		took = append(took, measure(asked))
		check(pool.Release(b.ctx, session))
		for must(pool.Status(b.ctx)).Instances > 0 {
			b.sleep(2 * time.Millisecond)
		}
	}
	return took
}

func (b *bench) reportSpread(name string, took []time.Duration, median, p99 bound) {
	details := fmt.Sprint(len(took), " jobs")
	b.report(name+"/median", percentile(took, 50).Seconds()*1000, "ms", median, details)
	b.report(name+"/p99", percentile(took, 99).Seconds()*1000, "ms", p99, details)
}

// reaction times a job's arrival at an empty pool, until the provider is asked to
// launch, and then a burst until all of it is launched.
func reaction(b *bench) {
	compute := timeLaunches(memory.New(memory.Config{Clock: clock.New()}).Compute)
	pool, jobs := b.runners(compute), max(300/b.shrink, 2)
	median, p99 := atMost(10), atMost(50)
	if b.store == onPostgres {
		median, p99 = atMost(100), atMost(100)
	}
	b.reportSpread("to-launch", b.runJobs(pool, jobs, func(asked time.Time) time.Duration { return compute.began.Load().Sub(asked) }), median, p99)
	expect(compute.instances.Load(), int64(jobs))

	var burst errgroup.Group
	size, began := 1000/b.shrink, time.Now()
	for i := range size {
		burst.Go(func() error {
			_, err := pool.AcquireWith(b.ctx, fmt.Sprint("burst-", i), fleet.AcquireOptions{Wait: true})
			return err
		})
	}
	check(burst.Wait())
	served := time.Since(began)
	expect(compute.instances.Load(), int64(jobs+size))
	b.report("burst", compute.ended.Load().Sub(began).Seconds()*1000, "ms", atMost(1000), fmt.Sprintf("until all %d are launched; all had sessions after %v", size, served.Round(time.Millisecond)))
}

// processReaction times a real process from when it runs until its job has it.
func processReaction(b *bench) {
	compute := timeLaunches(must(process.NewCompute(process.ComputeConfig{Dir: b.dir, Command: []string{"sleep", "60"}})))
	var waits []time.Duration
	took := b.runJobs(b.runners(compute), max(200/b.shrink, 2), func(asked time.Time) time.Duration {
		waits = append(waits, time.Since(asked))
		return time.Since(*compute.ended.Load())
	})
	b.reportSpread("ready-to-session", took, atMost(20), bound{})
	b.reportSpread("whole-wait", waits, bound{}, bound{})
}
