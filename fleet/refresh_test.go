package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

func version(size int, v string) fleet.Spec {
	return fleet.Spec{Min: size, Max: size, Zones: abc[:2], Template: backend.Template{ID: "web", Version: v}}
}

func (h *host) versions() map[string]int {
	versions := map[string]int{}
	for _, in := range h.instances() {
		versions[in.Template.Version]++
	}
	return versions
}

func TestARefreshKeepsWithinItsRange(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size             int
		healthy          *fleet.HealthyRange
		leastReady, peak int
	}{
		"a tenth by default":           {20, nil, 18, 20},
		"100 to 100 launches singly":   {20, &fleet.HealthyRange{MinPercent: 100, MaxPercent: 100}, 20, 21},
		"zero replaces all at once":    {20, &fleet.HealthyRange{}, 0, 20},
		"both ways":                    {100, &fleet.HealthyRange{MinPercent: 90, MaxPercent: 120}, 90, 120},
		"no room, an explicit maximum": {3, &fleet.HealthyRange{MinPercent: 90, MaxPercent: 100}, 3, 4},
		"no room, no maximum":          {3, nil, 2, 3},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				h.running(version(c.size, "1"))
				g := h.running(version(c.size, "2"))
				assert.Equal(t, map[string]int{"1": c.size}, h.versions(), "a new template alone replaces nothing")
				h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Healthy: c.healthy}))
				require.ErrorIs(t, g.StartRefresh(h.ctx, fleet.Refresh{}), fleetkit.ErrConflict)
				assert.Equal(t, c.leastReady, h.watch(time.Hour))
				assert.Equal(t, []int{c.peak, 2 * c.size}, []int{h.Compute.Peak(), h.Compute.Launched()})
				assert.Equal(t, map[string]int{"2": c.size}, h.versions())
				assert.Equal(t, []fleetkit.RefreshFinished{{State: "succeeded", Replaced: c.size}}, eventsOf[fleetkit.RefreshFinished](h))
			})
		})
	}
}

func TestARefreshWaitsOutEachWarmUpSurvivesARestartAndCancelUndoesNothing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(version(5, "1"))
		spec := version(5, "2")
		spec.HealthGrace = 10 * time.Minute
		h.ok(h.put(spec).StartRefresh(h.ctx, fleet.Refresh{}))
		h.settle()
		h.restart()
		h.advance(15 * time.Minute)
		h.ok(h.group().CancelRefresh(h.ctx))
		h.advance(time.Hour)
		assert.Equal(t, map[string]int{"1": 3, "2": 2}, h.versions())
		assert.Equal(t, fleet.RefreshCancelled, must(h.group().WaitRefresh(h.ctx)).State)

		h.ok(h.group().StartRefresh(h.ctx, fleet.Refresh{SkipMatching: true}))
		h.advance(time.Hour)
		assert.Equal(t, 3, must(h.group().WaitRefresh(h.ctx)).Replaced)
	})
}

func TestARefreshTreatsProtectedInstancesAsAsked(t *testing.T) {
	for policy, want := range map[fleet.ProtectedPolicy]struct {
		state fleet.RefreshState
		old   int
	}{"": {fleet.RefreshRunning, 1}, fleet.SkipProtected: {fleet.RefreshSucceeded, 1}, fleet.ReplaceProtected: {fleet.RefreshSucceeded, 0}} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.ok(h.running(version(4, "1")).Protect(h.ctx, h.alive()[0]))
			h.ok(h.put(version(4, "2")).StartRefresh(h.ctx, fleet.Refresh{Protected: policy}))
			h.advance(time.Hour)
			assert.Equal(t, want.state, h.status().Refresh.State)
			assert.Equal(t, want.old, h.versions()["1"])
		})
	}
}

func TestARefreshStopsPastItsErrorBudgetAndRollsBackIfAsked(t *testing.T) {
	for rollback, state := range map[bool]fleet.RefreshState{false: fleet.RefreshFailed, true: fleet.RefreshRolledBack} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			good := 2
			h.restart(withHook("check", func(_ context.Context, in fleet.Instance, _ fleet.Hook) error {
				if in.Template.Version == "2" {
					if good--; good < 0 {
						return errors.New("crashed")
					}
				}
				return nil
			}))
			spec := version(10, "1")
			spec.Hooks = []fleet.Hook{{Name: "check", Func: "check"}}
			require.ErrorIs(t, h.running(spec).StartRefresh(h.ctx, fleet.Refresh{Rollback: true}), fleetkit.ErrInvalid)
			spec.Template.Version = "2"
			h.ok(h.put(spec).StartRefresh(h.ctx, fleet.Refresh{MaxErrors: ratecontrol.Percent(20), Rollback: rollback}))
			assert.Equal(t, 9, h.watch(time.Hour))
			assert.Equal(t, state, h.status().Refresh.State)
			assert.Equal(t, 3, h.status().Refresh.Errors)
			if rollback {
				assert.Equal(t, []any{"1", "2", true}, []any{h.status().Template.Version, h.status().Spec.Template.Version, h.status().RolledBack})
				h.put(spec)
				h.Compute.Kill(h.alive()[0])
				h.advance(5 * time.Minute)
				assert.Equal(t, map[string]int{"1": 10}, h.versions(), "declaring the spec again does not undo it")
			} else {
				assert.Equal(t, 7, h.versions()["1"])
			}
		})
	}
}

func TestARollbackNeverReturnsToATemplateThatTheGroupHasOutgrown(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 2, Max: 2, Template: backend.Template{Version: "1"}})
		g := h.put(fleet.Spec{Min: 2, Max: 2, Template: backend.Template{Version: "2"}})
		h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Rollback: true}))
		h.advance(5 * time.Minute)
		require.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
		require.ErrorIs(t, g.StartRefresh(h.ctx, fleet.Refresh{Rollback: true}), fleetkit.ErrInvalid)
	})
}

func TestARollbackPassesOverATemplateThatWasStillWarmingUp(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		version := func(v string) fleet.Spec { return fleet.Spec{Min: 3, Max: 3, Template: backend.Template{Version: v}} }
		h.running(version("1"))
		h.ok(h.put(version("2")).StartRefresh(h.ctx, fleet.Refresh{Rollback: true, Warmup: 5 * time.Minute}))
		h.boot()
		h.Inject(memory.NeverBoot().Once())
		h.put(version("3"))
		h.advance(time.Hour)
		require.Equal(t, fleet.RefreshRolledBack, h.status().Refresh.State)
		for _, in := range h.instances() {
			assert.Equal(t, "1", in.Template.Version)
		}
	})
}

func TestARefreshCountsNewInstancesThatAreImpairedFromTheStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		grace, warmup, healthyFor time.Duration
		want                      fleet.RefreshState
	}{
		"by default":          {want: fleet.RefreshRolledBack},
		"within its grace":    {grace: 5 * time.Minute, want: fleet.RefreshRolledBack},
		"during its warm-up":  {warmup: 8 * time.Minute, healthyFor: 6 * time.Minute, want: fleet.RefreshRolledBack},
		"not well after that": {warmup: 2 * time.Minute, healthyFor: 10 * time.Minute, want: fleet.RefreshSucceeded},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				h.running(version(10, "1"))
				spec := version(10, "2")
				spec.HealthGrace, spec.Warmup = c.grace, c.warmup
				h.ok(h.put(spec).StartRefresh(h.ctx, fleet.Refresh{Rollback: true}))
				h.advance(75*time.Second + c.healthyFor)
				h.Compute.Impair("i-000011")
				h.advance(45 * time.Minute)
				assert.Equal(t, c.want, h.status().Refresh.State)
			})
		})
	}
}

func TestACheckpointIsShownAndResumedByACaller(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(version(4, "1"))
		g := h.put(version(4, "2"))
		require.ErrorIs(t, g.ResumeRefresh(h.ctx), fleetkit.ErrNotFound)
		err := g.StartRefresh(h.ctx, fleet.Refresh{Checkpoints: []fleet.Checkpoint{{Percent: 50}, {Percent: 50}}})
		require.ErrorContains(t, err, "Checkpoints[1].Percent")
		h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Checkpoints: []fleet.Checkpoint{{Percent: 50}}}))
		h.advance(10 * time.Minute)
		assert.Equal(t, map[string]int{"1": 2, "2": 2}, h.versions())
		assert.True(t, h.status().Refresh.Paused)
		assert.Equal(t, []fleetkit.RefreshPaused{{Percent: 50}}, eventsOf[fleetkit.RefreshPaused](h))
		h.ok(g.ResumeRefresh(fleetkit.WithActor(h.ctx, "ana")))
		h.advance(5 * time.Minute)
		assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
		assert.Equal(t, "ana", h.activity("Resuming the refresh").Actor)
	})
}

func TestARefreshPausesAndEndsWhileLifetimesKeepReplacingInstances(t *testing.T) {
	for _, size := range []int{5, 40} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			g := h.running(fleet.Spec{Min: size, Max: size, MaxLifetime: 4 * time.Minute})
			h.advance(3 * time.Minute)
			h.Compute.Kill(h.alive()[0]) // Batches no longer begin together.
			h.advance(90 * time.Second)
			h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Checkpoints: []fleet.Checkpoint{{Percent: 30, Pause: time.Minute}}}))
			h.advance(20 * time.Minute)
			assert.Len(t, eventsOf[fleetkit.RefreshPaused](h), 1)
			assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State, "size %d", size)
		})
	}
}

func TestARefreshEndsInAPoolThatIsAlwaysReplacingSpentInstances(t *testing.T) {
	for _, uses := range []int{1, 3} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			p := h.pool(fleet.Spec{Min: 12, Max: 12}, fleet.Sessions{ReplaceAfter: uses})
			for i := range 12 {
				h.Go(h.ctx, func(ctx context.Context) {
					for n := 0; ; n++ {
						s, err := p.AcquireWith(ctx, fmt.Sprint(i, "-", n), fleet.AcquireOptions{Wait: true})
						if err != nil || h.Sleep(ctx, time.Duration(20+7*i)*time.Second) != nil || p.Release(ctx, s) != nil {
							return
						}
					}
				})
			}
			h.advance(5 * time.Minute)
			h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
			h.advance(15 * time.Minute)
			assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State, "%d uses: %+v", uses, h.status().Refresh)
		})
	}
}
