package integration_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

// TestReplayPredictsALivePool plays one day of demand through a real scaler and
// pool, and through replay, and compares what each served and paid for.
func TestReplayPredictsALivePool(t *testing.T) {
	testenv.Long(t)
	const boot = 5 * time.Minute
	steps := scaling.Spec{
		Policies: []scaling.Policy{
			scaling.Stepped{Name: "grow", Adjustment: scaling.ByPercent, Steps: []scaling.Step{{Lower: scaling.At(0), Amount: 25}}, Cooldown: 2 * time.Minute},
			scaling.Stepped{Name: "shrink", Adjustment: scaling.ByPercent, Steps: []scaling.Step{{Upper: scaling.At(0), Amount: -20}}},
		},
		Alarms: []scaling.Alarm{
			{Name: "busy", Metric: scaling.Utilization(), Comparison: scaling.Above, Threshold: 90, Periods: 2, OnFiring: []string{"grow"}},
			{Name: "quiet", Metric: scaling.Utilization(), Comparison: scaling.Below, Threshold: 50, Periods: 10, OnFiring: []string{"shrink"}},
		},
		Schedules: []scaling.ScheduledAction{
			{Name: "morning", Schedule: "cron(0 8 * * ? *)", Min: scaling.At(20)},
			{Name: "evening", Schedule: "cron(0 18 * * ? *)", Min: scaling.At(1)},
		},
	}
	for name, spec := range map[string]scaling.Spec{
		"tracking": {Policies: []scaling.Policy{scaling.Tracking{Target: 85}}},
		"buffer":   {Policies: []scaling.Policy{scaling.Buffer{Spare: 1}}},
		"steps":    steps,
	} {
		spec.Resource, spec.Min, spec.Max = "pool", 1, 500
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				trace := replay.Trace{Demand: replayWorkingDay()}
				var live []replay.Minute
				trace.Start, live = replayLive(t, spec, trace.Demand, boot)
				predicted, err := replay.Run(spec, trace, replay.Options{Boot: boot, Learning: -1})
				require.NoError(t, err)

				var demand, unserved, paid float64
				for _, m := range live {
					demand, unserved, paid = demand+float64(m.Demand), unserved+float64(m.Unserved()), paid+float64(m.Ready+m.Booting)
				}
				t.Logf("unserved %.3f%% live, %.3f%% replayed; instance-hours %.1f live, %.1f replayed",
					100*unserved/demand, predicted.Unserved, paid/60, predicted.InstanceHours)
				assert.Positive(t, unserved, "the day must be hard enough to tell the two apart")
				assert.InDelta(t, predicted.Unserved, 100*unserved/demand, 0.05)
				assert.InEpsilon(t, predicted.InstanceHours, paid/60, 0.01)
			})
		})
	}
}

// replayWorkingDay returns the demand in each minute of a day with two peaks.
func replayWorkingDay() []int {
	random, noise := rand.New(rand.NewPCG(1, 2)), 0.0
	peak := func(hour, at, width float64) float64 { return math.Exp(-(hour - at) * (hour - at) / (width * width)) }
	demand := make([]int, 24*60)
	for t := range demand {
		hour := float64(t) / 60
		noise = 0.95*noise + 0.015*random.NormFloat64()
		demand[t] = int((5 + 60*peak(hour, 10, 1) + 40*peak(hour, 15, 2)) * (1 + noise))
	}
	return demand
}

// replayLive serves the demand from a real pool, and returns when the day began
// and what the provider was running in the middle of each minute.
func replayLive(t *testing.T, spec scaling.Spec, demand []int, boot time.Duration) (time.Time, []replay.Minute) {
	ctx, w := t.Context(), memory.New(memory.Config{Clock: clock.New(), BootTime: boot})
	groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Seed: 1})
	require.NoError(t, err)
	// A curve has no times within a minute, so the pool's own reaction is left out.
	onceAMinute := backend.ResourcesFunc(func(ctx context.Context, name string) (backend.Scalable, error) {
		pool, err := groups.Scalable(ctx, name)
		return struct{ backend.Scalable }{pool}, err
	})
	scaler, err := scaling.New(scaling.Config{Resources: onceAMinute, Store: w.Store, Seed: 1})
	require.NoError(t, err)
	pool, err := groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: spec.Resource, Max: spec.Max, Desired: demand[0]}})
	require.NoError(t, err)
	require.NoError(t, w.Advance(ctx, time.Hour, groups))

	var (
		start    = time.Now()
		sessions []fleet.Session
		minutes  []replay.Minute
	)
	for minute, wanted := range demand {
		require.NoError(t, w.Advance(ctx, 30*time.Second, groups, scaler))
		for ; len(sessions) > wanted; sessions = sessions[:len(sessions)-1] {
			require.NoError(t, pool.Release(ctx, sessions[len(sessions)-1]))
		}
		// Those who are refused ask again the next minute, under the same ID.
		for user := len(sessions); user < wanted; user++ {
			session, err := pool.Acquire(ctx, strconv.Itoa(user))
			if !errors.Is(err, backend.ErrNoCapacity) {
				require.NoError(t, err)
				sessions = append(sessions, session)
			}
		}
		// Only what a session got counts as ready; the rest is merely paid for.
		minutes = append(minutes, replay.Minute{Demand: wanted, Ready: len(sessions), Booting: len(w.Compute.Instances()) - len(sessions)})
		require.NoError(t, w.Advance(ctx, 30*time.Second, groups, scaler))
		if minute == 0 {
			require.NoError(t, scaler.Put(ctx, spec))
		}
		w.ClearRecord()
	}
	return start, minutes
}
