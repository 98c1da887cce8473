//go:build linux || darwin

package process_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// timedCompute notes when each process is let run, which is as its launch ends.
type timedCompute struct {
	backend.Compute
	backend.InstanceWatcher
	backend.Identifier
	started *sync.Map
}

func (c timedCompute) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	result, err := c.Compute.Launch(ctx, req)
	for _, in := range result.Instances {
		c.started.Store(in.ID, time.Now())
	}
	return result, err
}

// BenchmarkReadyToSession fails if the median time from a process running to
// its session being granted is 20 ms or more. Give it -benchtime 100x.
func BenchmarkReadyToSession(b *testing.B) {
	ctx, dir := b.Context(), b.TempDir()
	compute := must(process.NewCompute(process.ComputeConfig{Dir: dir, Command: []string{"sleep", "60"}}))
	timed := timedCompute{compute, compute.(backend.InstanceWatcher), compute.(backend.Identifier), new(sync.Map)}
	store := must(bolt.Open(dir + "/state.db"))
	groups := must(fleet.New(fleet.Config{Compute: timed, Store: store}))
	scaler := must(scaling.New(scaling.Config{Resources: groups, Store: store}))
	var running sync.WaitGroup
	running.Go(func() { _ = groups.Run(ctx) })
	running.Go(func() { _ = scaler.Run(ctx) })
	b.Cleanup(func() {
		running.Wait()
		assert.NoError(b, store.Close())
	})
	pool := must(groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "jobs", Max: 4}, Sessions: fleet.Sessions{ReplaceAfter: 1}}))
	require.NoError(b, scaler.Put(ctx, scaling.Spec{Resource: "jobs", Max: 4, Policies: []scaling.Policy{scaling.Buffer{}}}))

	var waits []time.Duration
	for job := 0; b.Loop(); job++ {
		session, err := pool.AcquireWith(ctx, fmt.Sprint("job-", job), fleet.AcquireOptions{Wait: true})
		require.NoError(b, err)
		started, _ := timed.started.Load(session.Instance)
		waits = append(waits, time.Since(started.(time.Time)))
		require.NoError(b, pool.Release(ctx, session))
		require.Eventually(b, func() bool { return len(must(compute.List(ctx, backend.Filter{}))) == 0 }, patience, pace)
	}
	slices.Sort(waits)
	median := waits[len(waits)/2]
	b.ReportMetric(median.Seconds()*1000, "median-ms")
	if median >= 20*time.Millisecond {
		b.Errorf("the median is %v, and the target is under 20 ms", median)
	}
}
