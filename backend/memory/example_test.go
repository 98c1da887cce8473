package memory_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func ExampleWorld_Inject() {
	ctx := context.Background()
	w := memory.New(memory.Config{BootTime: time.Minute})
	w.Inject(memory.PartialLaunch(2).In("a"), memory.LoseReply(memory.OpLaunch).Once())

	req := backend.LaunchRequest{Token: "t", Zone: "a", Capacity: 3, Types: []backend.TypeChoice{{Type: "small", Weight: 1}}}
	_, err := w.Compute.Launch(ctx, req)
	fmt.Println(err)
	result, _ := w.Compute.Launch(ctx, req)
	fmt.Println(len(result.Instances), result.Failures[0].Err)

	_ = w.Advance(ctx, time.Minute)
	fmt.Println(len(w.Compute.Instances(backend.Running)), "running after", len(w.Calls(memory.OpLaunch)), "calls")
	// Output:
	// memory: no reply
	// 2 memory: no room for type "small" in zone "a": insufficient capacity
	// 2 running after 2 calls
}

func ExampleWorld_Go() {
	ctx := context.Background()
	w := memory.New(memory.Config{})
	w.Go(ctx, func(ctx context.Context) {
		_ = w.Sleep(ctx, 20*time.Minute)
		fmt.Println("the job ended at", w.Clock.Now().Format(time.TimeOnly))
	})
	_ = w.Advance(ctx, time.Hour)
	// Output: the job ended at 00:20:00
}
