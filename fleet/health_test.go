package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestDeadInstancesAreReplacedAtOnceGraceOrNot(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 6, Max: 6, HealthGrace: time.Hour, ProtectNewInstances: true})
		ids := h.alive()
		h.Compute.Kill(ids[:2]...)
		h.Compute.PowerOff(ids[2:5]...)
		h.advance(20 * time.Second)
		assert.Equal(t, map[string]int{"running": 1, "booting": 5}, h.count(byState))
	})
}

func TestAnInstanceIsNotDeadOnOneLookUp(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 1, Max: 1})
		h.Inject(memory.EmptyListing(memory.OpList).Times(2))
		assert.Equal(t, 1, h.watch(time.Hour))
	})
}

func TestImpairedInstancesGetGraceThenMinutesThenGoATenthAtATime(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 20, Max: 20, HealthGrace: 10 * time.Minute, Warmup: 5 * time.Minute})
		sick := h.alive()[:6]
		h.Compute.Impair(sick...)
		h.advance(12 * time.Minute)
		assert.Len(t, common(sick, h.alive()), 6)
		h.advance(6 * time.Minute)
		assert.Len(t, common(sick, h.alive()), 4, "the next batch awaits health and warm-up")
		assert.Equal(t, 18, h.watch(20*time.Minute))
		assert.Empty(t, common(sick, h.alive()))
		assert.Equal(t, 20, h.Compute.Peak())
	})
}

func TestABriefImpairmentIsForgiven(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(fleet.Spec{Min: 1, Max: 1})
		for range 3 {
			h.Compute.Impair(h.alive()...)
			h.advance(2 * time.Minute)
			h.Heal()
			h.advance(time.Minute)
		}
		assert.Equal(t, 1, h.Compute.Launched())
	})
}

func TestImpairedInstancesStayWhileTheGroupIsScalingUpFromFarShort(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 10, Max: 20})
		sick := h.alive()[0]
		h.Compute.Impair(sick)
		lift := h.Inject(memory.NeverBoot())
		h.ok(g.SetDesired(h.ctx, 13))
		h.advance(10 * time.Minute)
		assert.Contains(t, h.alive(), sick)
		lift()
		h.advance(10 * time.Minute)
		assert.NotContains(t, h.alive(), sick)
	})
}

func TestAHostsVerdictHonoursGraceByDefault(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Min: 3, Max: 3, HealthGrace: time.Hour})
		ids := h.alive()
		require.ErrorIs(t, g.SetHealth(h.ctx, ids[0], false, fleet.HealthOptions{}), fleetkit.ErrConflict)
		for _, id := range ids {
			h.ok(g.SetHealth(h.ctx, id, false, fleet.HealthOptions{IgnoreGrace: true}))
		}
		h.ok(g.SetHealth(h.ctx, ids[0], true, fleet.HealthOptions{}))
		h.settle()
		assert.Equal(t, ids[:1], common(ids, h.alive()))
	})
}

func TestAMaintenancePolicyBoundsReplacementsButNotScaling(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 100, Max: 100, Maintenance: &fleet.HealthyRange{MinPercent: 90, MaxPercent: 120}})
		sick := h.alive()[:50]
		h.Compute.Impair(sick...)
		assert.Equal(t, 90, h.watch(time.Hour))
		assert.Equal(t, 120, h.Compute.Peak())
		assert.Empty(t, common(sick, h.alive()))
		h.ok(g.SetDesired(h.ctx, 5))
		h.settle()
		assert.Len(t, h.alive(), 5)
	})
}

func TestOldInstancesGoOneAtATimeOrATenthWhenBehind(t *testing.T) {
	for age, leastReady := range map[time.Duration]int{0: 29, 30 * time.Hour: 27} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			h.restart(func(c *fleet.Config) { c.PollInterval = time.Hour })
			g := h.running(fleet.Spec{Min: 30, Max: 30})
			old := h.alive()
			h.ok(g.Protect(h.ctx, old[0]))
			h.advance(age)
			h.put(fleet.Spec{Min: 30, Max: 30, MaxLifetime: 24 * time.Hour})
			assert.Equal(t, leastReady, h.watch(max(25*time.Hour-age, time.Hour)))
			assert.Equal(t, old[:1], common(old, h.alive()))
			assert.Equal(t, 59, h.Compute.Launched())
		})
	}
}

func TestSuspendedProcessesStopTheirOwnWork(t *testing.T) {
	t.Parallel()
	powerOff := func(h *host) { h.Compute.PowerOff(h.alive()[0]) }
	resize := func(n int) func(*host) { return func(h *host) { h.ok(h.group().SetDesired(h.ctx, n)) } }
	addZone := func(h *host) { h.put(fleet.Spec{Desired: 20, Max: 30, Zones: abc[:2]}) }
	refresh := func(h *host) { h.ok(h.group().StartRefresh(h.ctx, fleet.Refresh{})) }
	for name, c := range map[string]struct {
		off             fleet.Process
		act             func(*host)
		alive, launched int
	}{
		"no launch: no growth":          {fleet.ProcessLaunch, resize(25), 20, 20},
		"no launch: no rebalancing":     {fleet.ProcessLaunch, addZone, 20, 20},
		"no launch: no refresh":         {fleet.ProcessLaunch, refresh, 20, 20},
		"no launch: the dead still go":  {fleet.ProcessLaunch, powerOff, 19, 20},
		"no terminate: no scale-in":     {fleet.ProcessTerminate, resize(5), 20, 20},
		"no terminate: no replacement":  {fleet.ProcessTerminate, powerOff, 20, 20},
		"no terminate: no refresh":      {fleet.ProcessTerminate, refresh, 20, 20},
		"no terminate: a tenth is left": {fleet.ProcessTerminate, addZone, 22, 22},
		"no rebalancing":                {fleet.ProcessRebalance, addZone, 20, 20},
		"no health check":               {fleet.ProcessHealthCheck, powerOff, 20, 20},
		"no replacement":                {fleet.ProcessReplaceUnhealthy, powerOff, 20, 20},
		"no refresh":                    {fleet.ProcessRefresh, refresh, 20, 20},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				g := h.running(fleet.Spec{Desired: 20, Max: 30, Zones: abc[:1]})
				h.ok(g.Suspend(h.ctx, c.off))
				c.act(h)
				h.advance(15 * time.Minute)
				stalled := h.alive()
				assert.Equal(t, []int{c.alive, c.launched}, []int{len(stalled), h.Compute.Launched()})
				h.ok(g.Resume(h.ctx, c.off))
				h.advance(15 * time.Minute)
				assert.NotEqual(t, stalled, h.alive())
				assert.Equal(t, map[string]int{"running": h.status().Desired}, h.count(byState))
			})
		})
	}
}
