//go:build linux || darwin

// Quickstart runs a pool of desktops, with local processes for machines.
//
//	quickstart [-state DIR]
//
// It launches the pool in three zones, configures each instance before it
// serves, hands out sessions, scales out and in, and cleans up, after Ctrl-C
// too. Kill it outright and run it again with the same -state, and it finds its
// processes and carries on.
//
// This file connects the managers. tour.go uses them.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

var stateDir = flag.String("state", "", "`directory` that keeps the state, so that a rerun can carry on (default: a temporary one)")

func main() { cli.Main(run) }

func run(ctx context.Context) error {
	if flag.NArg() > 0 {
		return cli.BadInput("usage: quickstart [-state DIR]")
	}
	dir, cleanUp, err := cli.StateDir(*stateDir)
	if err != nil {
		return err
	}
	defer cleanUp()
	store, err := bolt.Open(filepath.Join(dir, "quickstart.db"))
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	t := &tour{bookmark: filepath.Join(dir, "step")}
	if err := t.connect(store, dir); err != nil {
		return err
	}

	// The managers outlast ctx, so that they can clean up after Ctrl-C.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { _ = t.groups.Run(background) })
	running.Go(func() { _ = t.associations.Run(background) })
	running.Go(func() { _ = t.scaler.Run(background) })
	defer running.Wait()
	defer stop()

	err = t.walk(ctx)
	return errors.Join(cmp.Or(context.Cause(ctx), err), t.cleanUp(background))
}

// connect builds the three managers, which share a store.
func (t *tour) connect(store backend.Store, dir string) error {
	compute, err := process.NewCompute(process.ComputeConfig{Dir: dir, Command: []string{"sleep", "900"}})
	if err != nil {
		return err
	}
	executor, err := process.NewExecutor(process.ExecutorConfig{Dir: dir})
	if err != nil {
		return err
	}

	// An instance serves only once the associations that its launch hook names
	// have succeeded on it. If one fails, the instance is replaced.
	apply := func(ctx context.Context, in fleet.Instance, hook fleet.Hook) error {
		return t.associations.Apply(ctx, in.ID, hook.Args...)
	}
	t.groups, err = fleet.New(fleet.Config{
		Store: store, Compute: compute, Hooks: map[string]fleet.HookFunc{"apply": apply}, OnEvent: narrate,
	})
	if err != nil {
		return err
	}
	// The groups are the associations' inventory, and the scaler's resources.
	t.associations, err = association.New(association.Config{
		Store: store, Inventory: t.groups, Executor: executor, OnEvent: narrate,
	})
	if err != nil {
		return err
	}
	t.scaler, err = scaling.New(scaling.Config{Store: store, Resources: t.groups})
	return err
}

// narrate shows what the managers do in the background.
func narrate(event fleetkit.Event) {
	switch event.Detail.(type) {
	case fleetkit.InstanceChanged, fleetkit.NodeFinished, fleetkit.Stalled:
		fmt.Fprintf(os.Stderr, "     · %s: %s\n", event.Name, event.Message)
	}
}
