package association_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// newWorld simulates four servers in two zones, where a command takes the given time.
func newWorld(commandTime time.Duration) *memory.World {
	world := memory.New(memory.Config{CommandTime: commandTime})
	for i, zone := range []string{"a", "b", "a", "b"} {
		world.Inventory.Put(target.Node{ID: fmt.Sprint("web-", i+1), Tags: map[string]string{"env": "prod", "zone": zone}})
	}
	return world
}

func newManager(world *memory.World) *association.Manager {
	manager, err := association.New(association.Config{
		Store: world.Store, Inventory: world.Inventory, Executor: world.Resumer, Clock: world.Clock,
	})
	must(err)
	return manager
}

// Run a script once on every matching node, and wait for the result. Killed and
// run again on the same store, the same code finishes what it began.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	world := newWorld(0)
	world.Inject(memory.FailCommand(1).On("web-3"))

	manager, err := association.New(association.Config{
		Store: world.Store, Inventory: world.Inventory, Executor: world.Resumer, Clock: world.Clock,
	})
	must(err)
	go func() { must(manager.Run(ctx)) }()

	must(manager.Put(ctx, association.Spec{
		Name:           "install-agent",
		Document:       backend.Shell("apt-get install -y agent"),
		Target:         target.Tag("env", "prod"),
		MaxConcurrency: ratecontrol.Count(1),
		MaxErrors:      ratecontrol.Count(0),
	}))
	execution, err := manager.Wait(ctx, "install-agent", association.Latest)
	must(err)
	fmt.Println(execution.State)

	findings, err := manager.NonCompliant(ctx, "install-agent", "")
	must(err)
	for _, f := range findings.Items {
		fmt.Println(f.Node, f.Reason)
	}
	// Output:
	// failed
	// web-3 failed: exit code 1
	// web-4 dropped: failures reached 1, past the limit of 0
}

// Patch every Sunday: one node first, then a zone at a time.
func Example_weeklyPatch() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	world := newWorld(5 * time.Minute)
	balancer := func(_ context.Context, call association.Call) error {
		if call.Step == "drain" {
			fmt.Println(world.Clock.Now().UTC().Format("Mon 15:04"), call.Node.ID)
		}
		return nil
	}
	drain, undrain := balancer, balancer
	files := fstest.MapFS{"agent.conf": {Data: []byte("level = info\n")}}
	lookUpSecret := func(context.Context, string, target.Node) (string, error) { return "hunter2", nil }

	manager, err := association.New(association.Config{
		Store: world.Store, Inventory: world.Inventory, Executor: world.Resumer, Clock: world.Clock,
		Funcs: map[string]association.Func{"drain": drain, "undrain": undrain}, Files: files, Secrets: lookUpSecret,
	})
	must(err)
	must(manager.Put(ctx, association.Spec{
		Name: "patch", Target: target.Tag("env", "prod"), User: "root",
		Schedule: "cron(0 2 ? * SUN *)", OnlyOnSchedule: true,
		Window: 3 * time.Hour, FinishAfterWindow: true, Timeout: 30 * time.Minute,
		WaveTag:        "zone",
		Waves:          []association.Wave{{Size: ratecontrol.Count(1), Bake: 10 * time.Minute}},
		MaxConcurrency: ratecontrol.Percent(10), MaxErrors: ratecontrol.Count(0),
		Steps: []association.Step{
			{Name: "drain", Call: "drain"},
			{Name: "configure", File: &association.File{Source: "agent.conf", Path: "/etc/agent.conf"}},
			{Name: "upgrade", Run: backend.Shell(
				"set -e",
				"export DEBIAN_FRONTEND=noninteractive",
				"apt-get update",
				"apt-get -y -o Dpkg::Options::=--force-confold -o DPkg::Lock::Timeout=300 upgrade",
			)},
			{Name: "register", Run: backend.Shell("agent register"), Secrets: map[string]string{"AGENT_TOKEN": "agent"}},
			{Name: "reboot", Reboot: true},
			{Name: "healthy", Check: backend.Shell("curl -fsS -m 5 localhost:8080/health")},
			{Name: "undrain", Call: "undrain", When: association.Always},
		},
	}))

	must(world.Advance(ctx, 7*24*time.Hour, manager))
	// Output:
	// Sun 02:00 web-1
	// Sun 02:35 web-3
	// Sun 03:00 web-2
	// Sun 03:25 web-4
}

// Configure a new machine before it serves, as a fleet's launch hook would.
func ExampleManager_Apply() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	world := newWorld(0)
	manager := newManager(world)
	go func() { must(manager.Run(ctx)) }()
	must(manager.Put(ctx, association.Spec{Name: "base", Document: backend.Shell("./setup"), Target: target.Tag("pool")}))

	world.Inventory.Put(target.Node{ID: "new", Tags: map[string]string{"pool": "runners"}})
	if err := manager.Apply(ctx, "new", "base"); err != nil {
		fmt.Println("do not serve:", err)
	}
	fmt.Println(len(world.Executor.Runs()), "run")
	// Output: 1 run
}

func ExampleManager_Preview() {
	preview, err := newManager(newWorld(0)).Preview(context.Background(), association.Spec{
		Name:           "restart",
		Document:       backend.Shell("systemctl restart web"),
		Target:         target.Tag("env", "prod"),
		MaxConcurrency: ratecontrol.Percent(50),
		WaveTag:        "zone",
		WaveOrder:      []string{"b"},
	})
	must(err)
	fmt.Println(preview.Nodes, preview.Limits.MaxConcurrency, "at a time")
	// Output: [web-2 web-4 web-1 web-3] 2 at a time
}

// Three days after the second Tuesday of each month.
func ExampleSpec_NextRuns() {
	spec := association.Spec{Schedule: "cron(0 22 ? * TUE#2 *)", TimeZone: "Europe/Berlin", OnlyOnSchedule: true, OffsetDays: 3}
	runs, err := spec.NextRuns(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), 2)
	must(err)
	for _, run := range runs {
		fmt.Println(run.Format("Mon 2 Jan 15:04 MST"))
	}
	// Output:
	// Fri 13 Mar 22:00 CET
	// Fri 17 Apr 22:00 CEST
}
