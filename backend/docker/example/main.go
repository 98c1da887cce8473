// Command example runs each of its arguments as a job, on a fresh container
// with a secret of its own. The pool scales from zero, and earlier jobs have priority.
//
//	docker pull busybox
//	go run ./example -max 2 'echo $RUNNER_TOKEN' 'sleep 1; hostname' 'exit 3'
//
// DOCKER_HOST names the engine, unless it is the local one. If it is
// killed, the next run with the same -state removes what it left.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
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

var (
	image   = flag.String("image", "busybox", "the runners' image, which must be on the engine")
	network = flag.String("network", "none", "the runners' network")
	limit   = flag.Int("max", 4, "the most runners at a time")
	state   = flag.String("state", "fleetkit-state", "the directory for the pool's state")
)

func main() {
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func runner(_ context.Context, req backend.CreateRequest) (client.ContainerCreateOptions, error) {
	return client.ContainerCreateOptions{
		Config: &container.Config{
			Image: req.Template.ID, Cmd: []string{"sleep", "86400"}, StopSignal: "SIGKILL", Env: []string{"RUNNER_TOKEN=" + rand.Text()},
		},
		HostConfig: &container.HostConfig{NetworkMode: container.NetworkMode(*network)},
	}, nil
}

func run(scripts []string) (err error) {
	engine, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	if _, err := engine.ImageInspect(context.Background(), *image); err != nil {
		return err
	}
	compute, err := docker.NewCompute(docker.ComputeConfig{Client: engine, Container: runner})
	if err != nil {
		return err
	}
	executor, err := docker.NewExecutor(docker.ExecutorConfig{Compute: compute})
	if err != nil {
		return err
	}
	store, err := bolt.Open(*state + "/state.db")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	groups, err := fleet.New(fleet.Config{Compute: compute, Store: store})
	if err != nil {
		return err
	}
	scaler, err := scaling.New(scaling.Config{Resources: groups, Store: store})
	if err != nil {
		return err
	}

	// The managers outlast Ctrl-C, to remove the runners.
	ctx, stop := context.WithCancel(context.Background())
	var managers sync.WaitGroup
	defer managers.Wait()
	defer stop()
	managers.Go(func() { _ = groups.Run(ctx) })
	managers.Go(func() { _ = scaler.Run(ctx) })

	if err := removePool(ctx, groups, scaler); err != nil {
		return err
	}
	pool, err := groups.PutPool(ctx, fleet.PoolSpec{
		Spec:     fleet.Spec{Name: poolName, Max: *limit, Template: backend.Template{ID: *image}},
		Sessions: fleet.Sessions{ReplaceAfter: 1},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removePool(ctx, groups, scaler)) }()
	if err := scaler.Put(ctx, scaling.Spec{Resource: poolName, Max: *limit, Policies: []scaling.Policy{scaling.Buffer{}}}); err != nil {
		return err
	}

	jobCtx, stopSignals := signal.NotifyContext(ctx, os.Interrupt)
	defer stopSignals()
	errs := make([]error, len(scripts))
	var jobs sync.WaitGroup
	for i, script := range scripts {
		jobs.Go(func() { errs[i] = runJob(jobCtx, pool, executor, i+1, script) })
	}
	jobs.Wait()
	return errors.Join(errs...)
}

const poolName = "runners"

func runJob(ctx context.Context, pool *fleet.Pool, executor backend.Executor, number int, script string) error {
	id := fmt.Sprint("job-", number)
	session, err := pool.AcquireWith(ctx, id, fleet.AcquireOptions{Wait: true, Priority: -number})
	if err != nil {
		return err
	}
	result, err := executor.Execute(ctx, backend.Command{
		Key: id, Node: target.Node{ID: session.Instance}, Document: backend.Shell(script), Deadline: time.Now().Add(time.Hour),
	})
	if err == nil {
		fmt.Printf("%s on %.12s: %q\n", id, session.Instance, result.Output)
		if result.ExitCode != 0 {
			err = fmt.Errorf("%s: exit status %d", id, result.ExitCode)
		}
	}
	return errors.Join(err, pool.Release(context.WithoutCancel(ctx), session))
}

// removePool removes the pool and its runners, if it exists.
func removePool(ctx context.Context, groups *fleet.Manager, scaler *scaling.Scaler) error {
	for _, err := range []error{scaler.Delete(ctx, poolName), groups.Delete(ctx, poolName, fleet.DeleteOptions{Force: true})} {
		if err != nil && !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return groups.WaitDeleted(ctx, poolName)
}
