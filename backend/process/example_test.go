//go:build linux || darwin

package process_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/target"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleNewCompute() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()

	cfg := process.ComputeConfig{Dir: dir, Command: []string{"sleep", "60"}}
	must(must(process.NewCompute(cfg)).Launch(ctx, backend.LaunchRequest{
		Token: "first", Zone: "a", Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}, Capacity: 1,
	}))

	// After a restart, the same directory leads to the same process.
	compute := must(process.NewCompute(cfg))
	for _, in := range must(compute.List(ctx, backend.Filter{})) {
		fmt.Println(in.State, "in zone", in.Zone)
		fmt.Println(compute.Terminate(ctx, []string{in.ID}))
	}
	// Output:
	// running in zone a
	// <nil>
}

func ExampleExecutor() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()

	executor := must(process.NewExecutor(process.ExecutorConfig{Dir: dir}))
	result := must(executor.Execute(ctx, backend.Command{
		Key:      "greeting-1",
		Node:     target.Node{ID: "web-1"},
		Document: backend.Shell(`echo "hello from $FLEETKIT_NODE_ID"`),
		Deadline: time.Now().Add(time.Minute),
	}))
	fmt.Print(result.Output)
	// Output: hello from web-1
}
