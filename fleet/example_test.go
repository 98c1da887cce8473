package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// setUp returns a manager on a simulated provider. A real host passes its own
// backends, and calls Run where these examples call Settle or Advance.
func setUp(hooks map[string]fleet.HookFunc) (context.Context, *memory.World, *fleet.Manager) {
	world := memory.New(memory.Config{})
	groups, err := fleet.New(fleet.Config{Compute: world.Compute, Store: world.Store, Clock: world.Clock, Hooks: hooks})
	check(err)
	return context.Background(), world, groups
}

func Example() {
	ctx, world, groups := setUp(nil)

	web, err := groups.Put(ctx, fleet.Spec{Name: "web", Min: 2, Max: 10, Zones: []string{"a", "b", "c"}})
	check(err)
	check(web.SetDesired(ctx, 6))

	world.Inject(memory.NoCapacity().In("c"))
	check(world.Settle(ctx, groups))
	status, err := web.Status(ctx)
	check(err)
	fmt.Println(status.Ready, status.Zones, "avoiding", status.Backoffs[0].Zone)
	// Output: 6 map[a:3 b:3] avoiding c
}

func ExampleGroup_Launch() {
	ctx, world, groups := setUp(nil)
	runners, err := groups.Put(ctx, fleet.Spec{Name: "runners", Max: 10, Zones: []string{"a", "b"}})
	check(err)
	world.Inject(memory.PartialLaunch(2))

	for range 2 {
		result, err := runners.Launch(ctx, fleet.LaunchRequest{Capacity: 3, Zone: "a", Token: "job-42"})
		check(err)
		fmt.Println(result.IDs(), errors.Is(result.Failures[0].Err, backend.ErrNoCapacity))
	}

	_, err = runners.Launch(ctx, fleet.LaunchRequest{Capacity: 1, Zone: "a", Token: "job-42"})
	if refusal, ok := errors.AsType[*fleet.LaunchError](err); ok {
		fmt.Println(refusal.Code)
	}
	// Output:
	// [i-000001 i-000002] true
	// [i-000001 i-000002] true
	// IdempotentParameterMismatch
}

func ExampleHookFunc() {
	ctx, world, groups := setUp(map[string]fleet.HookFunc{
		"configure": func(_ context.Context, instance fleet.Instance, hook fleet.Hook) error {
			fmt.Println("applying", hook.Args, "to", instance.Node.ID)
			return nil
		},
	})
	_, err := groups.Put(ctx, fleet.Spec{
		Name: "web", Min: 1, Max: 1,
		Hooks: []fleet.Hook{{Name: "prepare", Func: "configure", Args: []string{"base", "agent"}}},
	})
	check(err)
	check(world.Settle(ctx, groups))
	// Output: applying [base agent] to i-000001
}

func ExamplePool_Acquire() {
	ctx, world, groups := setUp(nil)
	desktops, err := groups.PutPool(ctx, fleet.PoolSpec{
		Spec:     fleet.Spec{Name: "desktops", Min: 2, Max: 100},
		Sessions: fleet.Sessions{SessionsPerInstance: 2},
	})
	check(err)
	check(world.Settle(ctx, groups))

	for _, user := range []string{"user-1", "user-2", "user-3"} {
		session, err := desktops.Acquire(ctx, user)
		if errors.Is(err, backend.ErrNoCapacity) {
			fmt.Println(user, "must wait")
			continue
		}
		check(err)
		fmt.Println(user, "has slot", session.Slot, "on", session.Instance)
	}
	// Output:
	// user-1 has slot 0 on i-000001
	// user-2 has slot 1 on i-000001
	// user-3 must wait
}

func ExampleGroup_StartRefresh() {
	ctx, world, groups := setUp(nil)
	spec := fleet.Spec{Name: "web", Min: 4, Max: 4, Template: backend.Template{ID: "web", Version: "1"}}
	_, err := groups.Put(ctx, spec)
	check(err)
	check(world.Settle(ctx, groups))

	spec.Template.Version = "2"
	web, err := groups.Put(ctx, spec)
	check(err)
	check(web.StartRefresh(ctx, fleet.Refresh{
		MaxErrors:   ratecontrol.Count(1),
		Rollback:    true,
		Checkpoints: []fleet.Checkpoint{{Percent: 10, Pause: time.Minute}},
	}))

	check(world.Advance(ctx, time.Minute, groups))
	refresh, err := web.WaitRefresh(ctx)
	check(err)
	fmt.Println(refresh.State, refresh.Replaced)
	// Output: succeeded 4
}

func ExampleGroup_EnterStandby() {
	ctx, world, groups := setUp(nil)
	web, err := groups.Put(ctx, fleet.Spec{Name: "web", Min: 1, Max: 1})
	check(err)
	check(world.Settle(ctx, groups))

	ctx = fleetkit.WithActor(ctx, "on-call")
	check(web.EnterStandby(ctx, "keeping it for a look at its disk", "i-000001"))

	check(world.Settle(ctx, groups))
	instances, err := web.Instances(ctx)
	check(err)
	for _, instance := range instances {
		fmt.Println(instance.ID, instance.State)
	}
	// Output:
	// i-000001 standby
	// i-000002 in-service
}

func ExampleManager_Delete() {
	ctx, world, groups := setUp(nil)
	_, err := groups.Put(ctx, fleet.Spec{Name: "web", Min: 2, Max: 2, ProtectNewInstances: true})
	check(err)
	check(world.Settle(ctx, groups))

	fmt.Println(errors.Is(groups.Delete(ctx, "web", fleet.DeleteOptions{}), fleet.ErrBusy))
	check(groups.Delete(ctx, "web", fleet.DeleteOptions{Force: true}))
	check(world.Settle(ctx, groups))
	check(groups.WaitDeleted(ctx, "web"))
	fmt.Println(len(world.Compute.Instances()), "instances are left")
	// Output:
	// true
	// 0 instances are left
}

// Each job gets a fresh spot machine, which is terminated when the job ends.
func ExampleManager_PutPool() {
	ctx, world, groups := setUp(nil)
	runners, err := groups.PutPool(ctx, fleet.PoolSpec{
		Spec: fleet.Spec{
			Name: "runners", Min: 1, Max: 50,
			Markets: fleet.Markets{SpotPercent: 100, SpotFallback: true},
		},
		Sessions: fleet.Sessions{ReplaceAfter: 1},
	})
	check(err)

	for _, job := range []string{"build", "test"} {
		check(world.Settle(ctx, groups))
		session, err := runners.Acquire(ctx, job)
		check(err)
		machine, err := runners.Instance(ctx, session.Instance)
		check(err)
		fmt.Println(job, "runs on", machine.ID, machine.Market)
		check(runners.Release(ctx, session))

		world.Inject(memory.NoCapacity().Market(backend.Spot))
	}
	// Output:
	// build runs on i-000001 spot
	// test runs on i-000002 on-demand
}
