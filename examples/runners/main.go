//go:build linux || darwin

// Runners is an ephemeral-runner service, with local processes for machines.
//
//	runners [-listen 127.0.0.1:8080] [-state DIR] [-budget N] [-demo]
//
//	curl -d '{"pool":"small","seconds":2,"priority":0}' http://127.0.0.1:8080/jobs
//	curl http://127.0.0.1:8080/jobs/ID
//
// A small runner costs 1 of the budget, and a large one 2. The operator's page is
// at /fleet/. On Ctrl-C it removes its runners. Package service is the whole of
// the service, and works on any provider.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"net"
	"path/filepath"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/examples/runners/service"
)

var (
	listen   = flag.String("listen", "127.0.0.1:8080", "`address` to listen on; port 0 picks one")
	stateDir = flag.String("state", "", "`directory` that keeps the state (default: a temporary one)")
	budget   = flag.Int("budget", 16, "what the runners may cost together")
	demo     = flag.Bool("demo", false, "make traffic, a failing zone and a rollout")
)

func main() { cli.Main(run) }

func run(ctx context.Context) error {
	if _, _, err := net.SplitHostPort(*listen); err != nil || flag.NArg() > 0 || *budget < 1 {
		return cli.BadInput("usage: runners [-listen HOST:PORT] [-state DIR] [-budget N] [-demo], with a budget of at least 1")
	}
	dir, cleanUp, err := cli.StateDir(*stateDir)
	if err != nil {
		return err
	}
	defer cleanUp()
	store, err := bolt.Open(filepath.Join(dir, "runners.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	compute, err := process.NewCompute(process.ComputeConfig{Dir: dir, Command: []string{"sleep", "100000"}, Env: runnerEnv})
	if err != nil {
		return err
	}
	s, err := service.New(ctx, store, compute, *budget, "a", "b", "c")
	if err == nil && *demo {
		err = startDemo(ctx, s, store, dir)
	}
	if err != nil {
		return err
	}
	return s.Serve(ctx, *listen)
}

// runnerEnv gives each runner a secret of its own, which is never stored. A real
// service would ask its CI system for a registration token here.
func runnerEnv(ctx context.Context, _ string, req backend.CreateRequest) (map[string]string, error) {
	var err error
	if *demo {
		err = actLikeACloud(ctx, req.Zone)
	}
	return map[string]string{"RUNNER_TOKEN": rand.Text()}, err
}
