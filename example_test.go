package fleetkit_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

// A host opens a store, runs its managers, and declares its specs at every
// start. The second start here finds the instances of the first.
func Example_startAndStop() {
	dir, err := os.MkdirTemp("", "fleetkit")
	if err != nil {
		log.Fatal(err)
	}
	cloud := memory.New(memory.Config{}).Compute
	for range 2 {
		if err := serve(context.Background(), filepath.Join(dir, "state.db"), cloud); err != nil {
			log.Fatal(err)
		}
		fmt.Println("launched so far:", cloud.Launched())
	}
	_ = os.RemoveAll(dir)
	// Output:
	// launched so far: 3
	// launched so far: 3
}

func serve(ctx context.Context, path string, cloud backend.Compute) error {
	store, err := bolt.Open(path)
	if err != nil {
		return err
	}
	defer store.Close()
	groups, err := fleet.New(fleet.Config{Store: store, Compute: cloud})
	if err != nil {
		return err
	}
	scaler, err := scaling.New(scaling.Config{Store: store, Resources: groups})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = groups.Run(ctx) })
	running.Go(func() { _ = scaler.Run(ctx) })
	defer running.Wait()
	defer stop()

	web, err := groups.Put(ctx, fleet.Spec{Name: "web", Min: 3, Max: 10})
	if err != nil {
		return err
	}
	if err := scaler.Put(ctx, scaling.Spec{Resource: "web", Min: 3, Max: 10}); err != nil {
		return err
	}
	return web.WaitSteady(ctx) // a real host would serve until ctx ends
}

func ExampleAll() {
	ctx, w := context.Background(), memory.New(memory.Config{})
	for i := range 250 {
		w.Inventory.Put(target.Node{ID: fmt.Sprint("node-", i)})
	}
	m, _ := association.New(association.Config{Store: w.Store, Inventory: w.Inventory, Executor: w.Executor, Clock: w.Clock})
	_ = m.Put(ctx, association.Spec{Name: "patch", Document: backend.Shell("./patch"), Target: target.All()})
	_ = w.Settle(ctx, m)

	states := map[association.NodeState]int{}
	for result, err := range fleetkit.All(func(c fleetkit.Cursor) (fleetkit.Page[association.NodeResult], error) {
		return m.History(ctx, "patch", c)
	}) {
		if err != nil {
			log.Fatal(err)
		}
		states[result.State]++
	}
	fmt.Println(states)
	// Output: map[succeeded:250]
}
