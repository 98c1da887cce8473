//go:build unix

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
)

const (
	rolloutName, rolloutNodes, rolloutCap = "patch", 5000, 100
	poolName, poolSlots, poolMax          = "desktops", 4, 240
	jobsName, jobSize                     = "jobs", 2
)

// declareWorkload puts a rollout, a group for synchronous launches, and a pool
// that wears its instances out. A policy acts only once a minute, so schedules
// also swing the pool every two seconds, at times to below what is in use.
func declareWorkload(ctx context.Context, h *host, epoch time.Time) (pool *fleet.Pool, jobs *fleet.Group, err error) {
	scaled := scaling.Spec{Resource: poolName, Generation: 1, Min: 120, Max: poolMax, Policies: []scaling.Policy{scaling.Buffer{Spare: 20}}}
	for i := range 200 {
		bounds := [][2]int{{160, poolMax}, {8, 32}, {100, 120}}[i%3]
		scaled.Schedules = append(scaled.Schedules, scaling.ScheduledAction{
			Name: fmt.Sprint("swing-", i), Min: scaling.At(bounds[0]), Max: scaling.At(bounds[1]),
			Schedule: epoch.UTC().Add(time.Duration(i+1) * 2 * time.Second).Format("at(2006-01-02T15:04:05)"),
		})
	}
	var errs [4]error
	pool, errs[0] = h.groups.PutPool(ctx, fleet.PoolSpec{
		Spec:     fleet.Spec{Name: poolName, Max: poolMax, Zones: []string{"a", "b", "c"}},
		Sessions: fleet.Sessions{SessionsPerInstance: poolSlots, ReplaceAfter: 8},
	})
	jobs, errs[1] = h.groups.Put(ctx, fleet.Spec{Name: jobsName, Max: 100_000})
	errs[2] = h.scaler.Put(ctx, scaled)
	errs[3] = h.assocs.Put(ctx, association.Spec{
		Name: rolloutName, Document: backend.Shell("true"), Target: prodTarget(), MaxConcurrency: ratecontrol.Count(rolloutCap),
	})
	return pool, jobs, errors.Join(errs[:]...)
}

// startClients has users and jobs arrive until stop is called, which then
// waits for those that have.
func (c *cluster) startClients() (stop func()) {
	ctx := c.t.Context()
	arriving, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	arrive := func(every time.Duration, client func(ctx context.Context, n int)) {
		clients.Go(func() {
			for n := 0; arriving.Err() == nil; n++ {
				clients.Go(func() { client(ctx, n) })
				time.Sleep(every)
			}
		})
	}
	arrive(40*time.Millisecond, c.user)
	arrive(300*time.Millisecond, c.job)
	stop = func() {
		cancel()
		clients.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

// user takes a session, checks later that it still stands, and releases it,
// each through any replica. A few keep theirs to the end.
func (c *cluster) user(ctx context.Context, n int) {
	id := fmt.Sprint("user-", n)
	session, err := call[fleet.Session](ctx, c.anyURL(), "acquire", id)
	if errors.Is(err, backend.ErrNoCapacity) {
		return
	}
	if err != nil { // it may exist, so the user has to see it through
		if session, err = insist[fleet.Session](ctx, c, "acquire", id); err != nil {
			return
		}
	}
	c.witness.granted(session)
	if n%50 == 0 && n < 1000 {
		return
	}
	time.Sleep(rand.N(3 * time.Second))
	if found, err := insist[fleet.Session](ctx, c, "session", id); ctx.Err() == nil && assert.NoError(c.t, err, "%+v was lost", session) {
		assert.Equal(c.t, session, found)
	}
	c.witness.givingBack(session)
	_, _ = insist[none](ctx, c, "release", session)
}

func (c *cluster) job(ctx context.Context, n int) {
	ids, err := insist[[]string](ctx, c, "launch", fleet.LaunchRequest{Capacity: jobSize, Token: fmt.Sprint("job-", n)})
	if ctx.Err() == nil && assert.NoError(c.t, err) {
		c.witness.jobLaunched(ids)
	}
}

// insist repeats a call on random replicas until it has a definite answer.
func insist[Out any](ctx context.Context, c *cluster, method string, in any) (Out, error) {
	for began := time.Now(); ; time.Sleep(100*time.Millisecond + rand.N(400*time.Millisecond)) {
		out, err := call[Out](ctx, c.anyURL(), method, in)
		if err == nil || errors.Is(err, backend.ErrNotFound) || ctx.Err() != nil {
			return out, err
		}
		if c.repeats.Add(1); time.Since(began) > patience {
			c.t.Errorf("%s %v never succeeded: %v", method, in, err)
			return out, err
		}
	}
}
