package fleet_test

import (
	"fmt"

	"github.com/fleetkit/fleetkit/fleet"
)

func ExampleManager_PutBudget() {
	ctx, world, groups := setUp(nil)

	check(groups.PutBudget(ctx, fleet.Budget{Name: "vcpus", Limit: 16}))
	for name, cost := range map[string]int{"small": 1, "large": 2} {
		_, err := groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{
			Name: name, Min: 16, Max: 16, Budget: fleet.BudgetShare{Name: "vcpus", Cost: cost},
		}})
		check(err)
	}

	check(world.Settle(ctx, groups))
	status, err := groups.Budget(ctx, "vcpus")
	check(err)
	for _, use := range status.Groups {
		fmt.Println(use.Group, "has", use.Used, "of the", use.Wanted, "that it wants")
	}
	// Output:
	// large has 8 of the 32 that it wants
	// small has 8 of the 16 that it wants
}
