package integration_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// bufferedPool is a pool that a scaler holds at its demand and some spare.
type bufferedPool struct {
	*fleet.Pool
	t        *testing.T
	world    *memory.World
	managers []memory.Manager
}

func withBufferedPool(t *testing.T, spec fleet.PoolSpec, spare int, test func(*testing.T, *bufferedPool)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := memory.New(memory.Config{Clock: clock.New(), BootTime: time.Minute})
		groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock})
		require.NoError(t, err)
		scaler, err := scaling.New(scaling.Config{Resources: groups, Store: w.Store, Clock: w.Clock})
		require.NoError(t, err)
		spec.Name, spec.Max = "pool", 20
		pool, err := groups.PutPool(t.Context(), spec)
		require.NoError(t, err)
		require.NoError(t, scaler.Put(t.Context(), scaling.Spec{Resource: "pool", Max: 20, Policies: []scaling.Policy{scaling.Buffer{Spare: spare}}}))
		p := &bufferedPool{pool, t, w, []memory.Manager{groups, scaler}}
		p.advance(3 * time.Minute)
		test(t, p)
	})
}

func (p *bufferedPool) advance(d time.Duration) {
	require.NoError(p.t, p.world.Advance(p.t.Context(), d, p.managers...))
}

// take gets a slot that is free now.
func (p *bufferedPool) take(id string) fleet.Session {
	session, err := p.Acquire(p.t.Context(), id)
	require.NoError(p.t, err)
	return session
}

// await lets time pass, within which a waiting session must get its slot.
func (p *bufferedPool) await(id string, d time.Duration) fleet.Session {
	go func() { _, _ = p.AcquireWith(p.t.Context(), id, fleet.AcquireOptions{Wait: true}) }()
	p.advance(d)
	session, err := p.Session(p.t.Context(), id)
	require.NoError(p.t, err)
	return session
}

func (p *bufferedPool) end(session fleet.Session) {
	require.NoError(p.t, p.Release(p.t.Context(), session))
}

func TestSlotsThatNobodyCanUseDoNotStarveAWaiter(t *testing.T) {
	spec := fleet.PoolSpec{
		Spec:     fleet.Spec{Min: 1, Markets: fleet.Markets{SpotPercent: 100}},
		Sessions: fleet.Sessions{SessionsPerInstance: 4, ReplaceAfter: 4},
	}
	for name, strand := range map[string]func(*bufferedPool, fleet.Session) error{
		"spent": func(p *bufferedPool, _ fleet.Session) error {
			for range 3 {
				p.end(p.take("brief"))
			}
			return nil
		},
		"discarded": func(p *bufferedPool, _ fleet.Session) error { return p.Discard(p.t.Context(), p.take("brief")) },
		"cordoned":  func(p *bufferedPool, long fleet.Session) error { return p.Cordon(p.t.Context(), long.Instance) },
		"cordoned and idle": func(p *bufferedPool, long fleet.Session) error {
			p.end(long)
			return p.Cordon(p.t.Context(), long.Instance)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withBufferedPool(t, spec, 0, func(t *testing.T, p *bufferedPool) {
				long := p.take("long")
				require.NoError(t, strand(p, long))
				waiter := p.await("waiter", 5*time.Minute)
				instance, _ := p.world.Compute.Instance(waiter.Instance)
				assert.Equal(t, backend.Spot, instance.Market)

				p.end(long)
				p.end(waiter)
				if name == "cordoned and idle" { // It is kept until then, since the desired capacity never leaves the minimum.
					require.NoError(t, p.Uncordon(t.Context(), long.Instance))
				}
				p.advance(5 * time.Minute)
				assert.Len(t, p.world.Compute.Instances(), 1)
				assert.Equal(t, 2, p.world.Compute.Launched())
			})
		})
	}
}

func TestABufferedPoolLaunchesOneCleanInstancePerJob(t *testing.T) {
	for name, spare := range map[string]int{"no spare": 0, "two spare": 2} {
		t.Run(name, func(t *testing.T) {
			withBufferedPool(t, fleet.PoolSpec{Sessions: fleet.Sessions{ReplaceAfter: 1}}, spare, func(t *testing.T, p *bufferedPool) {
				const jobs = 6
				for job := range jobs {
					p.end(p.await("job", 5*time.Minute+time.Duration(job)*11*time.Second))
					p.advance(3 * time.Minute)
				}
				assert.Equal(t, jobs+spare, p.world.Compute.Launched())
				assert.Len(t, p.world.Compute.Instances(), spare)
			})
		})
	}
}

func TestSessionsThatACallerEndsByForceAreNotDemand(t *testing.T) {
	for name, force := range map[string]func(*bufferedPool, string) error{
		"terminate": func(p *bufferedPool, id string) error {
			return p.Terminate(p.t.Context(), id, fleet.TerminateOptions{Force: true})
		},
		"detach": func(p *bufferedPool, id string) error {
			return p.Detach(p.t.Context(), id, fleet.DetachOptions{Force: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			withBufferedPool(t, fleet.PoolSpec{Sessions: fleet.Sessions{ReplaceAfter: 2}}, 0, func(t *testing.T, p *bufferedPool) {
				require.NoError(t, force(p, p.await("stuck", 2*time.Minute).Instance))
				capacity, err := p.Capacity(t.Context())
				require.NoError(t, err)
				assert.Zero(t, capacity.Demand)
				p.advance(5 * time.Minute)
				assert.Equal(t, 1, p.world.Compute.Launched())
			})
		})
	}
}

func TestAJobDoesNotWaitForTheScalersPeriodAfterSetDesired(t *testing.T) {
	withBufferedPool(t, fleet.PoolSpec{}, 0, func(t *testing.T, p *bufferedPool) {
		p.advance(5 * time.Second)
		require.NoError(t, p.SetDesired(t.Context(), 0))
		p.advance(5 * time.Second)
		go func() { _, _ = p.AcquireWith(t.Context(), "job", fleet.AcquireOptions{Wait: true}) }()
		synctest.Wait()
		p.advance(2 * time.Second)
		assert.Equal(t, 1, p.world.Compute.Launched())
	})
}
