//go:build linux || darwin

// Rollout runs the shell commands of an AWS association once on each matching node.
//
//	rollout -nodes FILE [-state DIR] [-ssh] [-retry] ASSOCIATION [DOCUMENT]
//
// FILE is a list such as [{"ID":"n1","Tags":{"env":"prod"}}]; a node may also
// have a Type, an Address and Offline. Commands run on this machine or, with
// -ssh, at each node's Address, [user@]host[:port], which defaults to its ID.
// They find the ID in FLEETKIT_NODE_ID. A list with addresses needs -ssh.
// DOCUMENT is the SSM Command document that the association names, unless that
// is AWS-RunShellScript.
//
// With the same -state, a rerun finishes what an earlier run began and takes in
// nodes that are new or back online, but runs no node twice, unless -retry asks
// for those that did not succeed. A changed document runs on every node again.
// Ctrl-C starts nothing more; without -state it also stops the commands that are
// running.
//
// The exit code is 0 if every node succeeded, 2 for bad input, and otherwise 1.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
)

// name is the association's whatever the document calls it, so that a state
// directory holds one rollout and a new document replaces the last.
const name = "rollout"

var (
	nodesFile = flag.String("nodes", "", "JSON `file` that lists the nodes (required)")
	stateDir  = flag.String("state", "", "`directory` that records progress, so that a rerun can finish the rollout")
	useSSH    = flag.Bool("ssh", false, "run the commands over SSH, with your keys, known_hosts and ~/.ssh/config")
	retry     = flag.Bool("retry", false, "run again on the nodes that did not succeed in an earlier run with the same -state")
)

func main() { cli.Main(run) }

func run(ctx context.Context) error {
	if *nodesFile == "" || flag.NArg() < 1 || flag.NArg() > 2 {
		return cli.BadInput("usage: rollout -nodes FILE [-state DIR] [-ssh] [-retry] ASSOCIATION [DOCUMENT]")
	}
	if *retry && *stateDir == "" {
		return cli.BadInput("-retry needs the -state of the earlier run")
	}
	spec, err := readAssociation(flag.Args())
	if err != nil {
		return cli.BadInput("%w", err)
	}
	nodes, err := readNodes(*nodesFile, *useSSH)
	if err != nil {
		return cli.BadInput("%w", err)
	}
	warnOfNearMisses(spec.Target, nodes)

	dir, cleanUp, err := cli.StateDir(*stateDir)
	if err != nil {
		return err
	}
	defer cleanUp()
	store, err := bolt.Open(filepath.Join(dir, "rollout.db"))
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	executor, err := newExecutor(dir)
	if err != nil {
		return err
	}
	if connections, ok := executor.(io.Closer); ok {
		defer func() { _ = connections.Close() }()
	}

	manager, err := association.New(association.Config{
		Store:     store,
		Executor:  executor,
		Inventory: backend.Listing{Nodes: nodes},
		OnEvent:   new(progress).show,
	})
	if err != nil {
		return err
	}
	results, err := rollOut(ctx, manager, spec)
	if err != nil {
		return err
	}
	return report(results)
}

func newExecutor(dir string) (backend.Executor, error) {
	if *useSSH {
		return ssh.New(ssh.Config{})
	}
	return process.NewExecutor(process.ExecutorConfig{Dir: dir})
}

// rollOut runs the manager until every targeted node has a result.
func rollOut(ctx context.Context, manager *association.Manager, spec association.Spec) ([]association.NodeResult, error) {
	began := time.Now()
	targets, err := manager.Preview(ctx, spec)
	if err != nil {
		return nil, err
	}
	if targets.Limits.Targets == 0 {
		return nil, errors.New("no node matches " + spec.Target.String())
	}
	if err := manager.Put(ctx, spec); err != nil {
		return nil, err
	}

	// The manager outlasts ctx, so that it can stop commands after Ctrl-C.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { _ = manager.Run(background) })
	defer running.Wait()
	defer stop()

	results, err := await(ctx, manager, targets, began)
	switch {
	case ctx.Err() == nil:
		return results, err
	case *stateDir != "":
		return nil, errors.New("interrupted: running commands carry on, and a rerun with the same -state finishes the rollout")
	}
	if err := manager.Cancel(background, name, association.Latest); err != nil {
		return nil, err
	}
	if _, err := manager.Wait(background, name, association.Latest); err != nil {
		return nil, err
	}
	return lastResults(background, manager, targets)
}
