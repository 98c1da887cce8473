package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// activity returns the latest activity with a description.
func (h *host) activity(description string) fleet.Activity {
	h.t.Helper()
	all := h.activities()
	i := slices.IndexFunc(all, func(a fleet.Activity) bool { return a.Description == description })
	require.GreaterOrEqual(h.t, i, 0, "no activity %q in %v", description, all)
	return all[i]
}

func TestAnInstanceInStandbyIsReplacedAndOutOfReachOfEveryRemoval(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 2, Max: 2, MaxLifetime: 20 * time.Minute}, fleet.Sessions{})
		id := h.alive()[0]
		require.ErrorIs(t, p.EnterStandby(h.ctx, "", id), fleetkit.ErrInvalid)
		for range 2 {
			h.ok(p.EnterStandby(fleetkit.WithActor(h.ctx, "ana"), "a look at its disk", id))
		}
		h.boot()
		assert.Equal(t, []any{2, true, map[fleet.State]int{fleet.InService: 2, fleet.Standby: 1}},
			[]any{h.status().Pool.Available, h.status().Steady, h.status().States[h.instances()[0].Zone]})
		a := h.activity("Putting instance " + id + " in standby")
		assert.Equal(t, []string{"a look at its disk", "ana"}, []string{a.Reason, a.Actor})

		h.restart()
		g := h.group()
		h.Compute.Impair(id)
		h.ok(g.StartRefresh(h.ctx, fleet.Refresh{Protected: fleet.ReplaceProtected}))
		h.advance(25 * time.Minute)
		assert.Equal(t, fleet.RefreshSucceeded, h.status().Refresh.State)
		h.Compute.PowerOff(id)
		h.ok(g.SetDesired(h.ctx, 0))
		require.ErrorIs(t, g.SetHealth(h.ctx, id, false, fleet.HealthOptions{IgnoreGrace: true}), fleetkit.ErrConflict)
		require.ErrorIs(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), fleet.ErrBusy)
		h.advance(5 * time.Minute)
		assert.Equal(t, []string{id}, h.alive())
		assert.Equal(t, "a look at its disk", h.instances()[0].Reason)

		h.ok(g.Terminate(h.ctx, id, fleet.TerminateOptions{}))
		h.settle()
		assert.Empty(t, h.alive())
	})
}

func TestStandbyKeepsSessionsOutlastsALossAndEnds(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 2, Max: 2}, fleet.Sessions{SessionsPerInstance: 2})
		session := must(p.Acquire(h.ctx, "s"))
		h.ok(p.EnterStandby(h.ctx, "slow", session.Instance))
		h.settle()
		booting := h.alive()[1]
		require.ErrorIs(t, p.EnterStandby(h.ctx, "too early", booting), fleetkit.ErrConflict)
		h.boot()
		assert.Equal(t, booting, must(p.Acquire(h.ctx, "other")).Instance)
		h.ok(p.Release(h.ctx, must(p.Session(h.ctx, "other"))))

		h.Inject(memory.EmptyListing(memory.OpList).For(8 * time.Minute))
		h.advance(15 * time.Minute)
		assert.Equal(t, fleet.Standby, h.stateOf(session.Instance))
		assert.Equal(t, "slow", must(p.Instance(h.ctx, session.Instance)).Reason)
		h.activity("Presuming that instance " + session.Instance + " is lost")
		must(p.Session(h.ctx, "s"))

		h.ok(p.ExitStandby(h.ctx, session.Instance))
		h.settle()
		assert.Equal(t, []string{session.Instance}, h.alive(), "the idle one is now too many")
		assert.Equal(t, 1, h.status().Pool.Available)
	})
}
