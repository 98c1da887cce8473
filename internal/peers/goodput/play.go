package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// jumpClock moves only when it is told to. Unlike clock.Mock it does not sleep
// as it moves, and it has no timers: the world's scheduler needs none.
type jumpClock struct {
	clock.Clock
	elapsed atomic.Int64
}

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func (c *jumpClock) Now() time.Time                  { return epoch.Add(time.Duration(c.elapsed.Load())) }
func (c *jumpClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *jumpClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }
func (c *jumpClock) Add(d time.Duration)             { c.elapsed.Add(int64(d)) }

// machine is the life of one instance. Times count from the epoch.
type machine struct {
	launched, ended time.Duration // ended is zero while it lives
	finishedJob     bool
}

// record is what happened in a run.
type record struct {
	mu               sync.Mutex
	machines         map[string]*machine
	finished         []time.Duration // the end of each job
	refused, atQuota []time.Duration // requests that launched nothing
}

func (r *record) machine(id string) *machine {
	if r.machines[id] == nil {
		r.machines[id] = new(machine)
	}
	return r.machines[id]
}

func (r *record) onEvent(e fleetkit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := e.Time.Sub(epoch)
	switch d := e.Detail.(type) {
	case fleetkit.InstanceChanged:
		if d.From == "" {
			r.machine(d.ID).launched = at
		} else if d.To == string(fleet.Terminated) {
			r.machine(d.ID).ended = at
		}
	case fleetkit.LaunchFinished:
		if d.Launched == 0 && errors.Is(d.Err, backend.ErrQuota) {
			r.atQuota = append(r.atQuota, at)
		} else if d.Launched == 0 {
			r.refused = append(r.refused, at)
		}
	}
}

// play runs a real manager through a scenario.
func play(ctx context.Context, s scenario, seed uint64) (*record, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var faulty atomic.Bool
	r := &record{machines: map[string]*machine{}}
	world := memory.New(memory.Config{Clock: &jumpClock{Clock: clock.NewMock()}, BootTime: bootTime})
	groups, err := fleet.New(fleet.Config{
		Compute: world.Compute, Store: world.Store, Clock: world.Clock, Seed: seed, OnEvent: r.onEvent, Logger: slog.New(slog.DiscardHandler),
		Hooks: map[string]fleet.HookFunc{"register": func(_ context.Context, in fleet.Instance, _ fleet.Hook) error {
			if faulty.Load() && slices.Contains(s.hookFails, in.Zone) {
				return errors.New("the registry is down")
			}
			return nil
		}},
	})
	if err != nil {
		return nil, err
	}
	pools, next := max(s.pools, 1), jobLengths(seed)
	for i := range pools {
		pool, err := groups.PutPool(ctx, poolSpec(fmt.Sprint("pool-", i), slots/pools))
		if err != nil {
			return nil, err
		}
		for client := range 2 * slots / pools {
			world.Go(ctx, func(ctx context.Context) { r.runJobs(ctx, world, pool, client, next) })
		}
	}
	if err := world.Advance(ctx, faultStart, groups); err != nil {
		return nil, err
	}
	lift := world.Inject(s.faults...)
	world.Compute.SetQuota(s.quota)
	faulty.Store(true)
	if err := world.Advance(ctx, s.faultEnd()-faultStart, groups); err != nil {
		return nil, err
	}
	lift()
	world.Compute.SetQuota(0)
	faulty.Store(false)
	return r, world.Advance(ctx, 2*settling, groups)
}

func poolSpec(name string, size int) fleet.PoolSpec {
	spec := fleet.Spec{
		Name: name, Min: size, Max: size, Zones: zones, Hooks: []fleet.Hook{{Name: "register", Func: "register"}},
		Markets: fleet.Markets{SpotPercent: 100, SpotFallback: true},
	}
	for _, name := range types {
		spec.Types = append(spec.Types, fleet.InstanceType{Name: name})
	}
	return fleet.PoolSpec{Spec: spec, Sessions: fleet.Sessions{ReplaceAfter: 1}}
}

// runJobs runs one job after another. A job is done if its machine still runs at its end.
func (r *record) runJobs(ctx context.Context, world *memory.World, pool *fleet.Pool, client int, next func() time.Duration) {
	for n := 0; ; n++ {
		session, err := pool.AcquireWith(ctx, fmt.Sprint(client, "-", n), fleet.AcquireOptions{Wait: true})
		if err != nil || ctx.Err() != nil || world.Sleep(ctx, next()) != nil {
			return
		}
		if in, _ := world.Compute.Instance(session.Instance); in.State == backend.Running {
			r.mu.Lock()
			r.finished, r.machine(in.ID).finishedJob = append(r.finished, world.Clock.Since(epoch)), true
			r.mu.Unlock()
		}
		if pool.Release(ctx, session) != nil {
			return
		}
	}
}
