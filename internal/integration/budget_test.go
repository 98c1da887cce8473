package integration_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

const budgetLimit = 48

// budgetPools have 6 shares between them, so each share is 8 units.
var budgetPools = map[string]fleet.BudgetShare{
	"a": {Name: "cpus", Share: 1, Cost: 1},
	"b": {Name: "cpus", Share: 1, Cost: 2},
	"c": {Name: "cpus", Share: 2, Cost: 2},
	"d": {Name: "cpus", Share: 2, Cost: 4},
}

// meteredCompute checks the budget against the machines after every launch.
type meteredCompute struct {
	*memory.Compute
	mu   sync.Mutex
	peak int
}

func (c *meteredCompute) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	result, err := c.Compute.Launch(ctx, req)
	_, total := c.units()
	c.peak = max(c.peak, total)
	return result, err
}

func (c *meteredCompute) units() (byPool map[string]int, total int) {
	byPool = map[string]int{}
	for _, in := range c.Instances() {
		name := in.Tags[fleet.TagGroup]
		byPool[name] += budgetPools[name].Cost
		total += budgetPools[name].Cost
	}
	return byPool, total
}

// severableStore commits nothing once it is severed, so its replica ends as a
// killed process does: in the middle of its work, and with no hand-over.
type severableStore struct {
	*postgres.Store
	severed atomic.Bool
}

func (s *severableStore) Update(ctx context.Context, partition string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	return s.Store.Update(ctx, partition, since, func(changes backend.Changes) (*backend.Commit, error) {
		if s.severed.Load() {
			return nil, errors.New("killed")
		}
		return decide(changes)
	})
}

type budgetReplica struct {
	ctx    context.Context
	groups *fleet.Manager
	kill   func()
}

func startBudgetReplica(t *testing.T, server *testenv.Postgres, compute backend.Compute) *budgetReplica {
	store := &severableStore{Store: openPostgres(t, server, "fleetkit")}
	groups, err := fleet.New(fleet.Config{Store: store, Compute: compute, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, groups.PutBudget(ctx, fleet.Budget{Name: "cpus", Limit: budgetLimit}))
	for name, share := range budgetPools {
		size := 24 / share.Cost
		_, err := groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: name, Min: size, Max: size, Budget: share}, Sessions: fleet.Sessions{ReplaceAfter: 1}})
		require.NoError(t, err)
	}
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, groups.Run(ctx)) })
	t.Cleanup(running.Wait)
	return &budgetReplica{ctx, groups, func() { store.severed.Store(true); cancel() }}
}

func TestFourPoolsShareABudgetWhileReplicasAreKilled(t *testing.T) {
	testenv.Long(t)
	server := testenv.NewPostgres(t)
	compute := &meteredCompute{Compute: memory.New(memory.Config{Clock: clock.New(), BootTime: 200 * time.Millisecond}).Compute}
	var replicas [3]atomic.Pointer[budgetReplica]
	for i := range replicas {
		replicas[i].Store(startBudgetReplica(t, server, compute))
	}

	// onPool repeats a call, on any replica, until it succeeds or the test ends.
	onPool := func(name string, call func(context.Context, *fleet.Pool) error) {
		for t.Context().Err() == nil {
			r := replicas[rand.N(len(replicas))].Load()
			if pool, err := r.groups.Pool(r.ctx, name); err == nil && call(r.ctx, pool) == nil {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	var (
		clients sync.WaitGroup
		jobs    atomic.Int64
	)
	t.Cleanup(clients.Wait)
	for name, share := range budgetPools {
		for client := range 24 / share.Cost {
			clients.Go(func() {
				for n := 0; t.Context().Err() == nil; n++ {
					var session fleet.Session
					onPool(name, func(ctx context.Context, p *fleet.Pool) (err error) {
						session, err = p.AcquireWith(ctx, fmt.Sprint(client, "-", n), fleet.AcquireOptions{Wait: true})
						return err
					})
					select {
					case <-time.After(4*time.Second + rand.N(4*time.Second)):
						jobs.Add(1)
					case <-t.Context().Done():
					}
					onPool(name, func(ctx context.Context, p *fleet.Pool) error { return p.Release(ctx, session) })
				}
			})
		}
	}

	time.Sleep(10 * time.Second) // The first pools to be put took more than their shares.
	sums, total, samples, kills := map[string]float64{}, 0.0, 0.0, 0
	for end, nextKill := time.Now().Add(50*time.Second), time.Now(); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(nextKill) {
			i := rand.N(len(replicas))
			replicas[i].Load().kill()
			replicas[i].Store(startBudgetReplica(t, server, compute))
			nextKill, kills = time.Now().Add(5*time.Second+rand.N(10*time.Second)), kills+1
		}
		byPool, units := compute.units()
		for name, n := range byPool {
			sums[name] += float64(n)
		}
		total, samples = total+float64(units), samples+1
	}

	compute.mu.Lock()
	defer compute.mu.Unlock()
	t.Logf("%d kills, %d jobs; at most %d of %d units, and %.1f%% on average", kills, jobs.Load(), compute.peak, budgetLimit, 100*total/samples/budgetLimit)
	assert.LessOrEqual(t, compute.peak, budgetLimit)
	assert.GreaterOrEqual(t, total/samples, 0.95*budgetLimit)
	assert.Greater(t, jobs.Load(), int64(100), "the machines were working")
	for name, share := range budgetPools {
		t.Logf("pool %s had %.2f units for a share of %d", name, sums[name]/samples, 8*share.Share)
		assert.InEpsilon(t, 8*share.Share, sums[name]/samples, 0.1, name)
	}
}
