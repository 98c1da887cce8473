package scaling_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

// wave returns a function that plays one more minute of a rising and falling
// load against the spec, on a pool that follows at once.
func wave(tb testing.TB, spec scaling.Spec) (minute func()) {
	engine, err := scaling.NewEngine(spec, start)
	require.NoError(tb, err)
	var load [1024]int
	for i := range load {
		load[i] = 300 + int(200*math.Sin(2*math.Pi*float64(i)/float64(len(load)))) + i*7%11
	}
	external := engine.Metrics()
	pool, i := backend.Capacity{Desired: 400, SlotsPerInstance: 1, Sessions: true}, 0
	return func() {
		i++
		now := time.Unix(start.Unix()+int64(i)*60, 0)
		pool.Ready, pool.Demand = pool.Desired, load[i%len(load)]
		pool.InUse = min(pool.Demand, pool.Ready)
		for _, metric := range external {
			engine.Record(metric, backend.Sample{Time: now, Value: float64(pool.Demand)})
		}
		if d := engine.Decide(now, pool); d.To != d.From {
			pool.Desired = d.To
			engine.Applied(nil)
		}
	}
}

func decisionSpecs() map[string]scaling.Spec {
	return map[string]scaling.Spec{
		"utilization": specOf(scaling.Tracking{Target: 75}),
		"queue":       specOf(scaling.Tracking{Metric: load, Total: true, Target: 0.75}),
		"buffer":      specOf(scaling.Buffer{Spare: 5}),
		"steps":       busyAndQuiet(),
	}
}

func BenchmarkDecide(b *testing.B) {
	for name, spec := range decisionSpecs() {
		b.Run(name, func(b *testing.B) {
			minute := wave(b, spec)
			b.ReportAllocs()
			for b.Loop() {
				minute()
			}
		})
	}
}

func TestDecidingAllocatesNothing(t *testing.T) {
	for name, spec := range decisionSpecs() {
		minute := wave(t, spec)
		require.Zero(t, testing.AllocsPerRun(1, func() {
			for range 2048 {
				minute()
			}
		}), name)
	}
}

// stillClock is a clock that only the benchmark moves, at no cost.
type stillClock struct {
	clock.Clock
	now time.Time
}

func (c *stillClock) Now() time.Time { return c.now }

// BenchmarkIdleMinute is the work of one minute for 1,000 idle scalers.
func BenchmarkIdleMinute(b *testing.B) {
	clk, w := &stillClock{clock.New(), start}, memory.New(memory.Config{})
	resources := scaling.Resources{}
	scaler, err := scaling.New(scaling.Config{Resources: resources, Store: w.Store, Clock: clk})
	require.NoError(b, err)
	for i := range 1000 {
		spec := specOf(scaling.Tracking{Target: 75})
		spec.Resource = fmt.Sprint("pool-", i)
		resources[spec.Resource] = steadyPool{}
		require.NoError(b, scaler.Put(b.Context(), spec))
	}
	b.ReportAllocs()
	for b.Loop() {
		clk.now = clk.now.Add(time.Minute)
		_, err := scaler.Reconcile(b.Context())
		require.NoError(b, err)
	}
}
