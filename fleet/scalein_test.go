package fleet_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestTerminationPoliciesChooseInOrder(t *testing.T) {
	// The instances are launched in this order, and the last is still booting.
	history := []struct{ template, version, instanceType string }{
		{"web", "10", "best"}, {"web", "9", "best"}, {"legacy", "12", "best"}, {"web", "11", "worst"}, {"web", "11", "best"}, {"web", "11", "best"},
	}
	for name, c := range map[string]struct {
		policies []fleet.TerminationPolicy
		order    []int
	}{
		"default":         {nil, []int{5, 3, 2, 1, 0}},
		"oldest":          {[]fleet.TerminationPolicy{fleet.TerminateOldest}, []int{0, 1, 2, 3, 4}},
		"newest":          {[]fleet.TerminationPolicy{fleet.TerminateNewest}, []int{5, 4, 3, 2, 1}},
		"oldest template": {[]fleet.TerminationPolicy{fleet.TerminateOldestTemplate, fleet.TerminateNewest}, []int{2, 1, 0, 5, 4}},
		"allocation":      {[]fleet.TerminationPolicy{fleet.TerminateWorstAllocation, fleet.TerminateNewest}, []int{3, 5, 4, 2, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				spec := fleet.Spec{Max: 9, TerminationPolicies: c.policies}
				for _, made := range history {
					h.boot()
					spec.Desired++
					spec.Template, spec.Types = backend.Template{ID: made.template, Version: made.version}, types(made.instanceType)
					h.put(spec)
					h.settle()
				}
				spec.Types = types("best", "worst")
				g, ids := h.put(spec), h.alive()
				for i, victim := range c.order {
					h.ok(g.SetDesired(h.ctx, 5-i))
					h.settle()
					assert.Equal(t, ids[victim:victim+1], last(h.Calls(memory.OpTerminate)).Subjects)
				}
			})
		})
	}
}

func TestScaleInTakesFromTheFullestZoneThatHasAnUnprotectedInstance(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 9, Zones: abc, TerminationPolicies: []fleet.TerminationPolicy{fleet.TerminateOldest}})
		for i, zone := range abc {
			must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: i + 1, Zone: zone, Unprotected: zone != "c"}))
		}
		h.ok(g.SetDesired(h.ctx, 5))
		h.settle()
		assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 3}, h.count(byZone))
	})
}

func TestProtectionIsInheritedInServiceAndTheSurplusWaits(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 3, Max: 9, Zones: abc[:1], ProtectNewInstances: true})
		ids := h.alive()
		h.put(fleet.Spec{Desired: 4, Max: 9, Zones: abc, ProtectNewInstances: true})
		h.settle()
		h.ok(g.SetDesired(h.ctx, 1))
		h.advance(time.Hour)
		assert.Equal(t, ids, h.alive(), "only the booting one went, and none was moved")
		assert.Equal(t, 1, h.status().Desired)

		h.Inject(memory.Delay(memory.OpTerminate, time.Second))
		h.ok(g.Unprotect(h.ctx, ids[0]))
		h.settle()
		require.ErrorIs(t, g.Protect(h.ctx, ids[0]), fleetkit.ErrConflict, "it is too late")
	})
}

func TestATerminationFunctionThatNamesNobodyBlocksScaleInAndIsAskedAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var answer []string
		asked := 0
		h.restart(func(c *fleet.Config) {
			c.TerminationFuncs = map[string]fleet.TerminationFunc{"f": func(ctx context.Context, candidates []fleet.Instance, excess int) ([]string, error) {
				asked++
				assert.Equal(t, []int{4, 1}, []int{len(candidates), excess})
				if len(answer) > 0 {
					assert.NoError(t, h.group().Protect(ctx, answer[0]))
				}
				return answer, nil
			}}
		})
		g := h.running(fleet.Spec{Desired: 4, Max: 4, TerminationFunc: "f"})
		ids := h.alive()
		h.ok(g.SetDesired(h.ctx, 3))
		h.advance(100 * time.Second)
		assert.Equal(t, []int{4, 4}, []int{asked, len(h.alive())})
		answer = []string{ids[1], "unknown", ids[3], ids[2]}
		h.advance(time.Minute)
		assert.Equal(t, ids[:3], h.alive(), "protection is checked again, and only the excess goes")
	})
}

func TestTheInstancesThatATerminationFunctionNamesGoByZoneAndPolicy(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var named []string
		h.restart(func(c *fleet.Config) {
			c.TerminationFuncs = map[string]fleet.TerminationFunc{
				"f": func(context.Context, []fleet.Instance, int) ([]string, error) { return named, nil },
			}
		})
		g := h.put(fleet.Spec{Max: 9, Zones: abc[:2], TerminationFunc: "f", TerminationPolicies: []fleet.TerminationPolicy{fleet.TerminateOldest}})
		for _, zone := range "aaaaabbb" {
			must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1, Zone: string(zone), Unprotected: true}))
			h.boot()
		}
		ids := h.alive()
		named = []string{ids[7], ids[4], ids[2], ids[2], ids[6], ids[1], ids[3]}
		h.ok(g.SetDesired(h.ctx, 4))
		h.settle()
		assert.Equal(t, []string{ids[0], ids[4], ids[5], ids[7]}, h.alive())

		named = ids
		h.ok(g.SetDesired(h.ctx, 0))
		h.settle()
		assert.Empty(t, h.alive(), "it is asked again at once about a new surplus of the same size")
	})
}

func TestDeletingRefusesBusyAndProtectedInstancesUnlessForced(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Name: "g", Min: 2, Max: 2, Hooks: []fleet.Hook{{Name: "drain", On: fleet.OnTerminate}}}
		p := h.pool(spec, fleet.Sessions{})
		session := must(p.Acquire(h.ctx, "s"))
		require.ErrorIs(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), fleet.ErrBusy)
		h.ok(p.Release(h.ctx, session))
		h.ok(p.Protect(h.ctx, session.Instance))
		require.ErrorIs(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), fleet.ErrBusy)
		h.ok(p.Unprotect(h.ctx, session.Instance))

		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}))
		h.boot()
		assert.Len(t, h.alive(), 2, "hooks hold them")
		_, err := p.Acquire(h.ctx, "s")
		require.ErrorIs(t, err, fleetkit.ErrConflict)
		_, err = h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: spec})
		require.ErrorIs(t, err, fleetkit.ErrConflict)

		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}))
		h.settle()
		h.ok(h.manager.WaitDeleted(h.ctx, "g"))
		assert.Empty(t, h.alive())
		assert.Empty(t, must(h.Store.Partitions(h.ctx, "fleet/")))
		require.ErrorIs(t, p.SetDesired(h.ctx, 2), fleetkit.ErrNotFound)
	})
}

func TestDeletionProtectionRefusesWhatItNames(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.put(fleet.Spec{Max: 1, DeletionProtection: fleet.PreventDeletion})
		require.ErrorContains(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), "DeletionProtection")
		h.put(fleet.Spec{Max: 1, DeletionProtection: fleet.PreventForcedDeletion})
		require.ErrorContains(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}), "DeletionProtection")
		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}))
	})
}

func TestAGroupCreatedAgainStartsClean(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.LoseReply(memory.OpLaunch).Once()) // This leaves a record behind.
		req := fleet.LaunchRequest{Capacity: 2, Token: "t"}
		first := must(h.put(fleet.Spec{Max: 2, Generation: 7}).Launch(h.ctx, req))
		h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}))
		h.settle()
		g := h.put(fleet.Spec{Max: 2})
		assert.Empty(t, h.activities())
		assert.Empty(t, common(first.IDs(), must(g.Launch(h.ctx, req)).IDs()))
	})
}

func TestAPoolShrinksUnderASteadyQueue(t *testing.T) {
	for _, chooser := range []string{"", "any"} {
		simulate(t, quickBoots, func(t *testing.T, h *host) {
			h.restart(func(c *fleet.Config) {
				c.TerminationFuncs = map[string]fleet.TerminationFunc{"any": func(_ context.Context, candidates []fleet.Instance, _ int) (ids []string, _ error) {
					for _, in := range candidates {
						ids = append(ids, in.ID)
					}
					return ids, nil
				}}
			})
			p := h.pool(fleet.Spec{Desired: 8, Max: 8, TerminationFunc: chooser}, fleet.Sessions{SessionsPerInstance: 2})
			h.keepBusy(h.ctx, p, 12, 45*time.Second)
			h.advance(time.Minute)
			h.ok(p.OverrideBounds(h.ctx, fleet.Override{Max: 2}))
			h.advance(2 * time.Minute)
			assert.Len(t, h.alive(), 1, "chooser %q", chooser)
			assert.Equal(t, 2, h.status().Pool.InUse)
			assert.Empty(t, eventsOf[fleetkit.SessionEnded](h))
		})
	}
}
