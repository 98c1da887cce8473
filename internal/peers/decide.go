package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"knative.dev/serving/pkg/autoscaler/aggregation"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

// Both sides track the same load, a sample a minute, over a short and a long
// window. Their rules differ, so each is checked against a plain loop of its own.
const (
	loadPerUnit             = 10
	shortWindow, longWindow = 3, 15 // minutes
	firstCapacity           = 300
)

func minute(i int) time.Time { return time.Unix(1_800_000_000+int64(i)*60, 0) }

func unitsFor(load float64) int { return int(math.Ceil(load / loadPerUnit)) }

// decide takes a sample and decides a capacity, over and over, for a load that
// follows the day with some noise.
func decide(ctx context.Context, size int) (float64, []figure, error) {
	r, load := seeded(5), make([]float64, size)
	for i := range load {
		load[i] = math.Round(3000 + 2000*math.Sin(2*math.Pi*float64(i)/(24*60)) + 100*r.Float64())
	}
	decider := func(name string, play func(load []float64, desired []int) error, want []int) contender {
		return contender{name, func(timed func(func())) (err error) {
			got := slices.Repeat([]int{-1}, size)
			timed(func() { err = play(load, got) })
			for i := 0; i < size && err == nil; i++ {
				if got[i] != want[i] {
					err = fmt.Errorf("chose %d at minute %d, and the rule gives %d", got[i], i, want[i])
				}
			}
			return err
		}}
	}
	return race(ctx, 7, size, time.Nanosecond,
		decider("fleetkit", playTracking, trackingRule(load)),
		decider("Knative's windows", playKnative, knativeRule(load)),
	)
}

func playTracking(load []float64, desired []int) error {
	metric := backend.Metric{Name: "load"}
	engine, err := scaling.NewEngine(scaling.Spec{Min: 1, Max: 1000, Policies: []scaling.Policy{scaling.Tracking{
		Metric: metric, Total: true, Target: loadPerUnit,
		OutWindow: shortWindow * time.Minute, InWindow: longWindow * time.Minute,
		OutCooldown: scaling.NoCooldown, InCooldown: scaling.NoCooldown,
	}}}, minute(0))
	if err != nil {
		return err
	}
	capacity := backend.Capacity{Desired: firstCapacity}
	for i, value := range load {
		now := minute(i)
		engine.Record(metric, backend.Sample{Time: now, Value: value})
		if d := engine.Decide(now, capacity); d.To != d.From {
			capacity.Desired = d.To
			engine.Applied(nil)
		}
		desired[i] = capacity.Desired
	}
	return nil
}

// trackingRule scales out to the newest load once the short window is all above
// the target, and in to the long window's peak once that is all below 90% of it.
func trackingRule(load []float64) []int {
	desired, capacity := make([]int, len(load)), firstCapacity
	var above, below int // minutes in a row
	for i, value := range load {
		above, below = above+1, below+1
		if value <= float64(capacity*loadPerUnit) {
			above = 0
		}
		if value*10 >= float64(capacity*loadPerUnit*9) {
			below = 0
		}
		if above >= shortWindow {
			capacity = unitsFor(value)
		} else if below >= longWindow {
			capacity = min(capacity, unitsFor(slices.Max(load[i+1-longWindow:i+1])))
		}
		desired[i] = capacity
	}
	return desired
}

// playKnative uses the stable and panic windows of Knative's autoscaler, without
// the locks, logging and metrics that surround them there.
func playKnative(load []float64, desired []int) error {
	short := aggregation.NewTimedFloat64Buckets(shortWindow*time.Minute, time.Minute)
	long := aggregation.NewTimedFloat64Buckets(longWindow*time.Minute, time.Minute)
	for i, value := range load {
		now := minute(i)
		short.Record(now, value)
		long.Record(now, value)
		desired[i] = unitsFor(max(short.WindowAverage(now), long.WindowAverage(now)))
	}
	return nil
}

// knativeRule serves the greater of the two windows' means.
func knativeRule(load []float64) []int {
	desired := make([]int, len(load))
	for i := range load {
		for _, minutes := range []int{shortWindow, longWindow} {
			window, sum := load[max(0, i+1-minutes):i+1], 0.0
			for _, value := range window {
				sum += value
			}
			desired[i] = max(desired[i], unitsFor(sum/float64(len(window))))
		}
	}
	return desired
}
