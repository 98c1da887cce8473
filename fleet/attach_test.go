package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// foreign starts a machine that no group has launched.
func (h *host) foreign(zone string) string {
	h.t.Helper()
	result := must(h.Compute.Launch(h.ctx, backend.LaunchRequest{
		Token: fmt.Sprint("foreign-", h.Compute.Launched()), Zone: zone, Market: backend.OnDemand, Capacity: 1,
		Types: []backend.TypeChoice{{Weight: 1}}, Tags: map[string]string{"team": "ci"},
	}))
	h.boot()
	return result.Instances[0].ID
}

func (h *host) tagsOf(id string) map[string]string {
	in, _ := h.Compute.Instance(id)
	return in.Tags
}

func TestAnAttachedMachineIsTheGroupsWithOrWithoutRetagging(t *testing.T) {
	for _, retags := range []bool{true, false} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			if !retags {
				h.restart(withoutExtras)
			}
			id := h.foreign("a")
			g := h.running(fleet.Spec{Max: 2, Zones: abc, Template: backend.Template{ID: "web", Version: "1", Data: map[string]string{"a": "b"}}})
			for range 2 {
				in := must(g.Attach(fleetkit.WithActor(h.ctx, "ana"), id, fleet.AttachOptions{Template: backend.Template{ID: "web", Version: "1"}}))
				assert.Equal(t, []any{fleet.InService, "a", 1}, []any{in.State, in.Zone, h.status().Desired})
			}
			assert.Equal(t, "ana", h.activity("Attaching instance "+id).Actor)
			h.restart()
			h.ok(h.group().StartRefresh(h.ctx, fleet.Refresh{SkipMatching: true}))
			h.advance(10 * time.Minute)
			assert.Equal(t, []string{id}, h.alive())
			assert.Equal(t, []any{retags, "ci"}, []any{h.tagsOf(id)[fleet.TagGroup] == "g", h.tagsOf(id)["team"]})

			h.Compute.PowerOff(id)
			h.advance(2 * time.Minute)
			assert.NotContains(t, h.alive(), id)
			assert.Equal(t, 1, h.status().Ready)
		})
	}
}

func TestAttachRefusesWhatItCannotTake(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		inA, inB, stopped := h.foreign("a"), h.foreign("b"), h.foreign("a")
		h.Compute.PowerOff(stopped)
		g := h.running(fleet.Spec{Min: 1, Max: 1, Zones: abc[:1]})
		other := must(h.manager.Put(h.ctx, fleet.Spec{Name: "other", Max: 5}))
		for want, attach := range map[error]func() (fleet.Instance, error){
			fleetkit.ErrNotFound: func() (fleet.Instance, error) { return g.Attach(h.ctx, "nothing", fleet.AttachOptions{}) },
			fleetkit.ErrInvalid:  func() (fleet.Instance, error) { return g.Attach(h.ctx, inB, fleet.AttachOptions{KeepDesired: true}) },
			fleetkit.ErrLimit:    func() (fleet.Instance, error) { return g.Attach(h.ctx, inA, fleet.AttachOptions{}) },
			fleetkit.ErrConflict: func() (fleet.Instance, error) { return other.Attach(h.ctx, h.instances()[0].ID, fleet.AttachOptions{}) },
		} {
			_, err := attach()
			require.ErrorIs(t, err, want)
		}
		_, err := other.Attach(h.ctx, stopped, fleet.AttachOptions{})
		require.ErrorContains(t, err, "not running")
		_, err = other.Attach(h.ctx, inA, fleet.AttachOptions{Sessions: []string{"s"}})
		require.ErrorContains(t, err, "only a pool")
		assert.Empty(t, must(other.Instances(h.ctx)))
		assert.Len(t, h.instances(), 1)
	})
}

func TestABusyMachineOfALostStoreIsAttachedWithItsSession(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		spec := fleet.Spec{Min: 1, Max: 1}
		id := must(h.pool(spec, fleet.Sessions{}).Acquire(h.ctx, "job")).Instance
		h.restart(func(c *fleet.Config) { c.Store, c.Seed = memory.NewStore(), 2 })
		p := h.pool(spec, fleet.Sessions{})
		require.Len(t, h.alive(), 2)

		must(p.Attach(h.ctx, id, fleet.AttachOptions{Sessions: []string{"job"}, KeepDesired: true}))
		h.advance(10 * time.Minute)
		assert.Equal(t, []string{id}, h.alive())
		assert.Equal(t, id, must(p.Session(h.ctx, "job")).Instance)
	})
}

func TestADetachedMachineIsReplacedAndNeverTouchedAgain(t *testing.T) {
	for _, retags := range []bool{true, false} {
		simulate(t, memory.Config{}, func(t *testing.T, h *host) {
			if !retags {
				h.restart(withoutExtras)
			}
			// The launch's record then stays, to terminate whatever else carries its token.
			h.Inject(memory.LoseReply(memory.OpLaunch).Once())
			p := h.pool(fleet.Spec{Min: 1, Max: 1, Hooks: []fleet.Hook{{Name: "h", On: fleet.OnTerminate}}}, fleet.Sessions{})
			h.boot()
			id := must(p.Acquire(h.ctx, "s")).Instance
			require.ErrorIs(t, p.Detach(h.ctx, id, fleet.DetachOptions{}), fleet.ErrBusy)
			for range 2 {
				h.ok(p.Detach(h.ctx, id, fleet.DetachOptions{Force: true, Reason: "evidence"}))
			}
			assert.Equal(t, "evidence", h.activity("Detaching instance "+id).Reason)
			require.ErrorIs(t, p.Terminate(h.ctx, id, fleet.TerminateOptions{}), fleetkit.ErrNotFound)
			h.restart()
			h.advance(5 * time.Minute)
			assert.Equal(t, []int{1, 1}, []int{h.status().Pool.Available, len(must(h.manager.Inventory(h.ctx)).Nodes)})
			assert.Equal(t, retags, len(h.tagsOf(id)) == 0)

			h.ok(h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{Force: true}))
			h.advance(20 * time.Minute)
			assert.Empty(t, must(h.manager.List(h.ctx)))
			assert.Equal(t, []string{id}, h.alive())
			assert.Empty(t, eventsOf[fleetkit.UnknownInstances](h))
		})
	}
}

// deniedRetag is a provider whose retagging can be made to fail.
type deniedRetag struct {
	*memory.Compute
	denied *atomic.Bool
}

func (c deniedRetag) Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error {
	if c.denied.Load() {
		return errors.New("access denied")
	}
	return c.Compute.Retag(ctx, ids, set, remove)
}

func TestAMachineMovesBetweenGroupsOnceItsOldTagsAreOff(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		var denied atomic.Bool
		denied.Store(true)
		h.restart(func(c *fleet.Config) { c.Compute = deniedRetag{h.Compute, &denied} })
		from, to := h.running(fleet.Spec{Desired: 1, Max: 1}), must(h.manager.Put(h.ctx, fleet.Spec{Name: "to", Max: 1}))
		id := h.alive()[0]
		h.ok(from.Detach(h.ctx, id, fleet.DetachOptions{Shrink: true}))
		h.advance(2 * time.Minute)
		assert.Contains(t, fmt.Sprint(h.status().Problems), "access denied")
		_, err := to.Attach(h.ctx, id, fleet.AttachOptions{})
		require.ErrorIs(t, err, fleetkit.ErrConflict)

		denied.Store(false)
		h.advance(time.Minute)
		must(to.Attach(h.ctx, id, fleet.AttachOptions{}))
		h.advance(time.Minute)
		assert.Equal(t, "to", h.tagsOf(id)[fleet.TagGroup])
		assert.Empty(t, h.status().Problems)
		assert.Equal(t, 1, h.Compute.Launched())
	})
}

func TestALostMachineWithoutOurTagsIsFoundAgain(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(withoutExtras)
		id := h.foreign("a")
		p := h.pool(fleet.Spec{Max: 2}, fleet.Sessions{})
		must(p.Attach(h.ctx, id, fleet.AttachOptions{Sessions: []string{"job"}}))
		lift := h.Inject(memory.EmptyListing(memory.OpList))
		h.advance(3 * time.Minute)
		_, err := p.Instance(h.ctx, id)
		require.ErrorIs(t, err, fleetkit.ErrNotFound)
		lift()
		h.advance(time.Minute)
		assert.Equal(t, id, must(p.Session(h.ctx, "job")).Instance)
	})
}
