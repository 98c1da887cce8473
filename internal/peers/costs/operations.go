package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// How much more an operation may cost at a hundred times the size.
const (
	// hotGrowth is for those that a busy host makes all the time.
	hotGrowth = 2
	// flatGrowth is for the others whose cost must not follow the size.
	flatGrowth = 3
	// wholeGrowth is for those that read or return everything. Each item may cost
	// five times as much, since there is more to sort and it outgrows the caches.
	wholeGrowth = 500
)

// A script is repeated for mostRounds or, after fewestRounds, until it has had
// scriptTime. One with a whole operation is slow but steady, and needs fewer.
const (
	mostRounds        = 51
	fewestRounds      = 15
	fewestWholeRounds = 3
	scriptTime        = time.Second
)

// rig is a simulated world of one size, with a real store. Its clock stands
// still and its managers are stepped, so nothing runs but what is being timed.
type rig struct {
	*memory.World
	ctx      context.Context
	store    backend.Store
	managers []memory.Manager
	size     int
	serial   int

	operations []operation // in order of first call
	times      map[operation][]time.Duration
}

type operation struct {
	name   string
	growth float64
}

func newRig(b *bench, name string, size int) *rig {
	// A world cannot step a watch on a real store, so that is hidden.
	store := struct{ backend.Store }{b.open(name)}
	return &rig{World: memory.New(memory.Config{}), ctx: b.ctx, store: store, size: size}
}

// hot, flat and whole time one call of an operation of their kind.
func (r *rig) hot(name string, call func())   { r.time(operation{name, hotGrowth}, call) }
func (r *rig) flat(name string, call func())  { r.time(operation{name, flatGrowth}, call) }
func (r *rig) whole(name string, call func()) { r.time(operation{name, wholeGrowth}, call) }

func (r *rig) time(op operation, call func()) {
	start := time.Now()
	call()
	took := time.Since(start)
	if r.times[op] == nil {
		r.operations = append(r.operations, op)
	}
	r.times[op] = append(r.times[op], took)
}

func (r *rig) settle() { check(r.Settle(r.ctx, r.managers...)) }

func (r *rig) advance(d time.Duration) { check(r.Advance(r.ctx, d, r.managers...)) }

// fresh returns a name that has not been used.
func (r *rig) fresh() string {
	r.serial++
	return fmt.Sprintf("new-%06d", r.serial)
}

// compare builds rigs at the usual size and at ten and a hundred times that,
// and reports how the median time of each operation grows. A script calls some
// operations, and leaves its rig about as it found it. The sizes take turns, so
// that a busy moment on the machine falls on them alike, and each goes first in turn.
func compare[F any](b *bench, usual int, build func(*rig) F, scripts ...func(F)) {
	var (
		rigs     []*rig
		fixtures []F
	)
	for _, factor := range []int{1, 10, 100} {
		r := newRig(b, fmt.Sprint("times", factor), usual*max(factor/b.shrink, 1))
		rigs, fixtures = append(rigs, r), append(fixtures, build(r))
	}
	for _, script := range scripts {
		for _, r := range rigs {
			r.operations, r.times = nil, map[operation][]time.Duration{}
		}
		start, fewest := time.Now(), fewestRounds
		for round := 0; round < max(mostRounds/b.shrink, 1) && (round < fewest || time.Since(start) < scriptTime); round++ {
			for turn := range rigs {
				i := (round + turn) % len(rigs)
				script(fixtures[i])
				rigs[i].settle()
				rigs[i].ClearRecord()
			}
			if slices.ContainsFunc(rigs[0].operations, func(op operation) bool { return op.growth == wholeGrowth }) {
				fewest = fewestWholeRounds
			}
		}
		for _, op := range rigs[0].operations {
			var (
				medians []float64
				details []string
			)
			for _, r := range rigs {
				median := float64(percentile(r.times[op], 50)) / float64(time.Microsecond)
				medians, details = append(medians, median), append(details, fmt.Sprintf("%d: %.1f µs", r.size, median))
			}
			b.report(op.name, medians[2]/medians[0], "x", atMost(op.growth), strings.Join(details, ", "))
		}
	}
}

// percentile sorts the times, and returns one of them.
func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[len(times)*p/100]
}
