package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
