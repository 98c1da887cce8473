package integration_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

// TestReplayOfJobsPredictsALivePool runs a day of jobs on a real pool and scaler,
// replays the pool's own history, and compares waits, cost and launches.
func TestReplayOfJobsPredictsALivePool(t *testing.T) {
	testenv.Long(t)
	goal := scaling.ServiceLevel{Served: 95, Within: 10 * time.Second}
	for name, c := range map[string]struct {
		policy    scaling.Policy
		singleUse bool
	}{
		"a buffer":              {scaling.Buffer{Spare: 2}, false},
		"a goal, used once":     {goal, true},
		"a goal, used and kept": {goal, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				opts := replay.Options{Boot: time.Minute, SingleUse: c.singleUse, Learning: -1}
				spec := scaling.Spec{Resource: "runners", Max: 200, Policies: []scaling.Policy{c.policy}}
				live := startJobPool(t, spec, opts)
				late, hours := live.run(t, dayOfJobs(time.Now(), 1))

				jobs, err := jobLog(t.Context(), live.pool)
				require.NoError(t, err)
				predicted, err := replay.RunJobs(spec, jobs, opts)
				require.NoError(t, err)
				t.Logf("%d jobs; live and replayed: late %.2f%% and %.2f%%, instance-hours %.1f and %.1f, launches %d and %d",
					len(jobs), late, predicted.Late, hours, predicted.InstanceHours, live.world.Compute.Launched(), predicted.Launches)
				assert.Positive(t, late, "the day must be hard enough to tell the two apart")
				assert.InDelta(t, predicted.Late, late, 0.75+predicted.Late/20)
				assert.InEpsilon(t, predicted.InstanceHours, hours, 0.02)
				assert.InEpsilon(t, predicted.Launches, live.world.Compute.Launched(), 0.1)
			})
		})
	}
}

func TestPrimingFromJobsGivesALivePoolItsSparesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, opts := t.Context(), replay.Options{Boot: time.Minute, SingleUse: true}
		spec := scaling.Spec{Resource: "runners", Max: 200, Policies: []scaling.Policy{scaling.ServiceLevel{Served: 95, Within: 10 * time.Second}}}
		live := startJobPool(t, spec, opts)
		time.Sleep(time.Minute)
		require.Empty(t, live.world.Compute.Instances())

		today := time.Now().Add(-12 * time.Hour) // so that it is noon for the jobs
		jobs := slices.Concat(dayOfJobs(today.AddDate(0, 0, -2), 1), dayOfJobs(today.AddDate(0, 0, -1), 2))
		require.NoError(t, replay.Prime(ctx, live.scaler, "runners", jobs, opts))
		time.Sleep(2 * time.Minute)
		assert.GreaterOrEqual(t, len(live.world.Compute.Instances()), 3)
		status, err := live.scaler.Get(ctx, "runners")
		require.NoError(t, err)
		assert.Contains(t, status.Latest.Reason, "(measured)")
	})
}

// jobLog turns a pool's history into jobs.
func jobLog(ctx context.Context, pool *fleet.Pool) (jobs []replay.Job, err error) {
	for cursor := fleetkit.Cursor(""); ; {
		page, err := pool.SessionHistory(ctx, "", cursor)
		if err != nil {
			return nil, err
		}
		for _, s := range page.Items {
			if !s.Started.IsZero() {
				jobs = append(jobs, replay.Job{Start: s.Asked, Length: s.Ended.Sub(s.Started)})
			}
		}
		cursor = page.Next
		if cursor == "" {
			return jobs, nil
		}
	}
}

// dayOfJobs returns bursts of up to four jobs, five times as often by day as by night.
func dayOfJobs(midnight time.Time, seed uint64) (jobs []replay.Job) {
	random := rand.New(rand.NewPCG(seed, 2))
	for second := 0; second < 24*3600; second += 1 + int(random.ExpFloat64()*150) {
		if hour := second / 3600; second == 0 || hour >= 8 && hour < 18 || random.IntN(5) == 0 {
			for range 1 + random.IntN(4) {
				jobs = append(jobs, replay.Job{Start: midnight.Add(time.Duration(second) * time.Second), Length: time.Duration(30+random.IntN(600)) * time.Second})
			}
		}
	}
	return jobs
}

type liveJobPool struct {
	world  *memory.World
	pool   *fleet.Pool
	scaler *scaling.Scaler
}

func startJobPool(t *testing.T, spec scaling.Spec, opts replay.Options) liveJobPool {
	t.Helper()
	ctx, w := t.Context(), memory.New(memory.Config{Clock: clock.New(), BootTime: opts.Boot})
	groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Seed: 1})
	require.NoError(t, err)
	scaler, err := scaling.New(scaling.Config{Resources: groups, Store: w.Store, Seed: 1})
	require.NoError(t, err)
	poolSpec := fleet.PoolSpec{Spec: fleet.Spec{Name: spec.Resource, Max: spec.Max}}
	if opts.SingleUse {
		poolSpec.ReplaceAfter = 1
	}
	pool, err := groups.PutPool(ctx, poolSpec)
	require.NoError(t, err)
	require.NoError(t, scaler.Put(ctx, spec))

	var running sync.WaitGroup
	running.Go(func() { _ = groups.Run(ctx) })
	running.Go(func() { _ = scaler.Run(ctx) })
	t.Cleanup(running.Wait)
	return liveJobPool{w, pool, scaler}
}

// run returns the percentage of jobs that waited over 10 seconds, and the
// instance-hours that the provider ran.
func (l liveJobPool) run(t *testing.T, jobs []replay.Job) (late, hours float64) {
	t.Helper()
	ctx, waits := t.Context(), make([]time.Duration, len(jobs))
	var running sync.WaitGroup
	for i, job := range jobs {
		running.Go(func() {
			time.Sleep(time.Until(job.Start))
			session, err := l.pool.AcquireWith(ctx, strconv.Itoa(i), fleet.AcquireOptions{Wait: true})
			if assert.NoError(t, err) {
				waits[i] = time.Since(job.Start)
				time.Sleep(job.Length)
				assert.NoError(t, l.pool.Release(ctx, session))
			}
		})
	}
	const step = 7 * time.Second
	for end := jobs[len(jobs)-1].Start.Add(5 * time.Minute); time.Now().Before(end); time.Sleep(step) {
		hours += step.Hours() * float64(len(l.world.Compute.Instances()))
		l.world.ClearRecord()
	}
	running.Wait()
	for _, wait := range waits {
		if wait > 10*time.Second {
			late += 100 / float64(len(jobs))
		}
	}
	return late, hours
}
