package integration_test

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// steppedPool is a live pool of 20 sessions that has booted, and its scaler.
type steppedPool struct {
	*testing.T
	*fleet.Pool
	compute *memory.Compute
	scaler  *scaling.Scaler
	advance func(time.Duration)
}

func newSteppedPool(t *testing.T, sessions fleet.Sessions) steppedPool {
	t.Helper()
	w := memory.New(memory.Config{Clock: clock.New(), BootTime: 10 * time.Minute})
	groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock, Seed: 1})
	require.NoError(t, err)
	scaler, err := scaling.New(scaling.Config{Resources: groups, Store: w.Store, Clock: w.Clock, Seed: 1})
	require.NoError(t, err)
	pool, err := groups.PutPool(t.Context(), fleet.PoolSpec{Spec: fleet.Spec{Name: "pool", Max: 100, Desired: 20}, Sessions: sessions})
	require.NoError(t, err)
	p := steppedPool{t, pool, w.Compute, scaler, func(d time.Duration) { require.NoError(t, w.Advance(t.Context(), d, groups, scaler)) }}
	p.advance(15 * time.Minute)
	return p
}

// stepAt adds the step while utilization compares so to 75%.
func (p steppedPool) stepAt(comparison scaling.Comparison, step scaling.Step, cooldown time.Duration) {
	require.NoError(p, p.scaler.Put(p.Context(), scaling.Spec{
		Resource: "pool", Max: 100,
		Policies: []scaling.Policy{scaling.Stepped{Name: "p", Steps: []scaling.Step{step}, Cooldown: cooldown}},
		Alarms:   []scaling.Alarm{{Name: "a", Metric: scaling.Utilization(), Comparison: comparison, Threshold: 75, OnFiring: []string{"p"}}},
	}))
}

func (p steppedPool) capacity() backend.Capacity {
	c, err := p.Capacity(p.Context())
	require.NoError(p, err)
	return c
}

func TestStepsGrowAFullPoolWhoseInstancesEndWithTheirSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newSteppedPool(t, fleet.Sessions{ReplaceAfter: 1})
		var sessions []fleet.Session
		for minute := range 90 { // one session ends each minute, so about ten replacements are always booting
			for user := 0; ; user++ {
				session, err := p.Acquire(t.Context(), strconv.Itoa(minute*100+user))
				if errors.Is(err, backend.ErrNoCapacity) {
					break
				}
				require.NoError(t, err)
				sessions = append(sessions, session)
			}
			require.NoError(t, p.Release(t.Context(), sessions[0]))
			if sessions = sessions[1:]; minute == 15 {
				p.stepAt(scaling.Above, scaling.Step{Lower: scaling.At(0), Amount: 2}, 0)
			}
			p.advance(time.Minute)
		}
		require.GreaterOrEqual(t, p.capacity().Desired, 24)
	})
}

func TestAStepReclaimsWholeIdleInstances(t *testing.T) {
	for inUse, instances := range map[int]int{1: 3, 13: 4} {
		synctest.Test(t, func(t *testing.T) {
			p := newSteppedPool(t, fleet.Sessions{SessionsPerInstance: 4})
			for user := range inUse {
				_, err := p.Acquire(t.Context(), strconv.Itoa(user))
				require.NoError(t, err)
			}
			p.stepAt(scaling.Below, scaling.Step{Upper: scaling.At(0), Amount: -6}, time.Hour)
			p.advance(10 * time.Minute)
			c := p.capacity()
			require.Equal(t, [3]int{12, instances, inUse}, [3]int{c.Desired, len(p.compute.Instances()), c.InUse})
		})
	}
}
