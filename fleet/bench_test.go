package fleet_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// still is a clock that never moves, so that no poll falls into a measurement.
func still() memory.Config { return memory.Config{Clock: clock.NewMock()} }

// eachSize runs a benchmark on a half-full pool of 500 instances, and of 50,000.
func eachSize(b *testing.B, run func(b *testing.B, p *fleet.Pool, settle func())) {
	for _, size := range []int{500, 50_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			ctx, w := b.Context(), memory.New(still())
			m := must(fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock}))
			p := must(m.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Desired: size, Max: 10_000_000, Zones: abc}}))
			settle := func() {
				if err := w.Settle(ctx, m); err != nil {
					b.Fatal(err)
				}
				w.ClearRecord()
			}
			settle()
			for i := range size / 2 {
				must(p.Acquire(ctx, strconv.Itoa(i)))
			}
			settle()
			b.ReportAllocs()
			run(b, p, settle)
		})
	}
}

func BenchmarkAcquireAndRelease(b *testing.B) {
	eachSize(b, func(b *testing.B, p *fleet.Pool, _ func()) {
		for b.Loop() {
			if err := p.Release(b.Context(), must(p.Acquire(b.Context(), "user"))); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkLaunch times a synchronous launch. The instance is then removed, off
// the clock, so that the pool keeps its size.
func BenchmarkLaunch(b *testing.B) {
	eachSize(b, func(b *testing.B, p *fleet.Pool, settle func()) {
		var took time.Duration
		for b.Loop() {
			start := time.Now()
			result := must(p.Launch(b.Context(), fleet.LaunchRequest{Capacity: 1, Zone: "a"}))
			took += time.Since(start)
			if err := p.Terminate(b.Context(), result.Instances[0].ID, fleet.TerminateOptions{Shrink: true}); err != nil {
				b.Fatal(err)
			}
			settle()
		}
		b.ReportMetric(float64(took.Nanoseconds())/float64(b.N), "ns/op")
	})
}

// BenchmarkReconcileOneChange times all the steps that add or remove one instance.
func BenchmarkReconcileOneChange(b *testing.B) {
	eachSize(b, func(b *testing.B, p *fleet.Pool, settle func()) {
		size := must(p.Status(b.Context())).Desired
		for i := 1; b.Loop(); i++ {
			if err := p.SetDesired(b.Context(), size+i%2); err != nil {
				b.Fatal(err)
			}
			settle()
			if ready := must(p.Capacity(b.Context())).Ready; ready != size+i%2 {
				b.Fatalf("%d are ready", ready)
			}
		}
	})
}

// BenchmarkIdleMinute times one minute in the life of 1,000 idle groups.
func BenchmarkIdleMinute(b *testing.B) {
	ctx, w := b.Context(), memory.New(still())
	m := must(fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock}))
	for i := range 1000 {
		must(m.Put(ctx, fleet.Spec{Name: strconv.Itoa(i), Min: 3, Max: 3}))
	}
	require.NoError(b, w.Advance(ctx, time.Minute, m))
	w.ClearRecord()
	stored := must(w.Store.Partitions(ctx, ""))
	for b.Loop() {
		require.NoError(b, w.Advance(ctx, time.Minute, m))
	}
	require.Equal(b, stored, must(w.Store.Partitions(ctx, "")))
	b.ReportMetric(float64(len(w.Calls()))/float64(b.N), "provider-calls/op")
}

func BenchmarkStartAndCancelRefresh(b *testing.B) {
	eachSize(b, func(b *testing.B, p *fleet.Pool, _ func()) {
		for b.Loop() {
			if err := errors.Join(p.StartRefresh(b.Context(), fleet.Refresh{}), p.CancelRefresh(b.Context())); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkScaleInByFunction times halving a group whose termination function
// names every candidate.
func BenchmarkScaleInByFunction(b *testing.B) {
	const size = 5000
	all := func(_ context.Context, candidates []fleet.Instance, _ int) ([]string, error) {
		return fleet.LaunchResult{Instances: candidates}.IDs(), nil
	}
	ctx, w := b.Context(), memory.New(still())
	m := must(fleet.New(fleet.Config{
		Compute: w.Compute, Store: w.Store, Clock: w.Clock, TerminationFuncs: map[string]fleet.TerminationFunc{"all": all},
	}))
	g := must(m.Put(ctx, fleet.Spec{Name: "g", Max: size, Zones: abc, TerminationFunc: "all"}))
	resize := func(n int) {
		require.NoError(b, g.SetDesired(ctx, n))
		require.NoError(b, w.Settle(ctx, m))
		require.Equal(b, n, must(g.Status(ctx)).Ready)
	}
	for b.Loop() {
		b.StopTimer()
		resize(size)
		b.StartTimer()
		resize(size / 2)
	}
}
