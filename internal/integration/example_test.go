package integration_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// The first job takes the spare, and the others start one boot after they arrive.
func Example_runners() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx, world := context.Background(), memory.New(memory.Config{BootTime: 20 * time.Second})
	groups, err := fleet.New(fleet.Config{Compute: world.Compute, Store: world.Store, Clock: world.Clock})
	check(err)
	scaler, err := scaling.New(scaling.Config{Resources: groups, Store: world.Store, Clock: world.Clock})
	check(err)

	runners, err := groups.PutPool(ctx, fleet.PoolSpec{
		Spec:     fleet.Spec{Name: "runners", Max: 50},
		Sessions: fleet.Sessions{ReplaceAfter: 1},
	})
	check(err)
	check(scaler.Put(ctx, scaling.Spec{Resource: "runners", Max: 50, Policies: []scaling.Policy{scaling.Buffer{Spare: 1}}}))
	check(world.Advance(ctx, 2*time.Minute, groups, scaler))

	asked := world.Clock.Now()
	for _, job := range []string{"build", "test", "lint"} {
		world.Go(ctx, func(ctx context.Context) {
			session, err := runners.AcquireWith(ctx, job, fleet.AcquireOptions{Wait: true, Priority: 1, TTL: time.Minute})
			check(err)
			fmt.Println(job, "waited", session.Started.Sub(asked))
		})
	}
	check(world.Advance(ctx, 30*time.Second, groups, scaler))
	// Unordered output:
	// build waited 0s
	// test waited 20s
	// lint waited 20s
}
