package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

const (
	replicas    = 3
	sessionTime = 200 * time.Millisecond
)

// acquire offers sessions to three running replicas of one pool, in turn and at
// a fixed rate however slowly they answer. Another replica releases each
// session, so the store sees twice the calls that are counted.
func acquire(b *bench) {
	world := memory.New(memory.Config{Clock: clock.New()})
	spec := poolSpec("browsers", 40_000/b.shrink)
	spec.SessionsPerInstance = 10
	var handles []*fleet.Pool
	for range replicas {
		m := must(fleet.New(fleet.Config{Store: b.open("shared"), Compute: world.Compute}))
		b.start(m.Run)
		handles = append(handles, must(m.PutPool(b.ctx, spec)))
	}
	check(handles[0].WaitSteady(b.ctx))

	for _, rate := range []int{1100, 5000} {
		latencies, took := offer(b, handles, rate, 6*rate/b.shrink)
		expect(must(handles[0].Status(b.ctx)).Pool.InUse, 0)
		name, details := fmt.Sprint("offered-", rate), fmt.Sprintf("%d calls, and as many releases", len(latencies))
		b.report(name+"/throughput", float64(len(latencies))/took.Seconds(), "calls/s", atLeast(1000), details)
		b.report(name+"/median", percentile(latencies, 50).Seconds()*1000, "ms", bound{}, details)
		b.report(name+"/p99", percentile(latencies, 99).Seconds()*1000, "ms", bound{}, details)
	}
}

// offer returns each call's time from when it was due, and the time until the
// last was answered. It checks that no two sessions hold a slot at once.
func offer(b *bench, handles []*fleet.Pool, rate, calls int) (latencies []time.Duration, took time.Duration) {
	type slot struct {
		instance string
		number   int
	}
	var (
		users errgroup.Group
		mu    sync.Mutex
		held  = map[slot]bool{}
		start = time.Now()
	)
	hold := func(s fleet.Session, taken bool) {
		mu.Lock()
		defer mu.Unlock()
		expect(held[slot{s.Instance, s.Slot}], !taken)
		held[slot{s.Instance, s.Slot}] = taken
		if taken {
			took = time.Since(start)
		}
	}
	latencies = make([]time.Duration, calls)
	for i := range calls {
		due := start.Add(time.Duration(i) * time.Second / time.Duration(rate))
		time.Sleep(time.Until(due))
		users.Go(func() error {
			return attempt(func() {
				session := must(handles[i%replicas].Acquire(b.ctx, fmt.Sprint("user-", i)))
				latencies[i] = time.Since(due)
				hold(session, true)
				b.sleep(sessionTime)
				hold(session, false)
				check(handles[(i+1)%replicas].Release(b.ctx, session))
			})
		})
	}
	check(users.Wait())
	return latencies, took
}
