// Custombackend runs a pool of CI runners on a provider that fleetkit knows
// nothing about.
//
// compute.go is the whole backend, for the stand-in cloud of cloud.go.
// compute_test.go checks it with the conformance suite, and main_test.go tests
// the host's own logic on a mock clock, with scripted faults.
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/fleet"
)

func main() {
	cli.Main(func(ctx context.Context) error { return run(ctx, newCloud(10), os.Stdout) })
}

// declareRunners keeps four runners in two zones, each used for one job.
func declareRunners(ctx context.Context, groups *fleet.Manager) (*fleet.Pool, error) {
	return groups.PutPool(ctx, fleet.PoolSpec{
		Spec: fleet.Spec{
			Name: "runners", Min: 4, Max: 8,
			Zones: []string{"north", "south"},
			Types: []fleet.InstanceType{{Name: "small"}},
		},
		Sessions: fleet.Sessions{ReplaceAfter: 1},
	})
}

func run(ctx context.Context, c *cloud, out io.Writer) error {
	// This cloud ends with the program. Real machines need a store that lasts.
	groups, err := fleet.New(fleet.Config{Compute: newCompute(c), Store: memory.NewStore()})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var manager errgroup.Group
	manager.Go(func() error { return groups.Run(ctx) })

	err = runJobs(ctx, groups, out)
	stop()
	_ = manager.Wait()
	return err
}

func runJobs(ctx context.Context, groups *fleet.Manager, out io.Writer) error {
	runners, err := declareRunners(ctx, groups)
	if err != nil {
		return err
	}
	for _, job := range []string{"build", "test", "deploy"} {
		session, err := runners.AcquireWith(ctx, job, fleet.AcquireOptions{Wait: true})
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s runs on %s\n", job, session.Address)
		if err := runners.Release(ctx, session); err != nil {
			return err
		}
	}
	if err := groups.Delete(ctx, "runners", fleet.DeleteOptions{Force: true}); err != nil {
		return err
	}
	return groups.WaitDeleted(ctx, "runners")
}
