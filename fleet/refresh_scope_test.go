package fleet_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// meteredStore counts the records that are written.
type meteredStore struct {
	backend.Store
	written *int
}

func (s meteredStore) Update(ctx context.Context, partition string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	return s.Store.Update(ctx, partition, since, func(changes backend.Changes) (*backend.Commit, error) {
		commit, err := decide(changes)
		if commit != nil {
			*s.written += len(commit.Records)
		}
		return commit, err
	})
}

func TestStartingRetargetingAndCancellingARefreshWriteNoMoreInALargerGroup(t *testing.T) {
	written := map[int]int{}
	for _, size := range []int{2, 200} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			var records int
			h.restart(func(c *fleet.Config) { c.Store = meteredStore{h.Store, &records} })
			g := h.running(version(size, "1"))
			records = 0
			h.ok(g.StartRefresh(h.ctx, fleet.Refresh{SkipMatching: true}))
			assert.Zero(t, h.status().Refresh.Remaining)
			h.put(version(size, "2"))
			assert.Equal(t, size, h.status().Refresh.Remaining)
			h.ok(g.CancelRefresh(h.ctx))
			assert.Zero(t, h.status().Refresh.Remaining)
			h.ok(g.StartRefresh(h.ctx, fleet.Refresh{}))
			assert.Equal(t, size, h.status().Refresh.Remaining)
			written[size] = records
		})
	}
	assert.Equal(t, written[2], written[200])
}

func TestSessionsGoToRefreshedInstancesAndACancelEndsTheDraining(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 3, Max: 3}, fleet.Sessions{})
		old := h.alive()
		h.ok(p.Protect(h.ctx, old[0]))
		_, err := p.AcquireWith(h.ctx, "stays", fleet.AcquireOptions{Instance: old[1]})
		h.ok(err)
		h.ok(p.StartRefresh(h.ctx, fleet.Refresh{}))
		h.advance(10 * time.Minute)
		h.restart()
		p = must(h.manager.Pool(h.ctx, "g"))
		refresh := h.status().Refresh
		assert.Equal(t, []int{1, 2, 1}, []int{refresh.Replaced, refresh.Remaining, refresh.Protected})
		assert.NotContains(t, old, must(p.Acquire(h.ctx, "new")).Instance, "the protected one is older, but outdated")

		require.True(t, must(p.Instance(h.ctx, old[1])).Draining)
		h.ok(p.CancelRefresh(h.ctx))
		assert.False(t, must(p.Instance(h.ctx, old[1])).Draining)
	})
}

// A template such as "latest" can change at the provider while its spec does not.
func TestARefreshReplacesWhatWasBeingLaunchedOrWasLostWhenItBegan(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var hidden []string
		h.restart(func(c *fleet.Config) {
			c.Compute = hiding{h.Compute, func(in backend.Instance) bool { return slices.Contains(hidden, in.ID) }}
		})
		g := h.running(fleet.Spec{Min: 2, Max: 2})
		hidden = h.alive()[:1]
		h.Inject(memory.Delay(memory.OpLaunch, 100*time.Second).Once())
		h.advance(2 * time.Minute)
		require.Equal(t, []int{1, 1}, []int{h.status().Instances, h.status().Pending})

		h.ok(g.StartRefresh(h.ctx, fleet.Refresh{}))
		hidden = nil
		h.advance(time.Hour)
		assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
		assert.Empty(t, common([]string{"i-000001", "i-000002", "i-000003"}, h.alive()))
	})
}

func TestPuttingTheOldTemplateDuringARollbackReplacesOnlyTheNewInstances(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.running(version(10, "1"))
		h.ok(h.put(version(10, "2")).StartRefresh(h.ctx, fleet.Refresh{Rollback: true, Warmup: 5 * time.Minute}))
		h.advance(8 * time.Minute)
		h.Compute.Kill(last(h.alive()))
		h.advance(20 * time.Second)
		require.Equal(t, fleet.RefreshRollingBack, h.status().Refresh.State)
		h.put(version(10, "1"))
		h.advance(time.Hour)
		assert.Equal(t, map[string]int{"1": 10}, h.versions())
		assert.Equal(t, 14, h.Compute.Launched())
	})
}
