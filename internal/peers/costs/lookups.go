package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func init() { register("lookups", lookups, inMemory) }

// slowProvider takes 50 ms over each call and counts those in flight. Like EC2,
// it announces nothing.
type slowProvider struct {
	backend.Compute

	mu             sync.Mutex
	inFlight, peak int
}

func (p *slowProvider) call() (done func()) {
	count := func(n int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.inFlight += n
		p.peak = max(p.peak, p.inFlight)
	}
	count(1)
	time.Sleep(50 * time.Millisecond)
	return func() { count(-1) }
}

func (p *slowProvider) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	defer p.call()()
	return p.Compute.Launch(ctx, req)
}

func (p *slowProvider) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	defer p.call()()
	return p.Compute.List(ctx, filter)
}

// lookups has 1,000 groups in three zones each boot one machine, in a minute.
func lookups(b *bench) {
	n, boot := 1000/b.shrink, time.Minute/time.Duration(b.shrink)
	var (
		mu       sync.Mutex
		launched = map[string]time.Time{}
		delays   []time.Duration
		ready    = make(chan struct{})
	)
	world := memory.New(memory.Config{Clock: clock.New(), BootTimeFunc: func(in backend.Instance) time.Duration {
		mu.Lock()
		defer mu.Unlock()
		launched[in.ID] = time.Now()
		return boot
	}})
	provider := &slowProvider{Compute: world.Compute}
	groups := must(fleet.New(fleet.Config{Store: b.open("lookups"), Compute: provider, OnEvent: func(e fleetkit.Event) {
		if change, ok := e.Detail.(fleetkit.InstanceChanged); ok && change.To == string(fleet.InService) {
			mu.Lock()
			defer mu.Unlock()
			delays = append(delays, e.Time.Sub(launched[change.ID])-boot)
			if len(delays) == n {
				close(ready)
			}
		}
	}}))
	for i := range n {
		must(groups.Put(b.ctx, fleet.Spec{Name: team(i), Min: 1, Max: 1, Zones: []string{fmt.Sprint("zone-", i%3)}}))
	}
	start := time.Now()
	b.start(groups.Run)
	select {
	case <-ready:
	case <-b.ctx.Done():
		check(b.ctx.Err())
	}
	took, calls := time.Since(start), len(world.Calls(memory.OpList))
	expect(world.Compute.Launched(), n)

	// EC2 allows 20 listings a second, after a burst of 100.
	b.report("listings", float64(calls), "calls", atMost(float64(100+20*int(took.Seconds()))), fmt.Sprintf("%d groups in %.0f s", n, took.Seconds()))
	provider.mu.Lock()
	defer provider.mu.Unlock()
	b.report("in-flight", float64(provider.peak), "calls", atMost(3*32+8), "32 launches to each zone, and the listings")
	// A group alone polls at an eighth of the time that it has waited.
	b.report("boot-noticed", slices.Max(delays).Seconds(), "s", atMost(boot.Seconds()/8+1), "the longest from running to in service")
}
