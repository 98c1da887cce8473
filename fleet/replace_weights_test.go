package fleet_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestHeavyInstancesThatShouldLaunchFirstDoSo(t *testing.T) {
	for name, begin := range map[string]func(*host, fleet.Spec){
		"rebalancing": func(h *host, spec fleet.Spec) {
			spec.Zones = abc
			h.put(spec)
		},
		"a changed split": func(h *host, spec fleet.Spec) {
			spec.Markets.SpotPercent = 100
			h.put(spec)
		},
		"a notice": func(h *host, _ fleet.Spec) { h.Compute.Reclaim(5*time.Minute, h.alive()[0]) },
		"a refresh among lighter types": func(h *host, spec fleet.Spec) {
			spec.Types = append(spec.Types, fleet.InstanceType{Name: "light", Weight: 1})
			h.ok(h.put(spec).StartRefresh(h.ctx, fleet.Refresh{Healthy: &fleet.HealthyRange{MinPercent: 100, MaxPercent: 100}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				spec := fleet.Spec{
					Min: 10, Max: 10, Zones: abc[:1], Types: []fleet.InstanceType{{Name: "heavy", Weight: 4}}, ReplaceOnNotice: true,
				}
				h.running(spec)
				begin(h, spec)
				assert.Equal(t, 12, h.watch(10*time.Minute))
				assert.Equal(t, 4, h.Compute.Peak())
				assert.Len(t, h.alive(), 3)
				assert.True(t, h.status().Steady)
			})
		})
	}
}

func weighing(weights ...int) (types []fleet.InstanceType) {
	for i, weight := range weights {
		types = append(types, fleet.InstanceType{Name: string(rune('x' + i)), Weight: weight})
	}
	return types
}

func (h *host) onDemandUnits() (units int) {
	for _, in := range h.instances() {
		if in.Market == backend.OnDemand {
			units += in.Weight
		}
	}
	return units
}

func TestLightInstancesServeUntilTheHeavyOneThatDisplacesThemDoes(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Desired: 6, Max: 10, Types: weighing(1, 8)})
		h.Inject(memory.NoCapacity().On("x"))
		h.ok(h.group().SetDesired(h.ctx, 8))
		assert.Equal(t, 6, h.watch(5*time.Minute))
		assert.Equal(t, map[string]int{"y": 1}, h.count(byType))
	})
}

func TestAnOnDemandBaseLighterThanAnInstanceIsStillLaunched(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Min: 12, Max: 12, Types: weighing(4), Markets: fleet.Markets{SpotPercent: 100}}
		h.running(spec)
		spec.Markets.OnDemandBase = 2
		h.put(spec)
		h.advance(10 * time.Minute)
		assert.Equal(t, map[string]int{"on-demand": 1, "spot": 2}, h.count(byMarket))
		assert.Equal(t, 4, h.Compute.Launched())
	})
}

func TestAHeavySpotInstanceLeavesADroppedZoneForTheMarketThatIsShort(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 8, Max: 8, Zones: abc[:1], Types: weighing(8), Markets: fleet.Markets{SpotPercent: 100}})
		h.put(fleet.Spec{Min: 8, Max: 8, Zones: abc[1:2], Types: weighing(8), Markets: fleet.Markets{SpotPercent: 50}})
		h.advance(10 * time.Minute)
		assert.Equal(t, map[string]int{"b": 1}, h.count(byZone))
	})
}

func TestRandomWeightsZonesAndMarketsSettleWithoutADip(t *testing.T) {
	t.Parallel()
	world := memory.Config{BootTime: time.Second, Types: []memory.Type{{Name: "x", Price: 1}, {Name: "y", Price: 1.5}, {Name: "z", Price: 3}}}
	// With the first two, part of a move's replacement would land where it began.
	// With the third, the on-demand base is in a dropped zone.
	runs := []uint64{50, 248, 1089}
	for seed := range uint64(*seeds) {
		runs = append(runs, 1000+seed)
	}
	for _, seed := range runs {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			simulate(t, world, func(t *testing.T, h *host) {
				h.restart(func(c *fleet.Config) { c.PollInterval = time.Hour })
				c := &chaos{host: h, Rand: rand.New(rand.NewPCG(seed, 2))}
				weights := pick(c, []int{4, 4, 4}, []int{1, 2, 8}, []int{8, 2, 1}, []int{3, 5, 7})
				heaviest, ready := max(weights[0], weights[2]), 0
				for range 3 {
					desired, spot, base := 1+c.IntN(30), pick(c, 0, 30, 50, 100), pick(c, 0, 0, 5)
					zones := pick(c, abc, abc[:1], abc[1:])
					h.put(fleet.Spec{
						Min: desired, Max: desired, Zones: zones, Types: weighing(weights...), Balance: pick(c, "", fleet.BalanceStrict),
						Maintenance: pick(c, nil, &fleet.HealthyRange{MinPercent: 100, MaxPercent: 120}),
						Markets: fleet.Markets{
							OnDemandBase: base, SpotPercent: spot, SpotFallback: spot > 0 && c.IntN(2) == 0,
							OnDemandStrategy: pick(c, "", backend.LowestPrice), SpotStrategy: pick(c, "", backend.CapacityOptimized),
						},
					})
					lack := memory.NoCapacity().For(15 * time.Minute)
					h.Inject(pick(c, lack.In("b"), lack.On("x"), lack.Market(backend.Spot)))
					before := h.Compute.Launched()
					assert.GreaterOrEqual(t, h.watch(40*time.Minute), min(ready, desired))
					launched := h.Compute.Launched()
					assert.Less(t, launched-before, 3*desired/min(weights[0], weights[2])+8, "it does not churn")

					h.advance(10 * time.Minute)
					status := h.status()
					ready = status.Ready
					assert.Equal(t, launched, h.Compute.Launched(), "it has come to rest")
					assert.True(t, status.Steady)
					assert.Less(t, ready, desired+heaviest)
					assert.GreaterOrEqual(t, h.onDemandUnits(), min(base, desired))
					assert.InDelta(t, desired-max(desired-base, 0)*spot/100, h.onDemandUnits(), float64(heaviest-1))
					for zone := range status.Zones {
						assert.Contains(t, zones, zone)
					}
				}
			})
		})
	}
}

func TestAMoveThatIsHalfDoneIsNotUndoneAndBegunAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Min: 5, Max: 5, Zones: abc[:1], Types: weighing(5), Balance: fleet.BalanceStrict}
		h.running(spec)
		h.Inject(memory.NoCapacity().In("c").For(10 * time.Minute))
		h.Inject(memory.Delay(memory.OpLaunch, time.Second))
		spec.Zones, spec.Types = abc[1:], append([]fleet.InstanceType{{Name: "light", Weight: 3}}, spec.Types...)
		h.put(spec)
		assert.Equal(t, 5, h.watch(20*time.Minute))
		assert.Equal(t, map[string]int{"b": 1, "c": 1}, h.count(byZone))
		assert.Equal(t, 3, h.Compute.Launched())
	})
}
