package association_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func targeting(s target.Selector) func(*association.Spec) {
	return func(spec *association.Spec) { spec.Target = s }
}

func TestEveryKindOfTarget(t *testing.T) {
	for _, c := range []struct {
		target target.Selector
		want   []string
	}{
		{target.All(), []string{"bare", "dev", id(0), id(1)}},
		{target.IDs("dev", id(1), "dev"), []string{"dev", id(1)}},
		{target.Tag("env", "dev", "Prod"), []string{"dev"}},
		{target.Tag("env").And(target.TagKey("role", "x")), []string{"dev"}},
		{target.InGroup("stack"), []string{"bare", id(0)}},
		{target.InGroup("stack").And(target.OfType("metal")), []string{"bare"}},
	} {
		simulate(t, 2, func(r *rig) {
			r.Inventory.Put(target.Node{ID: "bare", Type: "metal"}, target.Node{ID: "dev", Tags: map[string]string{"env": "dev", "role": "db"}})
			r.Inventory.PutGroup(target.Group{Name: "stack", Members: []string{"bare", id(0)}})
			r.put(targeting(c.target))
			require.Equal(r, c.want, r.ran(), c.target)
		})
	}
}

func TestANodeListedThreeTimesRunsOnce(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		require.Equal(r, []string{"a"}, r.ran())
	}, func(r *rig) {
		r.config.Inventory = backend.InventoryFunc(func(context.Context) (backend.Listing, error) {
			return backend.Listing{Nodes: []target.Node{prod("a"), prod("a"), prod("a")}}, nil
		})
	})
}

func TestANamedNodeThatIsMissingIsReportedAndRunsWhenItAppears(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(targeting(target.IDs(id(0), "late")))
		r.advance(time.Minute)
		r.requireLatest(association.ExecutionIncomplete, association.Counts{Succeeded: 1, Unreachable: 1})
		require.Contains(r, r.last("late").Reason, "not in the inventory")
		r.Inventory.Put(prod("late"))
		r.advance(time.Minute)
		require.Equal(r, association.NodeSucceeded, r.last("late").State)
	})
}

func TestANodeThatLosesItsTagStopsRunning(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1), every("rate(1 hour)"))
		r.Inventory.Put(target.Node{ID: id(1)})
		r.advance(90 * time.Minute)
		require.Equal(r, []string{id(0), id(0)}, r.ran())
		require.Equal(r, association.CauseUntargeted, r.last(id(1)).Cause)
	})
}

func TestResourceGroupsAreFollowed(t *testing.T) {
	eachInventory(t, 3, func(r *rig) {
		r.Inventory.PutGroup(target.Group{Name: "g", Members: []string{id(0)}})
		r.put(targeting(target.InGroup("g")), every("rate(1 hour)"))
		r.advance(10 * time.Minute)
		r.Inventory.PutGroup(target.Group{Name: "g", Members: []string{id(0), id(2)}})
		r.advance(10 * time.Minute)
		require.Equal(r, []string{id(0), id(2)}, r.ran())

		r.Inventory.RemoveGroup("g")
		r.advance(time.Hour)
		e := r.requireLatest(association.ExecutionFailed, association.Counts{})
		require.Equal(r, association.CauseInvalidTarget, e.Stop)
		require.Equal(r, association.Failed, r.status().State)
		require.Len(r, r.ran(), 2)
	})
}

func TestAGroupPastItsLimitsFailsUnlessTheyAreRaised(t *testing.T) {
	for limit, want := range map[int]association.ExecutionState{0: association.ExecutionFailed, 6: association.ExecutionRunning} {
		simulate(t, 1, func(r *rig) {
			r.Inventory.PutGroup(target.Group{Name: "g", Tags: map[string][]string{"env": {"a", "b", "c", "d", "e", "prod"}}})
			r.put(targeting(target.InGroup("g")))
			require.Equal(r, want, r.execution(association.Latest).State)
		}, func(r *rig) { r.config.TargetLimits.GroupTagValues = limit })
	}
}

func TestTheOldestTwentyAssociationsApply(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		for i := range 20 {
			require.NoError(r, r.manager.Put(r.ctx, spec(func(s *association.Spec) { s.Name = fmt.Sprint("z-older-", i) })))
		}
		require.NoError(r, r.manager.Put(r.ctx, spec()))
		r.restart()
		r.advance(time.Hour)
		require.Len(r, r.ran(), 20)
		require.Equal(r, association.CauseNodeLimit, r.last(id(0)).Cause)
		preview, err := r.manager.Preview(r.ctx, spec())
		require.NoError(r, err)
		require.Equal(r, []string{id(0)}, preview.OverLimit)

		r.restart()
		r.advance(time.Hour)
		require.Len(r, all(r, r.manager.History), 1, "the skip is recorded once")

		require.NoError(r, r.manager.Delete(r.ctx, "z-older-3"))
		r.advance(time.Hour)
		require.Equal(r, association.NodeSucceeded, r.last(id(0)).State)
		require.Len(r, r.ran(), 21)
	})
}

func TestAFailedListingIsNeverAnEmptyTarget(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.Inject(memory.Fail(memory.OpInventory, errors.New("down")).For(time.Minute))
		require.NoError(r, r.manager.Put(r.ctx, spec()))
		require.ErrorContains(r, r.Advance(r.ctx, 50*time.Second, r.manager), "down")
		r.requireLatest(association.ExecutionQueued, association.Counts{})
		require.NotEmpty(r, details[fleetkit.Stalled](r))
		_ = r.Advance(r.ctx, 5*time.Minute, r.manager)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
	}, polled)
}

func TestABadListingDoesNotRepeatRunOnceWork(t *testing.T) {
	for _, fault := range []memory.Fault{memory.EmptyListing(memory.OpInventory).For(60 * day), memory.PartialListing(memory.OpInventory, 1).For(20 * day)} {
		simulate(t, 4, func(r *rig) {
			r.put(concurrency(2))
			r.advance(time.Minute / 2)
			r.Inject(fault)
			r.restart()
			r.advance(62 * day)
			require.ElementsMatch(r, []string{id(0), id(1), id(2), id(3)}, r.ran())
		}, polled, func(r *rig) { r.config.PollInterval = 6 * time.Hour })
	}
}

func TestABrokenWatchIsPolledAndRestarted(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		lift := r.Inject(memory.Fail(memory.OpWatch, errors.New("down")))
		r.Inventory.DropWatches()
		r.advance(time.Minute)
		r.Inventory.Put(prod("a"))
		r.advance(5 * time.Minute)
		require.Len(r, r.ran(), 2)

		lift()
		r.advance(5 * time.Minute)
		r.ClearRecord()
		r.Inventory.Put(prod("b"))
		r.advance(time.Hour)
		require.Equal(r, []string{"b"}, r.ran())
		require.Empty(r, r.Calls(memory.OpInventory, memory.OpWatch))
	})
}

func TestAnExecutionListsAPolledInventoryFirst(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.advance(time.Second)
		r.Inventory.Put(prod("new"))
		r.put()
		r.requireLatest(association.ExecutionRunning, association.Counts{Running: 2})
	}, polled)
}

func TestIdleAssociationsShareOneListingAndWriteNothing(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		for i := range 200 {
			require.NoError(r, r.manager.Put(r.ctx, spec(func(s *association.Spec) { s.Name = fmt.Sprint("idle-", i) })))
		}
		r.advance(10 * time.Minute)
		before, err := r.Store.Partitions(r.ctx, "association/")
		require.NoError(r, err)
		r.ClearRecord()
		r.advance(10 * time.Minute)
		after, err := r.Store.Partitions(r.ctx, "association/")
		require.NoError(r, err)
		require.Len(r, after, 200)
		require.Equal(r, before, after)
		require.Len(r, r.Calls(), 20)
	}, polled)
}

func TestANodeWithAnUnusableIDBlocksNoOther(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.Inventory.Put(prod(""), prod("a\x00b"), prod("\xff"))
		r.put()
		require.Equal(r, []string{id(0)}, r.ran())
	})
}

func TestANodeThatLeftTheTargetIsNotWaitedFor(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1))
		r.Inventory.Put(target.Node{ID: id(1)})
		r.advance(time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestATargetThatMatchesNothingDoesNotLookHealthy(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.put()
		require.Equal(r, association.Pending, r.status().State)
		r.Inventory.Put(prod("a"))
		r.advance(time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}
