package scaling_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A count of workers follows the depth of a queue, from zero and back.
func Example() {
	ctx, world := context.Background(), memory.New(memory.Config{})
	workers, queued := 0, 0.0

	scaler, err := scaling.New(scaling.Config{
		Resources: scaling.Resources{"workers": scaling.Counter{
			Get: func(context.Context) (int, error) { return workers, nil },
			Set: func(_ context.Context, n int) error { workers = n; return nil },
		}},
		Metrics: scaling.Gauges{"queue": func(context.Context) (float64, error) { return queued, nil }},
		Store:   world.Store,
		Clock:   world.Clock,
	})
	check(err)
	check(scaler.Put(ctx, scaling.Spec{Resource: "workers", Max: 50, Policies: []scaling.Policy{
		scaling.Tracking{Metric: backend.Metric{Name: "queue"}, Total: true, Target: 10}, // jobs for each worker
	}}))

	// A host calls scaler.Run. This moves a mock clock instead.
	check(world.Advance(ctx, time.Minute, scaler))
	queued = 95
	check(world.Advance(ctx, time.Minute, scaler))
	queued = 0
	check(world.Advance(ctx, 15*time.Minute, scaler))

	history, err := scaler.Activities(ctx, "workers", "")
	check(err)
	for _, activity := range history.Items {
		fmt.Println(activity.Reason)
	}
	// Output:
	// queue 0 per unit < 9 for 15 min: 10 → 0
	// queue 95 with no capacity ready: 0 → 10
}

func ExampleStepped() {
	spec := scaling.Spec{
		Resource: "desktops", Min: 2, Max: 500,
		Policies: []scaling.Policy{scaling.Stepped{
			Name:       "grow",
			Adjustment: scaling.ByPercent,
			Steps: []scaling.Step{
				{Lower: scaling.At(0), Upper: scaling.At(15), Amount: 25}, // 75% to 90%
				{Lower: scaling.At(15), Amount: 50},
			},
		}},
		Alarms: []scaling.Alarm{{
			Name: "busy", Metric: scaling.Utilization(), Comparison: scaling.AtOrAbove, Threshold: 75,
			Periods: 5, OnFiring: []string{"grow"},
		}},
	}

	now := time.Date(2024, 3, 4, 9, 0, 0, 0, time.UTC)
	engine, err := scaling.NewEngine(spec, now)
	check(err)
	for range 5 {
		engine.Decide(now, backend.Capacity{Desired: 40, SlotsPerInstance: 1, Ready: 40, Sessions: true, InUse: 32})
		now = engine.Next()
	}
	fmt.Println(engine.Reason())
	// Output: utilization 80% ≥ 75% for 5 min: 40 → 50
}

func ExampleScheduledAction() {
	spec := scaling.Spec{Resource: "desktops", Min: 10, Max: 800}
	spec.Schedules = []scaling.ScheduledAction{
		{Name: "morning", Schedule: "cron(30 8 ? * MON-FRI *)", TimeZone: "Europe/Paris", Min: scaling.At(300)},
		{Name: "evening", Schedule: "cron(0 19 ? * MON-FRI *)", TimeZone: "Europe/Paris", Min: scaling.At(10)},
	}

	monday := time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)
	engine, err := scaling.NewEngine(spec, monday)
	check(err)
	engine.Decide(monday.Add(8*time.Hour), backend.Capacity{Desired: 10})
	fmt.Println(engine.Reason())
	// Output: schedule "morning" set the bounds to 300..800: 10 → 300
}

// A pool keeps five spare in office hours, and at other times serves whoever comes.
func ExampleDuring() {
	spec := scaling.Spec{Resource: "runners", Max: 200, Policies: []scaling.Policy{scaling.During{
		Policy: scaling.Buffer{Spare: 5, IdleTime: 10 * time.Minute},
		From:   "30 8 * * MON-FRI", Until: "0 19 * * *", TimeZone: "Europe/Paris",
	}}}

	monday := time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)
	engine, err := scaling.NewEngine(spec, monday)
	check(err)
	for _, hour := range []int{10, 22} {
		engine.Decide(monday.Add(time.Duration(hour)*time.Hour), backend.Capacity{Sessions: true, Demand: 2})
		fmt.Println(engine.Reason())
	}
	// Output:
	// demand 2 plus 5 spare: 0 → 7
	// demand 2, and no spare outside the hours of policy "buffer": 0 → 2
}

// Double is a policy that holds twice the demand. It has no state, so it is its
// own decider.
type Double struct{}

func (Double) Info() scaling.PolicyInfo                { return scaling.PolicyInfo{Kind: "double", Sessions: true} }
func (Double) Validate() error                         { return nil }
func (d Double) Start([]byte) (scaling.Decider, error) { return d, nil }

func (Double) Decide(o *scaling.Observation) scaling.Advice { return scaling.Want(2 * o.Demand) }
func (Double) Explain(o *scaling.Observation) string        { return fmt.Sprint("twice ", o.Demand) }

func ExamplePolicy() {
	ctx, world := context.Background(), memory.New(memory.Config{})
	world.Resources.Put("pool", 10).Update(func(c *backend.Capacity) { c.Sessions, c.Demand = true, 8 })

	scaler, err := scaling.New(scaling.Config{
		Resources: world.Resources, Store: world.Store, Clock: world.Clock,
		Policies: []scaling.Policy{Double{}},
	})
	check(err)
	check(scaler.Put(ctx, scaling.Spec{Resource: "pool", Max: 100, Policies: []scaling.Policy{Double{}}}))
	check(world.Settle(ctx, scaler))

	status, err := scaler.Get(ctx, "pool")
	check(err)
	fmt.Println(status.Latest.Reason)
	// Output: twice 8: 10 → 16
}
