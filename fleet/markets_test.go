package fleet_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func types(names ...string) (list []fleet.InstanceType) {
	for _, name := range names {
		list = append(list, fleet.InstanceType{Name: name})
	}
	return list
}

func TestCapacityIsSplitBetweenMarkets(t *testing.T) {
	for _, c := range []struct{ desired, base, onDemandPercent, onDemand int }{
		{10, 10, 50, 10}, {20, 10, 50, 15}, {30, 10, 50, 20}, {40, 10, 50, 25},
		{10, 0, 0, 0}, {20, 0, 0, 0}, {30, 0, 0, 0}, {40, 0, 0, 0},
		{10, 0, 60, 6}, {20, 0, 60, 12}, {30, 0, 60, 18}, {40, 0, 60, 24},
		{10, 0, 100, 10}, {20, 0, 100, 20}, {30, 0, 100, 30}, {40, 0, 100, 40},
		{10, 12, 0, 10}, {20, 12, 0, 12}, {30, 12, 0, 12}, {40, 12, 0, 12},
		{3, 0, 50, 2}, {1, 0, 1, 1}, {12, 1, 25, 4},
	} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			g := h.running(fleet.Spec{Desired: c.desired, Max: 50, Zones: abc, Markets: fleet.Markets{OnDemandBase: c.base, SpotPercent: 100 - c.onDemandPercent}})
			check := func() {
				assert.Equal(t, c.onDemand, h.count(byMarket)["on-demand"], "%+v", c)
				assert.Len(t, h.alive(), c.desired)
			}
			check()
			h.ok(g.SetDesired(h.ctx, 50))
			h.boot()
			h.ok(g.SetDesired(h.ctx, c.desired))
			h.settle()
			check()
		})
	}
}

func TestTheOnDemandBaseLaunchesFirst(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.Inject(memory.NoCapacity().Market(backend.OnDemand).For(2 * time.Minute))
		h.running(fleet.Spec{Min: 4, Max: 4, Markets: fleet.Markets{OnDemandBase: 1, SpotPercent: 100}})
		assert.Empty(t, h.alive())
		h.advance(5 * time.Minute)
		assert.Equal(t, map[string]int{"on-demand": 1, "spot": 3}, h.count(byMarket))
	})
}

func TestSpotFallsBackOnlyIfAskedAndReturns(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		lift := h.Inject(memory.NoCapacity().Market(backend.Spot))
		spec := fleet.Spec{Min: 4, Max: 4, Zones: abc[:2], Markets: fleet.Markets{SpotPercent: 100}}
		h.running(spec)
		assert.Empty(t, h.alive())
		spec.Markets.SpotFallback = true
		h.put(spec)
		h.advance(2 * time.Hour)
		assert.Equal(t, map[string]int{"on-demand": 4}, h.count(byMarket))
		assert.Equal(t, 4, h.Compute.Launched(), "trying spot again replaces nothing")
		lift()
		assert.Equal(t, 4, h.watch(time.Hour))
		assert.Equal(t, map[string]int{"spot": 4}, h.count(byMarket))
	})
}

func TestEachStrategyOrdersTheTypes(t *testing.T) {
	world := memory.Config{Types: []memory.Type{
		{Name: "scarce", Price: 2, Capacity: 2}, {Name: "dear", Price: 9, Capacity: 80}, {Name: "deepest", Price: 5, Capacity: 100},
		{Name: "fair", Price: 3, Capacity: 60}, {Name: "cheapest", Price: 1, Capacity: 3},
	}}
	for first, markets := range map[string]fleet.Markets{
		"scarce":   {},
		"cheapest": {OnDemandStrategy: backend.LowestPrice},
		"deepest":  {SpotPercent: 100, SpotStrategy: backend.CapacityOptimized},
		"dear":     {SpotPercent: 100, SpotStrategy: backend.CapacityOptimizedPrioritized},
		"fair":     {SpotPercent: 100, SpotStrategy: backend.PriceCapacityOptimized},
	} {
		simulate(t, world, func(t *testing.T, h *host) {
			spec := fleet.Spec{Min: 1, Max: 9, Markets: markets, Types: types("scarce", "dear", "deepest", "fair", "cheapest")}
			must(h.running(spec).Launch(h.ctx, fleet.LaunchRequest{Capacity: 1}))
			assert.Equal(t, map[string]int{first: 2}, h.count(byType), "both ways of launching follow it")

			h.restart(withoutExtras)
			must(h.group().Launch(h.ctx, fleet.LaunchRequest{Capacity: 1}))
			assert.Equal(t, []string{"scarce", "dear", "deepest", "fair", "cheapest"}, last(h.Calls(memory.OpLaunch)).Subjects)
		})
	}
}

func TestLowestPriceComparesPerUnitOfWeight(t *testing.T) {
	var world memory.Config
	spec := fleet.Spec{Min: 1, Max: 1, Markets: fleet.Markets{OnDemandStrategy: backend.LowestPrice}}
	for weight, price := range map[int]float64{2: 0.18, 4: 0.341, 12: 0.779, 18: 1.207, 24: 1.555} {
		world.Types = append(world.Types, memory.Type{Name: strconv.Itoa(weight), Price: price})
		spec.Types = append(spec.Types, fleet.InstanceType{Name: strconv.Itoa(weight), Weight: weight})
	}
	simulate(t, world, func(t *testing.T, h *host) {
		h.running(spec)
		assert.Equal(t, []string{"24", "12", "18", "4", "2"}, h.Calls(memory.OpLaunch)[0].Subjects)
	})
}

func TestLowestPriceSpotSpreadsOverTheCheapestPoolsOfEachZone(t *testing.T) {
	world := memory.Config{Types: []memory.Type{{Name: "4", Price: 4}, {Name: "3", Price: 3}, {Name: "2", Price: 2}, {Name: "1", Price: 1}}}
	simulate(t, world, func(t *testing.T, h *host) {
		h.Inject(memory.NoCapacity().In("d").On("1"))
		h.running(fleet.Spec{
			Min: 16, Max: 16, Zones: []string{"a", "b", "c", "d"}, Types: types("4", "3", "2", "1"),
			Markets: fleet.Markets{SpotPercent: 100, SpotMaxPrice: 3.5},
		})
		assert.Equal(t, map[string]int{"a1": 2, "a2": 2, "b1": 2, "b2": 2, "c1": 2, "c2": 2, "d2": 2, "d3": 2},
			h.count(func(in backend.Instance) string { return in.Zone + in.Type }))
		assert.InDelta(t, 3.5, h.Calls(memory.OpLaunch)[0].Launch.MaxPrice, 0)
	})
}

func TestWeightsFillToTheCapacityAndOvershootByLessThanAnInstance(t *testing.T) {
	for _, c := range []struct{ desired, weight, instances int }{{5, 12, 1}, {2, 5, 1}, {40, 1, 40}, {40, 2, 20}, {40, 4, 10}, {40, 8, 5}, {30, 4, 8}} {
		for _, others := range [][]fleet.InstanceType{nil, {{Name: "tiny", Weight: 1}}} {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				g := h.running(fleet.Spec{Desired: c.desired, Max: c.desired, Zones: abc, Types: append([]fleet.InstanceType{{Name: "x", Weight: c.weight}}, others...)})
				h.advance(5 * time.Minute)
				assert.Equal(t, c.instances, h.Compute.Launched(), "%+v %v", c, others)
				if c.weight > 1 {
					h.ok(g.SetDesired(h.ctx, c.desired-1))
					h.settle()
				}
				assert.Len(t, h.alive(), c.instances, "scale-in never goes below the desired capacity")
			})
		}
	}
}

func TestWeightEditsApplyToRunningInstancesAndARemovedTypeKeepsItsOwn(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 8, Max: 8, Types: []fleet.InstanceType{{Name: "x", Weight: 2}}})
		h.running(fleet.Spec{Min: 8, Max: 8, Types: []fleet.InstanceType{{Name: "x", Weight: 4}}})
		assert.Len(t, h.alive(), 2)
		h.running(fleet.Spec{Min: 8, Max: 8, Types: []fleet.InstanceType{{Name: "y", Weight: 1}}, Markets: fleet.Markets{OnDemandStrategy: backend.LowestPrice}})
		h.advance(time.Hour)
		assert.Equal(t, map[string]int{"x": 2}, h.count(byType), "other types and strategies replace nothing")
	})
}

func TestAChangedSplitReplacesGraduallyAndLaunchesFirst(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 20, Max: 20, Zones: abc[:2]})
		h.put(fleet.Spec{Min: 20, Max: 20, Zones: abc[:2], Markets: fleet.Markets{SpotPercent: 50}})
		assert.Equal(t, 20, h.watch(time.Hour))
		assert.Equal(t, map[string]int{"on-demand": 10, "spot": 10}, h.count(byMarket))
		assert.Equal(t, []int{30, 22}, []int{h.Compute.Launched(), h.Compute.Peak()})
		h.put(fleet.Spec{Min: 20, Max: 20, Zones: abc[:2]})
		h.advance(time.Hour)
		assert.Equal(t, map[string]int{"on-demand": 20}, h.count(byMarket))
	})
}
