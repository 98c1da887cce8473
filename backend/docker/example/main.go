// Example is the runner service of examples/runners, with containers for machines.
//
//	docker pull busybox
//	go run ./backend/docker/example
//	curl -d '{"pool":"small","seconds":2}' http://127.0.0.1:8080/jobs
//
// DOCKER_HOST names the engine, unless it is the local one. On Ctrl-C it removes
// its runners. If it is killed, the next run with the same -state finds them.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/docker"
	"github.com/fleetkit/fleetkit/examples/runners/service"
)

var (
	listen   = flag.String("listen", "127.0.0.1:8080", "`address` to listen on; port 0 picks one")
	stateDir = flag.String("state", "runners-state", "`directory` that keeps the state")
	budget   = flag.Int("budget", 16, "what the runners may cost together")
	image    = flag.String("image", "busybox", "the runners' `image`, which must be on the engine")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	engine, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	if _, err := engine.ImageInspect(ctx, *image); err != nil {
		return err
	}
	compute, err := docker.NewCompute(docker.ComputeConfig{Client: engine, Container: runner})
	if err != nil {
		return err
	}
	store, err := bolt.Open(filepath.Join(*stateDir, "runners.db"))
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	s, err := service.New(ctx, store, compute, *budget)
	if err != nil {
		return err
	}
	return s.Serve(ctx, *listen)
}

// runner gives each container a secret of its own, which fleetkit never stores.
// A real service would ask its CI system for a registration token here.
func runner(context.Context, backend.CreateRequest) (client.ContainerCreateOptions, error) {
	return client.ContainerCreateOptions{
		Config: &container.Config{
			Image: *image, Cmd: []string{"sleep", "100000"}, StopSignal: "SIGKILL", Env: []string{"RUNNER_TOKEN=" + rand.Text()},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	}, nil
}
