package docker_test

import (
	"context"
	"crypto/rand"
	"log"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/docker"
)

func ExampleNewCompute() {
	engine, err := client.New(client.FromEnv)
	if err != nil {
		log.Fatal(err)
	}
	compute, err := docker.NewCompute(docker.ComputeConfig{
		Client: engine,
		Container: func(_ context.Context, req backend.CreateRequest) (client.ContainerCreateOptions, error) {
			config := &container.Config{Image: req.Template.ID, Env: []string{"RUNNER_TOKEN=" + rand.Text()}}
			return client.ContainerCreateOptions{Config: config}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	_ = compute // for fleet.Config.Compute
}
