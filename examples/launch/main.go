//go:build linux || darwin

// Launch launches instances into an AWS Auto Scaling group document, with local
// processes for instances, and prints the result as LaunchInstances would.
//
//	launch -state DIR -capacity N [-zone Z] [-token T] [-delete] GROUP
//
// A rerun with the same -token prints the same instances and launches nothing.
// The instances only sleep, and do so until a run with -delete, which launches
// nothing and needs no -capacity.
//
// Nothing runs in the background, so the group gets only what -capacity asks
// for, whatever its MinSize and DesiredCapacity.
//
// The exit code is 0 if all of the capacity launched, 2 for bad input, and
// otherwise 1. A partial launch is printed too.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/fleet"
)

var (
	stateDir = flag.String("state", "", "`directory` that records the group and its processes (required)")
	capacity = flag.Int("capacity", 0, "how much to launch: instances, or units if the group has weights")
	zone     = flag.String("zone", "", "where to launch, if the group has several zones or subnets")
	token    = flag.String("token", "", "makes the launch safe to repeat for 8 hours (default: a random one)")
	remove   = flag.Bool("delete", false, "remove the group and its processes instead")
)

func main() { cli.Main(run) }

func run(ctx context.Context) error {
	if *stateDir == "" || flag.NArg() != 1 || *capacity < 1 && !*remove {
		return cli.BadInput("usage: launch -state DIR -capacity N [-zone Z] [-token T] [-delete] GROUP, where N is at least 1")
	}
	spec, err := readGroup(flag.Arg(0))
	if err != nil {
		return cli.BadInput("%w", err)
	}

	// A store for each group keeps the work of deleting one from touching another.
	store, err := bolt.Open(filepath.Join(*stateDir, fmt.Sprintf("group-%.8x.db", sha256.Sum256([]byte(spec.Name)))))
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	compute, err := process.NewCompute(process.ComputeConfig{Dir: *stateDir, Command: []string{"sleep", "2147483647"}})
	if err != nil {
		return err
	}
	groups, err := fleet.New(fleet.Config{Compute: compute, Store: store})
	if err != nil {
		return err
	}
	if *remove {
		return deleteGroup(ctx, groups, spec.Name)
	}
	return launch(ctx, groups, spec)
}

// readGroup returns the file's one group, less what processes cannot offer.
func readGroup(path string) (fleet.Spec, error) {
	spec, err := cli.ReadOne(path, "Auto Scaling group", func(s awsdoc.Specs) []fleet.Spec { return s.Groups })
	if err != nil {
		return spec, err
	}
	if spec.ReplaceOnNotice {
		fmt.Fprintf(os.Stderr, "%s: CapacityRebalance is not applied: processes get no interruption notices\n", path)
		spec.ReplaceOnNotice = false
	}
	return spec, nil
}

func launch(ctx context.Context, groups *fleet.Manager, spec fleet.Spec) error {
	group, err := groups.Put(ctx, spec)
	if err != nil {
		return err
	}
	result, err := group.Launch(ctx, fleet.LaunchRequest{Capacity: *capacity, Zone: *zone, Token: *token})
	if refusal, ok := errors.AsType[*fleet.LaunchError](err); ok && refusal.Code == fleet.CodeOutcomeUnknown {
		return fmt.Errorf("%w; to learn the result, run again with -token %s", err, refusal.Token)
	} else if err != nil {
		return err
	}
	if err := awsdoc.WriteLaunch(os.Stdout, spec.Name, result); err != nil {
		return err
	}
	if result.Capacity < *capacity {
		return fmt.Errorf("launched only %d of %d", result.Capacity, *capacity)
	}
	return nil
}

func deleteGroup(ctx context.Context, groups *fleet.Manager, name string) error {
	// Instances of a synchronous launch are protected, so this takes force.
	if err := groups.Delete(ctx, name, fleet.DeleteOptions{Force: true}); errors.Is(err, fleetkit.ErrNotFound) {
		fmt.Fprintf(os.Stderr, "%s has no group named %s\n", *stateDir, name)
		return nil
	} else if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = groups.Run(ctx) })
	defer running.Wait()
	defer stop()
	if err := groups.WaitDeleted(ctx, name); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "deleted", name)
	return nil
}
