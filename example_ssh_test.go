package fleetkit_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Run a script once on a fixed list of servers. Killed and run again, the
// program finishes what it began.
func Example_rolloutOverSSH() {
	store, err := bolt.Open("rollout.db")
	check(err)
	defer store.Close()
	executor, err := ssh.New(ssh.Config{User: "deploy"})
	check(err)
	defer func() { check(executor.Close()) }()
	servers := backend.Listing{Nodes: []target.Node{
		{ID: "web-1", Address: "web-1.example.com", Tags: map[string]string{"env": "prod"}},
	}}
	manager, err := association.New(association.Config{Store: store, Inventory: servers, Executor: executor})
	check(err)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { check(manager.Run(ctx)) })
	defer running.Wait()
	defer stop()

	check(manager.Put(ctx, association.Spec{
		Name: "install-agent", Target: target.Tag("env", "prod"),
		Document: backend.Shell("apt-get install -y agent"), User: "root",
		MaxConcurrency: ratecontrol.Count(5), MaxErrors: ratecontrol.Count(0),
	}))
	execution, err := manager.Wait(ctx, "install-agent", association.Latest)
	check(err)
	fmt.Println(execution.State)
}
