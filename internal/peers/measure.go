package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// contender is one way of doing a row's work.
type contender struct {
	name string
	// round does the work once. It wraps what is to be timed in timed, and
	// checks the answers outside it.
	round func(timed func(func())) error
}

// race gives each contender the same number of rounds, in turn, so that a busy
// moment on the machine falls on them alike. A cost is the median round's time
// per operation, in units of unit. The first contender is fleetkit.
func race(ctx context.Context, rounds, operations int, unit time.Duration, contenders ...contender) (ours float64, peers []figure, err error) {
	times := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, c := range contenders {
			if err := ctx.Err(); err != nil {
				return 0, nil, err
			}
			runtime.GC() // nobody pays for another's garbage
			var total time.Duration
			err := c.round(func(work func()) {
				start := time.Now()
				work()
				total += time.Since(start)
			})
			if err != nil {
				return 0, nil, fmt.Errorf("%s: %w", c.name, err)
			}
			times[i] = append(times[i], total)
		}
	}
	figures := make([]figure, len(contenders))
	for i, c := range contenders {
		slices.Sort(times[i])
		figures[i] = figure{c.name, float64(times[i][rounds/2]) / float64(unit) / float64(operations)}
	}
	return figures[0].cost, figures[1:], nil
}

// heapOf returns how many bytes of heap the result of build keeps alive.
func heapOf[T any](build func() (T, error)) (float64, error) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := live()
	built, err := build()
	after := live()
	runtime.KeepAlive(built)
	return after - before, err
}

// sameSet checks an answer, in any order, against the sorted right one.
func sameSet(got, want []string) error {
	if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		return fmt.Errorf("wrong answer: %d names, which are not the %d expected", len(got), len(want))
	}
	return nil
}
