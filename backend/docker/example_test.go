package docker_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/docker"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Each job gets a fresh container, and one is kept spare.
func Example() {
	store, err := bolt.Open("runners.db")
	exitOn(err)
	defer func() { exitOn(store.Close()) }()

	engine, err := client.New(client.FromEnv)
	exitOn(err)
	compute, err := docker.NewCompute(docker.ComputeConfig{
		Client: engine,
		Container: func(_ context.Context, req backend.CreateRequest) (client.ContainerCreateOptions, error) {
			config := &container.Config{Image: req.Template.ID, Env: []string{"RUNNER_TOKEN=" + rand.Text()}}
			return client.ContainerCreateOptions{Config: config}, nil
		},
	})
	exitOn(err)
	groups, err := fleet.New(fleet.Config{Compute: compute, Store: store})
	exitOn(err)
	scaler, err := scaling.New(scaling.Config{Resources: groups, Store: store})
	exitOn(err)
	executor, err := docker.NewExecutor(docker.ExecutorConfig{Compute: compute})
	exitOn(err)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { exitOn(groups.Run(ctx)) })
	running.Go(func() { exitOn(scaler.Run(ctx)) })
	defer running.Wait()
	defer stop()

	runners, err := groups.PutPool(ctx, fleet.PoolSpec{
		Spec:     fleet.Spec{Name: "runners", Max: 50, Template: backend.Template{ID: "my-runner:1"}},
		Sessions: fleet.Sessions{ReplaceAfter: 1},
	})
	exitOn(err)
	exitOn(scaler.Put(ctx, scaling.Spec{Resource: "runners", Max: 50, Policies: []scaling.Policy{scaling.Buffer{Spare: 1}}}))

	session, err := runners.AcquireWith(ctx, "job-42", fleet.AcquireOptions{Wait: true})
	exitOn(err)
	result, err := executor.Execute(ctx, backend.Command{
		Key: "job-42", Node: target.Node{ID: session.Instance},
		Document: backend.Shell("make test"), Deadline: time.Now().Add(time.Hour),
	})
	fmt.Println(result.ExitCode, result.Output, err)
	exitOn(runners.Release(ctx, session))
}
