package fleet_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestBadSpecsAreRefusedByField(t *testing.T) {
	weighted := []fleet.InstanceType{{Name: "x", Weight: 2}}
	for i, c := range []struct {
		field string
		spec  fleet.Spec
	}{
		{"Name", fleet.Spec{Name: "a:b"}},
		{"Name", fleet.Spec{Name: "a\x00"}},
		{"Min", fleet.Spec{Min: -1}},
		{"Max", fleet.Spec{Min: 2, Max: 1}},
		{"Max", fleet.Spec{}},
		{"Markets.SpotFallback", fleet.Spec{Markets: fleet.Markets{SpotFallback: true}}},
		{"Desired", fleet.Spec{Desired: 2, Max: 1}},
		{"Types", fleet.Spec{Types: make([]fleet.InstanceType, 41)}},
		{"Types[1].Name", fleet.Spec{Types: types("x", "x")}},
		{"Types[0].Weight", fleet.Spec{Types: []fleet.InstanceType{{Name: "x", Weight: 1000}}}},
		{"Types[1].Weight", fleet.Spec{Types: append(types("y"), weighted...)}},
		{"Markets.SpotPercent", fleet.Spec{Markets: fleet.Markets{SpotPercent: 101}}},
		{"Markets.SpotPools", fleet.Spec{Markets: fleet.Markets{SpotPools: 21}}},
		{"Markets.SpotStrategy", fleet.Spec{Markets: fleet.Markets{SpotStrategy: backend.Prioritized}}},
		{`Tags["fleetkit-store"]`, fleet.Spec{Tags: map[string]string{"fleetkit-store": "x"}}},
		{"Zones[1]", fleet.Spec{Zones: []string{"a", "a"}}},
		{"Subnets", fleet.Spec{Subnets: []string{"unknown"}}},
		{"Subnets[0]", fleet.Spec{Zones: []string{"b"}, Subnets: []string{"s1"}}},
		{"Zones[1]", fleet.Spec{Zones: abc, Subnets: []string{"s1"}}},
		{"Hooks[0].Timeout", fleet.Spec{Hooks: []fleet.Hook{{Name: "a", Timeout: 30}}}},
		{"Hooks[0].Func", fleet.Spec{Hooks: []fleet.Hook{{Name: "a", Func: "missing"}}}},
		{"TerminationFunc", fleet.Spec{TerminationFunc: "missing"}},
		{"TerminationPolicies[0]", fleet.Spec{TerminationPolicies: []fleet.TerminationPolicy{"random"}}},
		{"Maintenance.MaxPercent", fleet.Spec{Maintenance: &fleet.HealthyRange{MinPercent: 50, MaxPercent: 151}}},
		{"MaxLifetime", fleet.Spec{MaxLifetime: 3600}},
		{`Tags["big"]`, fleet.Spec{Tags: map[string]string{"big": strings.Repeat("x", 10<<20)}}},
		{"Template", fleet.Spec{Template: backend.Template{Data: map[string]string{"a": strings.Repeat("x", 10<<20)}}}},
		{"Probe.Func", fleet.Spec{Probe: &fleet.Probe{Func: "missing"}}},
		{"Probe.Interval", fleet.Spec{Probe: &fleet.Probe{Func: "f", Interval: 10}}},
		{"Hooks[0].OnTimeout", fleet.Spec{Hooks: []fleet.Hook{{Name: "a", OnTimeout: fleet.Refuse}}}},
		{"WarmPool", fleet.Spec{WarmPool: &fleet.WarmPool{}, Types: weighted}},
		{"WarmPool", fleet.Spec{WarmPool: &fleet.WarmPool{}, Markets: fleet.Markets{SpotPercent: 1}}},
		{"Suspended[0]", fleet.Spec{Suspended: []fleet.Process{"Launch"}}},
	} {
		simulate(t, memory.Config{Subnets: map[string]string{"s1": "a"}}, func(t *testing.T, h *host) {
			if c.spec.Name == "" {
				c.spec.Name = "g"
			}
			c.spec.ZeroMax = c.field != "Max"
			_, err := h.manager.Put(h.ctx, c.spec)
			var bad *fleetkit.FieldError
			require.ErrorAs(t, err, &bad, "case %d", i)
			assert.Equal(t, c.field, bad.Field)
			assert.Empty(t, must(h.manager.List(h.ctx)))
		})
	}
	require.ErrorContains(t, fleet.PoolSpec{Spec: fleet.Spec{Name: "p", Max: 1, Types: weighted}}.Validate(), "Types[0].Weight")
	_, err := fleet.New(fleet.Config{Compute: memory.New(memory.Config{}).Compute})
	require.ErrorContains(t, err, "Store")
}

func TestASpecThatNeedsAnExtraIsRefusedWithoutIt(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(withoutExtras)
		for _, spec := range []fleet.Spec{{Name: "g", Max: 1, WarmPool: &fleet.WarmPool{}}, {Name: "g", Max: 1, ReplaceOnNotice: true}} {
			_, err := h.manager.Put(h.ctx, spec)
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
	})
}

func TestDeclaringAgainUndoesNothingAndBoundsDragTheCapacity(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Generation: 2, Min: 1, Desired: 2, Max: 9, Suspended: []fleet.Process{fleet.ProcessRebalance}}
		g := h.put(spec)
		h.ok(g.SetDesired(h.ctx, 7))
		h.ok(g.Resume(h.ctx, fleet.ProcessRebalance))
		stored := must(h.Store.Partitions(h.ctx, "fleet/"))
		h.put(spec)
		h.put(fleet.Spec{Generation: 1, Max: 1})
		assert.Equal(t, stored, must(h.Store.Partitions(h.ctx, "fleet/")))

		for _, step := range []struct{ least, declared, most, want int }{{1, 2, 8, 7}, {1, 2, 5, 5}, {1, 3, 5, 3}, {4, 0, 5, 4}} {
			spec.Min, spec.Desired, spec.Max = step.least, step.declared, step.most
			h.put(spec)
			assert.Equal(t, step.want, h.status().Desired)
		}
		assert.Empty(t, h.status().Suspended)
		_, err := h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Max: 1}})
		require.ErrorIs(t, err, fleetkit.ErrExists)
		_, err = h.manager.Pool(h.ctx, "g")
		require.ErrorIs(t, err, fleetkit.ErrNotFound)
	})
}

func TestSubnetsAreNeverPairedWithZonesByPosition(t *testing.T) {
	world := memory.Config{Subnets: map[string]string{"b1": "b", "a1": "a", "a2": "a"}}
	subnets := []string{"b1", "a1", "a2"}
	simulate(t, world, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 6, Max: 6, Zones: abc[:2], Subnets: subnets})
		assert.Equal(t, map[string]int{"a": 3, "b": 3}, h.count(byZone))
		for _, in := range h.Compute.Instances() {
			assert.Equal(t, in.Zone, world.Subnets[in.Subnet])
		}
	})
	for _, c := range []struct {
		zones []string
		want  []string
	}{{abc[:2], []string{"a/", "b/"}}, {nil, []string{"/b1", "/a1", "/a2"}}} {
		simulate(t, world, func(t *testing.T, h *host) {
			h.restart(withoutExtras)
			h.running(fleet.Spec{Min: 6, Max: 6, Zones: c.zones, Subnets: subnets})
			var asked []string
			for _, call := range h.Calls(memory.OpLaunch) {
				asked = append(asked, call.Launch.Zone+"/"+call.Launch.Subnet)
			}
			assert.ElementsMatch(t, c.want, asked)
		})
	}
}

func TestOurTagsSuitAnyProviderAndKeepGroupsApart(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		for _, name := range []string{"Web Tier", "web_tier", "web-tier", strings.Repeat("é", 100)} {
			must(h.manager.Put(h.ctx, fleet.Spec{Name: name, Min: 1, Max: 1}))
		}
		h.advance(time.Hour)
		assert.Len(t, h.count(func(in backend.Instance) string { return in.Tags[fleet.TagGroup] }), 4)
		for _, in := range h.Compute.Instances() {
			for key, value := range in.Tags {
				assert.Regexp(t, `^[a-z0-9-]{1,63}=[a-z0-9-]{1,63}$`, key+"="+value)
			}
		}
		assert.Empty(t, eventsOf[fleetkit.UnknownInstances](h))
	})
}

func TestAGroupWhoseHookIsMissingStallsAndBlocksNoOther(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(withHook("f", func(context.Context, fleet.Instance, fleet.Hook) error { return nil }))
		h.put(fleet.Spec{Min: 5, Max: 5, Hooks: []fleet.Hook{{Name: "a", Func: "f"}}})
		h.restart(func(c *fleet.Config) { c.Hooks = nil })
		must(h.manager.Put(h.ctx, fleet.Spec{Name: "other", Min: 1, Max: 1}))
		require.ErrorContains(t, h.Advance(h.ctx, time.Minute, h.manager), `"f" is not in Config.Hooks`)
		assert.Len(t, h.alive(), 1)
	})
}

func TestTheInventoryFollowsRunningInstances(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Desired: 2, Max: 5, Zones: abc, Tags: map[string]string{"env": "test"}, Hooks: []fleet.Hook{{Name: "a"}}}
		g, seen := h.running(spec), map[string]string{}
		h.Go(h.ctx, func(ctx context.Context) {
			_ = h.manager.WatchInventory(ctx, func(c backend.InventoryChange) {
				for _, n := range c.Nodes {
					seen[n.ID] = n.Tags[fleet.TagGroup] + n.Tags[fleet.TagZone] + n.Tags["env"]
				}
				for _, id := range c.RemovedNodes {
					delete(seen, id)
				}
			})
		})
		h.Go(h.ctx, func(ctx context.Context) {
			_ = g.WatchInventory(ctx, func(c backend.InventoryChange) {
				for _, n := range c.Nodes {
					assert.Equal(t, g.Name(), n.Tags[fleet.TagGroup])
				}
			})
		})
		must(h.manager.Put(h.ctx, fleet.Spec{Name: "other", Min: 1, Max: 1}))
		h.settle()
		assert.Equal(t, map[string]string{"i-000001": "gatest", "i-000002": "gbtest"}, seen)

		spec.Tags["env"] = "prod"
		h.ok(h.put(spec).Terminate(h.ctx, "i-000001", fleet.TerminateOptions{Shrink: true}))
		h.boot()
		assert.Equal(t, map[string]string{"i-000002": "gbprod", "i-000003": "other"}, seen)
		assert.Len(t, must(h.manager.Inventory(h.ctx)).Nodes, 2)
		assert.Len(t, must(g.Inventory(h.ctx)).Nodes, 1)
	})
}

func TestIdleGroupsWriteNothingAndShareOneListing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		for i := range 60 {
			must(h.manager.Put(h.ctx, fleet.Spec{Name: strconv.Itoa(i), Min: 2, Max: 2}))
		}
		h.boot()
		h.ClearRecord()
		stored := must(h.Store.Partitions(h.ctx, ""))
		h.advance(10 * time.Minute)
		assert.Equal(t, stored, must(h.Store.Partitions(h.ctx, "")))
		assert.Len(t, h.Calls(memory.OpList), 40)
		assert.Len(t, h.Calls(), 3*40, "with one question each about health and notices")
	})
}
