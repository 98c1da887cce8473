package scaling_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

var threeNines = scaling.ServiceLevel{Served: 99.9}

func replayLevel(t *testing.T, spec scaling.Spec, demand []int, opts replay.Options) *replay.Result {
	t.Helper()
	spec.Max = 1e6
	result, err := replay.Run(spec, replay.Trace{Start: start, Demand: demand}, opts)
	require.NoError(t, err)
	return result
}

func TestServiceLevelNamesTheBadField(t *testing.T) {
	for field, policies := range map[string][]scaling.ServiceLevel{
		"Served":     {{}, {Served: 0.999}, {Served: 100}, {Served: math.NaN()}},
		"Within":     {{Served: 99, Within: -1}, {Served: 99, Within: time.Millisecond}, {Served: 99, Within: 5 * time.Hour}},
		"Boot":       {{Served: 99, Boot: -1}, {Served: 99, Boot: 5 * time.Hour}},
		"LaunchCost": {{Served: 99, LaunchCost: -1}, {Served: 99, LaunchCost: 5 * time.Hour}},
	} {
		for _, policy := range policies {
			var bad *fleetkit.FieldError
			require.ErrorAs(t, policy.Validate(), &bad)
			assert.Equal(t, field, bad.Field)
		}
	}
}

func TestServiceLevelIsSafeWithNoHistory(t *testing.T) {
	for _, size := range []int{5, 5000} {
		demand := officeDemand(1, float64(size), func(int) float64 { return 1 })
		pool := newLevelPool(t, threeNines, 10, 2*size)
		for minute := range 15 {
			pool.play(demand[minute : minute+1])
			require.GreaterOrEqual(t, pool.seen.Desired, 2*size, "scaled in at minute %d", minute)
		}
		day := pool.play(demand[15:])
		assert.Less(t, day.unserved, 0.3)
		assert.Less(t, day.peak, 2*size+20)
	}
}

func TestServiceLevelMeasuresTheBootTimeWhateverTheHint(t *testing.T) {
	for _, boot := range []int{0, 1, 7, 40, 150} {
		pool := newLevelPool(t, scaling.ServiceLevel{Served: 99.9, Boot: 20 * time.Minute}, boot, 50)
		demand := officeDemand(1, 500, officeHours)
		pool.play(demand[:1])
		assert.Contains(t, pool.reason(), "a boot of 20 min (assumed)")
		pool.play(demand[1:])
		assert.Contains(t, pool.reason(), fmt.Sprintf("a boot of %d min (measured)", boot))
	}
}

func TestServiceLevelFollowsAChangeOfBootTime(t *testing.T) {
	pool, demand := newLevelPool(t, threeNines, 3, 50), officeDemand(2, 500, officeHours)
	pool.play(daysOf(demand, 0, 1))
	pool.boot = 15
	pool.play(daysOf(demand, 1, 2))
	assert.Contains(t, pool.reason(), "a boot of 15 min")
}

func TestServiceLevelScalesToZeroAndBack(t *testing.T) {
	pool := newLevelPool(t, scaling.ServiceLevel{Served: 99.99}, 5, 3)
	pool.play(make([]int, dayMinutes))
	assert.Zero(t, pool.seen.Desired)
	pool.play([]int{1})
	assert.Positive(t, pool.seen.Desired)
	pool.play(slices.Repeat([]int{40}, 20))
	assert.GreaterOrEqual(t, pool.seen.Ready, 40)
}

func TestServiceLevelLaunchesLessWhenLaunchesCostMore(t *testing.T) {
	demand, opts := officeDemand(3, 200, officeHours), replay.Options{Boot: 2 * time.Minute}
	free := replayLevel(t, specOf(threeNines), demand, opts)
	dear := replayLevel(t, specOf(scaling.ServiceLevel{Served: 99.9, LaunchCost: 15 * time.Minute}), demand, opts)
	assert.Less(t, dear.LaunchesPerDay, 0.6*free.LaunchesPerDay)
}

func TestServiceLevelCombinesWithOtherPoliciesAndWholeInstances(t *testing.T) {
	demand := officeDemand(3, 400, officeHours)
	winners := map[string]int{}
	result := replayLevel(t, specOf(threeNines, scaling.Buffer{Spare: 20}), demand, replay.Options{
		Boot: 10 * time.Minute, SessionsPerInstance: 4,
		OnChange: func(_ time.Time, d scaling.Decision, _ string) { winners[d.Policy]++ },
	})
	assert.Positive(t, winners["buffer"])
	assert.Positive(t, winners["service-level"])
	for _, m := range result.Minutes[1:] {
		require.GreaterOrEqual(t, m.Desired, m.Demand+20)
		require.Zero(t, m.Desired%4)
	}
}

func TestServiceLevelRefusesDamagedState(t *testing.T) {
	saved := newLevelPool(t, threeNines, 5, 1).save(t)
	flipped := slices.Clone(saved)
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range [][]byte{{}, saved[:4], saved[:len(saved)-1], flipped} {
		_, err := threeNines.Start(damaged)
		assert.Error(t, err)
	}
}

func ExampleServiceLevel() {
	spec := scaling.Spec{
		Resource: "desktops", Min: 2, Max: 1000,
		Policies: []scaling.Policy{scaling.ServiceLevel{Served: 99.9}},
	}

	// Try it on three weeks of office hours, with instances that boot in 15 minutes.
	trace := replay.Trace{Start: start, Demand: officeDemand(21, 500, officeHours)}
	result, err := replay.Run(spec, trace, replay.Options{Boot: 15 * time.Minute})
	if err != nil {
		panic(err)
	}
	fmt.Println("goal met:", result.Unserved < 0.1)
	// Output: goal met: true
}

func BenchmarkServiceLevelFourWeeks(b *testing.B) {
	trace := replay.Trace{Start: start, Demand: officeDemand(28, 500, officeHours)}
	for b.Loop() {
		_, err := replay.Run(specOf(threeNines), trace, replay.Options{Boot: 20 * time.Minute})
		require.NoError(b, err)
	}
}
