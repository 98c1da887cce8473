package fleet_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// following returns a pool of up to 100 that follows a rule.
func (h *host) following(sessions fleet.Sessions, rule backend.DemandRule) *fleet.Pool {
	p := h.pool(fleet.Spec{Max: 100}, sessions)
	rule.Max = 100
	h.ok(p.FollowDemand(fleetkit.WithActor(h.ctx, "the scaler"), rule))
	h.boot()
	return p
}

func TestEachSingleUseJobCostsOneLaunchAndIsGivenItAtOnce(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{ReplaceAfter: 1}, backend.DemandRule{IdleTime: time.Minute})
		var jobs []*waiter
		for i := range 20 {
			jobs = append(jobs, h.waitFor(p, strconv.Itoa(i), fleet.AcquireOptions{}))
			require.Equal(t, i+1, h.Compute.Launched())
		}
		assert.Contains(t, h.activities()[0].Reason, "the scaler, at a demand of")
		h.boot()
		for _, job := range jobs {
			h.ok(p.Release(h.ctx, job.session))
			h.advance(time.Second)
		}
		h.advance(10 * time.Minute)
		assert.Equal(t, 20, h.Compute.Launched())
		assert.Empty(t, h.alive())
	})
}

func TestACancelledWaitLaunchesNothingMore(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{ReplaceAfter: 1}, backend.DemandRule{})
		h.waitFor(p, "job", fleet.AcquireOptions{}).cancel()
		h.advance(10 * time.Second)
		assert.Empty(t, h.alive())
		assert.Equal(t, 1, h.Compute.Launched())
	})
}

func TestAReusableInstanceIsKeptForTheIdleTimeAndAQuietPoolCommitsNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{Spare: 1, IdleTime: 8 * time.Minute})
		s := must(p.Acquire(h.ctx, "s"))
		h.boot()
		h.ok(p.Release(h.ctx, s))
		h.advance(7 * time.Minute)
		h.restart()
		h.advance(59 * time.Second)
		assert.Len(t, h.alive(), 2)
		h.advance(2 * time.Minute)
		assert.Len(t, h.alive(), 1)

		before := must(h.Store.Partitions(h.ctx, "fleet/"))
		h.advance(time.Hour)
		assert.Equal(t, before, must(h.Store.Partitions(h.ctx, "fleet/")))
	})
}

func TestARuleRestsWhilePoliciesAreSuspendedAndEndsWithSetDesired(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{Spare: 2})
		h.ok(p.Suspend(h.ctx, fleet.ProcessPolicies))
		must(p.Acquire(h.ctx, "a"))
		assert.Equal(t, 2, h.status().Desired)
		h.ok(p.Resume(h.ctx, fleet.ProcessPolicies))
		assert.Equal(t, 3, h.status().Desired)
		h.ok(p.SetDesired(h.ctx, 9))
		must(p.Acquire(h.ctx, "b"))
		assert.Equal(t, 9, h.status().Desired)
		assert.Zero(t, must(p.Capacity(h.ctx)).Rule)
	})
}

func TestAClientThatSeldomRetriesIsServed(t *testing.T) {
	for _, pause := range []time.Duration{90 * time.Second, 3 * time.Minute, 14 * time.Minute} {
		simulate(t, memory.Config{BootTime: 5 * time.Minute}, func(t *testing.T, h *host) {
			p := h.following(fleet.Sessions{}, backend.DemandRule{})
			began := h.Clock.Now()
			for _, err := p.Acquire(h.ctx, "s"); err != nil; _, err = p.Acquire(h.ctx, "s") {
				require.Less(t, h.Clock.Since(began), 5*time.Minute+2*pause)
				h.advance(pause)
			}
			assert.Equal(t, 2, h.Compute.Launched())
		})
	}
}

func TestArrivalsAndLateSessionsAreCountedOnce(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{Spare: 1, Within: 10 * time.Second})
		must(p.Acquire(h.ctx, "prompt"))
		h.waitFor(p, "late", fleet.AcquireOptions{})
		for range 5 {
			_, _ = p.Acquire(h.ctx, "retrying")
			h.advance(20 * time.Second)
		}
		capacity := must(p.Capacity(h.ctx))
		assert.Equal(t, []int64{3, 3, 2}, []int64{int64(capacity.InUse), capacity.Arrivals, capacity.Late})
	})
}

func TestAnnouncedSessionsFindTheirCapacityReadyAndAreNotCountedTwice(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{ReplaceAfter: 1}, backend.DemandRule{Spare: 1})
		h.ok(p.Expect(h.ctx, fleet.Expectation{Name: "class", Sessions: 10, From: h.Clock.Now().Add(time.Hour)}))
		h.advance(58 * time.Minute)
		assert.Len(t, h.alive(), 1)
		h.advance(2 * time.Minute)
		h.fill(p, 7)
		h.settle()
		assert.Equal(t, 11, h.Compute.Launched())
		assert.Equal(t, 3, h.status().Pool.Expected)
		h.advance(11 * time.Minute)
		assert.Len(t, h.alive(), 8)
	})
}

func TestSessionsLostToAFailureAreStillDemand(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{Spare: 5})
		h.fill(p, 5)
		h.boot()
		h.Compute.Kill(h.alive()...)
		h.advance(90 * time.Second)
		assert.Equal(t, 10, h.status().Pool.Available)
		h.fill(p, 2)
		assert.Equal(t, 5, h.status().Pool.Demand)
		h.advance(5 * time.Minute)
		assert.Equal(t, 7, h.status().Desired)
	})
}

func TestAnOverrideOutlivesARestartBindsTheRuleAndEndsByItself(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{Spare: 1})
		override := fleet.Override{Min: 120, Max: 150, Until: h.Clock.Now().Add(time.Hour).UTC(), Reason: "release day"}
		h.ok(p.OverrideBounds(fleetkit.WithActor(h.ctx, "operator"), override))
		h.restart()
		h.pool(fleet.Spec{Max: 90}, fleet.Sessions{})
		override.Actor = "operator"
		assert.Equal(t, &override, h.status().Override)
		assert.Len(t, h.alive(), 120)
		h.advance(time.Hour)
		assert.Nil(t, h.status().Override)
		assert.Len(t, h.alive(), 1)
		require.ErrorIs(t, h.group().OverrideBounds(h.ctx, fleet.Override{}), fleetkit.ErrInvalid)
	})
}

func TestSamplesShowWhatTheLevelsWere(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{})
		began := h.Clock.Now()
		job := h.waitFor(p, "job", fleet.AcquireOptions{})
		h.advance(time.Hour)
		h.ok(p.Release(h.ctx, job.session))
		h.advance(time.Hour)
		var got [][3]int
		samples := must(p.Samples(h.ctx, began))
		for _, s := range samples {
			got = append(got, [3]int{s.Demand, s.Pending, s.Ready})
		}
		assert.Equal(t, [][3]int{{0, 0, 0}, {1, 1, 0}, {1, 0, 1}, {0, 0, 0}}, got)
		assert.Equal(t, job.session.Started.Sub(began), samples[2].LongestWait)
	})
}

func TestRaisingTheMaximumKeepsWhatTheRuleNeeds(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{Min: 10})
		h.ok(p.OverrideBounds(h.ctx, fleet.Override{Max: 200}))
		h.advance(time.Hour)
		assert.Len(t, h.alive(), 10)
	})
}

func TestASessionTakesTheExpectationOfItsOwnName(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{})
		h.ok(p.Expect(h.ctx, fleet.Expectation{Name: "job-1", Sessions: 1}))
		h.ok(p.Expect(h.ctx, fleet.Expectation{Name: "job-2", Sessions: 1}))
		h.boot()
		must(p.Acquire(h.ctx, "job-2"))
		h.ok(p.Expect(h.ctx, fleet.Expectation{Name: "job-2"}))
		assert.Equal(t, 1, h.status().Pool.Expected)
	})
}

func TestAPoolScalesToZero(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{IdleTime: time.Minute})
		job := h.waitFor(p, "job", fleet.AcquireOptions{})
		h.boot()
		h.ok(p.Release(h.ctx, job.session))
		h.advance(70 * time.Second)
		assert.Empty(t, h.alive())
	})
}

func TestWhatACallerLaunchesUnderARuleIsKeptUntilItCanBeUsed(t *testing.T) {
	simulate(t, memory.Config{BootTime: 3 * time.Minute}, func(t *testing.T, h *host) {
		p := h.following(fleet.Sessions{}, backend.DemandRule{IdleTime: time.Minute})
		must(p.Launch(h.ctx, fleet.LaunchRequest{Capacity: 3}))
		h.advance(3*time.Minute + 30*time.Second)
		h.fill(p, 2)
		h.advance(10 * time.Minute)
		assert.Equal(t, []int{2, 3}, []int{len(h.alive()), h.Compute.Launched()})
	})
}
