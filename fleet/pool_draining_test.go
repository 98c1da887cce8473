package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// buffered has a scaler hold the pool at its demand and some spare, and returns
// a way to let time pass for both.
func (h *host) buffered(spare int) (advance func(time.Duration)) {
	scaler := must(scaling.New(scaling.Config{Resources: h.manager, Store: h.Store, Clock: h.Clock}))
	h.ok(scaler.Put(h.ctx, scaling.Spec{Resource: "g", Max: 20, Policies: []scaling.Policy{scaling.Buffer{Spare: spare}}}))
	return func(d time.Duration) { h.ok(h.Advance(h.ctx, d, h.manager, scaler)) }
}

func TestSlotsThatNobodyCanUseDoNotStarveAWaiter(t *testing.T) {
	for name, strand := range map[string]func(*host, *fleet.Pool, fleet.Session){
		"spent": func(h *host, p *fleet.Pool, _ fleet.Session) {
			for range 3 {
				h.ok(p.Release(h.ctx, must(p.Acquire(h.ctx, "brief"))))
			}
		},
		"discarded": func(h *host, p *fleet.Pool, _ fleet.Session) {
			h.ok(p.Discard(h.ctx, must(p.Acquire(h.ctx, "brief"))))
		},
		"cordoned": func(h *host, p *fleet.Pool, long fleet.Session) { h.ok(p.Cordon(h.ctx, long.Instance)) },
		"cordoned and idle": func(h *host, p *fleet.Pool, long fleet.Session) {
			h.ok(p.Cordon(h.ctx, long.Instance))
			h.ok(p.Release(h.ctx, long))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				p := h.pool(fleet.Spec{Min: 1, Max: 20, Markets: fleet.Markets{SpotPercent: 100}}, fleet.Sessions{SessionsPerInstance: 4, ReplaceAfter: 4})
				advance := h.buffered(0)
				strand(h, p, must(p.Acquire(h.ctx, "long")))
				go func() { _, _ = p.AcquireWith(h.ctx, "waiter", fleet.AcquireOptions{Wait: true}) }()
				advance(5 * time.Minute)

				_, err := p.Session(h.ctx, "waiter")
				require.NoError(t, err)
				assert.Zero(t, h.count(byMarket)["on-demand"])
				for _, s := range must(p.Sessions(h.ctx)) {
					h.ok(p.Release(h.ctx, s))
				}
				advance(5 * time.Minute)
				assert.Len(t, h.alive(), 1)
				assert.Equal(t, 2, h.Compute.Launched())
			})
		})
	}
}

func TestABufferedPoolLaunchesOneCleanInstancePerJob(t *testing.T) {
	for name, spare := range map[string]int{"no spare": 0, "two spare": 2} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				p := h.pool(fleet.Spec{Max: 20}, fleet.Sessions{ReplaceAfter: 1})
				advance := h.buffered(spare)
				const jobs = 6
				for job := range jobs {
					go func() { _, _ = p.AcquireWith(h.ctx, "job", fleet.AcquireOptions{Wait: true}) }()
					advance(5*time.Minute + time.Duration(job)*11*time.Second)
					h.ok(p.Release(h.ctx, must(p.Session(h.ctx, "job"))))
					advance(3 * time.Minute)
				}
				assert.Equal(t, jobs+spare, h.Compute.Launched())
				assert.Len(t, h.alive(), spare)
			})
		})
	}
}
