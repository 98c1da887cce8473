//go:build !race

// These tests do weeks of arithmetic with no shared state, which the race
// detector would only slow down.

package scaling_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

func TestServiceLevelHoldsItsGoalAtAnySizeAndBootTime(t *testing.T) {
	testenv.Long(t)
	for _, c := range []struct {
		peak, served float64
		boot         int
	}{{5, 99.9, 10}, {5, 99, 1}, {500, 99.99, 2}, {5000, 99.9, 40}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			demand, opts := officeDemand(18, c.peak, officeHours), replay.Options{Boot: time.Duration(c.boot) * time.Minute}
			ours := replayLevel(t, specOf(scaling.ServiceLevel{Served: c.served}), demand, opts)
			assert.Less(t, ours.Unserved, 1.5*(100-c.served))
		})
	}
}

// A miss is rare in so small a pool, so several are averaged.
func TestServiceLevelStaysNearItsGoalOnAFewWholeSessions(t *testing.T) {
	testenv.Long(t)
	const pools = 4
	var unserved float64
	for seed := range uint64(pools) {
		unserved += replayLevel(t, specOf(threeNines), wholeSessions(18, 5, seed), replay.Options{Boot: 10 * time.Minute}).Unserved
	}
	assert.Less(t, unserved/pools, 0.2)
}

func TestServiceLevelHoldsNoSpareAboveACeilingUntilItIsPassed(t *testing.T) {
	demand := officeDemand(12, 20, officeHours)
	for minute, d := range demand {
		demand[minute] = min(d, 8)
	}
	pool := newLevelPool(t, scaling.ServiceLevel{Served: 99.5}, 5, 2)
	pool.play(daysOf(demand, 0, 10))
	pool = pool.restarted(t, scaling.ServiceLevel{Served: 99.5})
	assert.Equal(t, 8, pool.play(daysOf(demand, 10, 11)).peak)
	assert.Greater(t, pool.play([]int{9, 9, 9}).peak, 9)
}

func TestServiceLevelWastesLessThanABufferThatServesLess(t *testing.T) {
	demand, opts := officeDemand(18, 500, officeHours), replay.Options{Boot: 15 * time.Minute}
	ours := replayLevel(t, specOf(threeNines), demand, opts)
	buffer := replayLevel(t, specOf(scaling.Buffer{Spare: 100}), demand, opts)
	assert.Less(t, ours.Unserved, buffer.Unserved)
	assert.Less(t, ours.Waste, buffer.Waste/2)
}

func TestServiceLevelPrimedMeetsTheFirstMorning(t *testing.T) {
	demand := officeDemand(8, 500, officeHours)
	opts := replay.Options{Boot: 20 * time.Minute, Learning: -1}
	cold := replayLevel(t, specOf(threeNines), daysOf(demand, 7, 8), opts)
	opts.Prime = replay.Trace{Start: start.AddDate(0, 0, -7), Demand: daysOf(demand, 0, 7)}
	primed := replayLevel(t, specOf(threeNines), daysOf(demand, 7, 8), opts)
	assert.Less(t, primed.Unserved, cold.Unserved/3)
	assert.Less(t, primed.Waste, cold.Waste)
}

// Each case disturbs the third Tuesday of a pool that has learned its weeks,
// and compares what follows with the same days undisturbed.
func TestServiceLevelRecovers(t *testing.T) {
	testenv.Long(t)
	const tuesday, wednesday, thursday = 15, 16, 17
	demand := officeDemand(thursday, 500, officeHours)
	trained := newLevelPool(t, threeNines, 10, 50)
	trained.play(daysOf(demand, 0, tuesday))
	calm := trained.restarted(t, threeNines)
	usualTuesday := calm.play(daysOf(demand, tuesday, wednesday))
	usual := calm.play(daysOf(demand, wednesday, thursday))

	asUsual := func(t *testing.T, got levelOutcome) {
		t.Helper()
		assert.Less(t, got.unserved, max(0.15, 2*usual.unserved))
		assert.Less(t, got.waste, 1.3*usual.waste)
	}
	for name, disturb := range map[string]func(t *testing.T, p *levelPool, day []int){
		"a holiday": func(t *testing.T, p *levelPool, _ []int) {
			out := p.play(daysOf(demand, 5, 6))
			assert.Less(t, out.peak, usual.peak*2/3)
		},
		"a spike": func(t *testing.T, p *levelPool, day []int) {
			for minute := 700; minute < 710; minute++ {
				day[minute] *= 10
			}
			p.play(day[:830])
			assert.Less(t, p.seen.Desired, 2*day[830], "two hours later")
			p.play(day[830:])
		},
		"a gap": func(_ *testing.T, p *levelPool, day []int) {
			p.play(day[:200])
			p.blind = true
			p.play(day[200:800])
			p.blind = false
			p.play(day[800:])
		},
		"a clock that was wrong": func(_ *testing.T, p *levelPool, day []int) {
			p.seen.Time, p.seen.Elapsed = p.seen.Time.AddDate(-1, 0, 0), -time.Minute
			p.play(day)
		},
		"a week at the maximum": func(_ *testing.T, p *levelPool, _ []int) {
			p.seen.Max = 200
			p.play(daysOf(demand, 1, 9))
			p.seen.Max = 1e6
		},
		"a day at the minimum": func(_ *testing.T, p *levelPool, day []int) {
			p.seen.Min = 900
			p.play(day)
			p.seen.Min = 0
		},
		"a week of no capacity": func(_ *testing.T, p *levelPool, day []int) {
			p.soldOut = true
			p.play(daysOf(demand, 1, 8))
			p.soldOut = false
			p.play(day)
		},
		"boots that hang": func(_ *testing.T, p *levelPool, day []int) {
			p.play(day[:400])
			p.stuck = true
			p.play(day[400:900])
			p.stuck = false
			p.play(day[900:])
		},
	} {
		t.Run("from "+name, func(t *testing.T) {
			pool := trained.restarted(t, threeNines)
			disturb(t, pool, slices.Clone(daysOf(demand, tuesday, wednesday)))
			asUsual(t, pool.play(daysOf(demand, wednesday, thursday)))
		})
	}

	for name, shape := range map[string]func(int) float64{
		"demand that doubles": func(minute int) float64 { return 2 * officeHours(minute) },
		"demand that halves":  func(minute int) float64 { return officeHours(minute) / 2 },
		"clocks put forward":  func(minute int) float64 { return officeHours(minute + 60) },
		"clocks put back":     func(minute int) float64 { return officeHours(max(0, minute-60)) },
	} {
		t.Run("from "+name, func(t *testing.T) {
			pool, changed := trained.restarted(t, threeNines), officeDemand(thursday, 500, shape)
			pool.play(daysOf(changed, tuesday, wednesday))
			got := pool.play(daysOf(changed, wednesday, thursday))
			assert.Less(t, got.unserved, 0.15)
			assert.Less(t, got.waste, 2*usual.waste)
		})
	}

	t.Run("from a restart with another goal", func(t *testing.T) {
		got := trained.restarted(t, scaling.ServiceLevel{Served: 99}).play(daysOf(demand, tuesday, wednesday))
		assert.Less(t, got.waste, 0.8*usualTuesday.waste)
		assert.Less(t, got.unserved, 1.5)
	})

	t.Run("from a restart", func(t *testing.T) {
		assert.Less(t, len(trained.save(t)), scaling.MaxStateSize)
		uninterrupted := trained.play(daysOf(demand, tuesday, wednesday))
		assert.InEpsilon(t, uninterrupted.waste, usualTuesday.waste, 0.02)
		assert.InDelta(t, uninterrupted.unserved, usualTuesday.unserved, 0.01)
	})
}
