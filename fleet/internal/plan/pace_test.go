package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
)

func (r *rig) refresh(version string, refresh Refresh) {
	r.t.Helper()
	rules := *r.Rules
	rules.Recipe = recipeOf(version, max(rules.Slots, 1))
	r.put(rules)
	r.must(func(s *Step) error { return s.StartRefresh(refresh, nil) })
}

func TestNoPaceGoesOnBeforeItsReplacementsServe(t *testing.T) {
	reasons := map[string]func(*rig){
		"health":  func(r *rig) { r.impair(r.running()[:9]...) },
		"refresh": func(r *rig) { r.refresh("2", Refresh{MaxErrors: 1000}) },
		"lifetime": func(r *rig) {
			rules := *r.Rules
			rules.MaxLifetime = time.Minute
			r.put(rules)
		},
	}
	faults := map[string]func(*rig){
		"no capacity": func(r *rig) { r.noCapacity = true },
		"no boot":     func(r *rig) { r.bootTime = 99 * time.Hour },
	}
	for kind, rules := range map[string]Rules{"group": groupRules(20, 40), "pool": poolRules(20, 40), "full pool": poolRules(20, 20)} {
		for reason, begin := range reasons {
			for fault, inject := range faults {
				t.Run(fmt.Sprint(kind, "/", reason, "/", fault), func(t *testing.T) {
					t.Parallel()
					r := newRig(t, rules)
					old := r.running()
					inject(r)
					begin(r)
					r.pass(20 * time.Minute)
					r.restart(0)
					r.pass(20 * time.Minute)
					assert.GreaterOrEqual(t, r.left(old), 18)

					r.noCapacity, r.bootTime = false, 10*time.Second
					r.pass(40 * time.Minute)
					assert.Zero(t, r.left(old[:9]))
				})
			}
		}
	}
}

func TestAGroupThatCannotGrowStillReplacesAnUnhealthyInstance(t *testing.T) {
	r := newRig(t, groupRules(10, 20))
	r.noCapacity = true
	r.must(func(s *Step) error { return s.SetDesired(20) })
	r.impair("i-001", "i-002", "i-003")
	r.pass(30 * time.Minute)
	assert.Equal(t, 1, r.left([]string{"i-001", "i-002", "i-003"}), "one batch makes room, and the next waits for it to be filled")
}

func TestAPoolKeepsItsFreeSlotsThroughAReplacement(t *testing.T) {
	for name, begin := range map[string]func(*rig){
		"refresh": func(r *rig) { r.refresh("2", Refresh{}) },
		"lifetime": func(r *rig) {
			rules := *r.Rules
			rules.MaxLifetime = 30 * time.Minute
			r.put(rules)
		},
		"another zone": func(r *rig) {
			rules := *r.Rules
			rules.Zones = []Zone{{Name: "b", Provider: "b"}}
			r.put(rules)
		},
	} {
		for _, slots := range []int{1, 4} {
			t.Run(fmt.Sprint(name, " ", slots), func(t *testing.T) {
				rules := poolRules(20*slots, 100*slots)
				rules.Slots, rules.Recipe, rules.Zones = slots, recipeOf("1", slots), []Zone{{Name: "a", Provider: "a"}}
				r := newRig(t, rules)
				for i := range 18 * slots {
					r.acquire(fmt.Sprint(i), 0)
				}
				spares := r.running()[18:]
				begin(r)
				r.pass(40*time.Minute, func() { require.GreaterOrEqual(t, r.Available, 2*slots) })
				assert.Zero(t, r.left(spares))
			})
		}
	}
}

func TestAPoolKeepsItsLastFreeSlotWhileLaunchesFail(t *testing.T) {
	r := newRig(t, poolRules(1, 5))
	r.noCapacity = true
	r.refresh("2", Refresh{})
	r.pass(time.Hour, func() { require.Equal(t, 1, r.Available) })
	r.noCapacity = false
	r.pass(20*time.Minute, func() { require.NotZero(t, r.Available) })
	assert.Equal(t, RefreshSucceeded, r.Head.Refresh.State)
}

func TestAPoolAtItsLimitTerminatesFirst(t *testing.T) {
	r := newRig(t, poolRules(1, 1))
	r.refresh("2", Refresh{})
	r.pass(2*time.Minute, func() { require.LessOrEqual(t, r.Instances, 1) })
	assert.Equal(t, RefreshSucceeded, r.Head.Refresh.State)
}

func TestARefreshEndsThoughSomeInstanceIsAlwaysWarmingUp(t *testing.T) {
	for _, c := range []struct{ size, most, atOnce int }{{1, 1, 1}, {3, 10, 1}, {20, 20, 4}, {20, 40, 4}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			rules := poolRules(c.size, c.most)
			rules.ReplaceAfter, rules.Warmup = 1, 10*time.Minute
			r := newRig(t, rules)
			r.bootTime = 20 * time.Second
			r.refresh("2", Refresh{})
			for job := 0; job < 200 && r.Head.Refresh.Active(); job++ {
				var sessions []Session
				for i := range c.atOnce {
					sessions = append(sessions, r.acquire(fmt.Sprint(job, "-", i), 0))
				}
				r.pass(30 * time.Second)
				for _, session := range sessions {
					r.release(session)
				}
				r.pass(25 * time.Second)
			}
			assert.Equal(t, RefreshSucceeded, r.Head.Refresh.State)
		})
	}
}

func TestARefreshHasNotSucceededMerelyBecauseTheOldInstancesAreSpent(t *testing.T) {
	rules := poolRules(2, 4)
	rules.ReplaceAfter = 1
	r := newRig(t, rules)
	r.bootTime = 99 * time.Hour
	r.refresh("2", Refresh{})
	r.release(r.acquire("a", 0))
	r.release(r.acquire("b", 0))
	r.pass(20 * time.Minute)
	assert.Equal(t, RefreshFailed, r.Head.Refresh.State)
}

func TestARollbackReturnsToWhatLastServed(t *testing.T) {
	r := newRig(t, groupRules(0, 5))
	run := func(version string, size int, d time.Duration) {
		rules := *r.Rules
		rules.Recipe = recipeOf(version, 1)
		r.put(rules)
		r.must(func(s *Step) error { return s.SetDesired(size) })
		r.pass(d)
		r.must(func(s *Step) error { return s.SetDesired(0) })
		r.settle()
	}
	run("1", 2, 5*time.Minute)
	run("2", 2, 5*time.Minute)
	require.ErrorIs(t, r.try(func(s *Step) error { return s.StartRefresh(Refresh{Rollback: true}, nil) }), fleetkit.ErrInvalid,
		"version 1 is not what last served")
	run("3", 2, 30*time.Second) // It never boots.
	r.restart(0)

	r.bootTime = 99 * time.Hour
	r.must(func(s *Step) error { return s.SetDesired(2) })
	r.refresh("4", Refresh{Rollback: true})
	r.settle()
	r.bootTime = time.Minute
	r.pass(30 * time.Minute)
	recipe, rolledBack := r.RecipeInForce()
	assert.Equal(t, []any{RefreshRolledBack, "2", true}, []any{r.Head.Refresh.State, recipe[0].Template.Version, rolledBack})
}

func TestARefreshPausesAtEachCheckpoint(t *testing.T) {
	for name, rules := range map[string]Rules{"group": groupRules(20, 20), "pool": poolRules(20, 40)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rules)
			old := r.running()
			r.refresh("2", Refresh{Checkpoints: []Checkpoint{{Percent: 1}, {Percent: 50, Pause: time.Hour}, {Percent: 100}}})
			require.ErrorIs(t, r.try((*Step).ResumeRefresh), fleetkit.ErrConflict)
			r.pass(time.Hour)
			r.restart(0)
			assert.Equal(t, []any{19, true}, []any{r.left(old), r.Head.Refresh.Paused})

			r.must((*Step).ResumeRefresh)
			r.pass(time.Hour)
			assert.Equal(t, 10, r.left(old))
			r.pass(20 * time.Minute)
			assert.Equal(t, []any{0, RefreshRunning}, []any{r.left(old), r.Head.Refresh.State})
			r.must((*Step).ResumeRefresh)
			r.settle()
			assert.Equal(t, RefreshSucceeded, r.Head.Refresh.State)
		})
	}
}

func TestAFailureAtACheckpointRollsBackPastTheRest(t *testing.T) {
	r := newRig(t, groupRules(10, 10))
	r.refresh("2", Refresh{Rollback: true, Checkpoints: []Checkpoint{{Percent: 20}, {Percent: 50}}})
	r.pass(3 * time.Minute)
	require.True(t, r.Head.Refresh.Paused)
	r.impair("i-012")
	r.pass(20 * time.Minute)
	assert.Equal(t, RefreshRolledBack, r.Head.Refresh.State)
	assert.Zero(t, r.left([]string{"i-011", "i-012"}))
}
