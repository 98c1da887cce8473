package integration_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

// host is a program that embeds all three managers.
type host struct {
	assocs *association.Manager
	groups *fleet.Manager
	scaler *scaling.Scaler
}

type hostConfig struct {
	store     backend.Store
	compute   backend.Compute
	inventory backend.Inventory // the default is the groups' instances
	executor  backend.Executor
	metrics   backend.Metrics
	policies  []scaling.Policy
	retention association.Retention
	poll      time.Duration
	clock     clock.Clock
	logger    *slog.Logger
	onEvent   func(fleetkit.Event)
}

// inWorld configures a host whose machines are simulated.
func inWorld(w *memory.World, store backend.Store) hostConfig {
	return hostConfig{store: store, compute: w.Compute, inventory: w.Inventory, executor: w.Resumer, metrics: w.Metrics, clock: w.Clock}
}

// newHost offers one hook, "configure", which applies the associations in its Args.
func newHost(c hostConfig) (*host, error) {
	h := new(host)
	configure := func(ctx context.Context, in fleet.Instance, hook fleet.Hook) error {
		return h.assocs.Apply(ctx, in.ID, hook.Args...)
	}
	var errs [3]error
	h.groups, errs[0] = fleet.New(fleet.Config{
		Store: c.store, Compute: c.compute, PollInterval: c.poll, Hooks: map[string]fleet.HookFunc{"configure": configure},
		Clock: c.clock, Logger: c.logger, OnEvent: c.onEvent,
	})
	if c.inventory == nil {
		c.inventory = h.groups
	}
	h.assocs, errs[1] = association.New(association.Config{
		Store: c.store, Inventory: c.inventory, Executor: c.executor, Retention: c.retention,
		Clock: c.clock, Logger: c.logger, OnEvent: c.onEvent,
	})
	h.scaler, errs[2] = scaling.New(scaling.Config{
		Store: c.store, Resources: h.groups, Metrics: c.metrics, Policies: c.policies,
		Clock: c.clock, Logger: c.logger, OnEvent: c.onEvent,
	})
	return h, errors.Join(errs[:]...)
}

func mustHost(t *testing.T, c hostConfig) *host {
	t.Helper()
	h, err := newHost(c)
	require.NoError(t, err)
	return h
}

func (h *host) managers() []memory.Manager { return []memory.Manager{h.groups, h.assocs, h.scaler} }

func (h *host) run(ctx context.Context) error {
	var g errgroup.Group
	for _, run := range []func(context.Context) error{h.groups.Run, h.assocs.Run, h.scaler.Run} {
		g.Go(func() error { return run(ctx) })
	}
	return g.Wait()
}

// start runs the managers until the test ends.
func (h *host) start(t *testing.T) {
	done := make(chan error)
	go func() { done <- h.run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
}

// prodNodes returns n online nodes that prodTarget selects.
func prodNodes(n int) []target.Node {
	nodes := make([]target.Node, n)
	for i := range nodes {
		nodes[i] = target.Node{ID: fmt.Sprintf("node-%04d", i), Tags: map[string]string{"env": "prod"}}
	}
	return nodes
}

func prodTarget() target.Selector { return target.Tag("env", "prod") }

// allPages reads a paged listing to its end.
func allPages[T any](t *testing.T, read func(fleetkit.Cursor) (fleetkit.Page[T], error)) (items []T) {
	t.Helper()
	for item, err := range fleetkit.All(read) {
		require.NoError(t, err)
		items = append(items, item)
	}
	return items
}

// assertEachRanOnce checks the world's own record of commands.
func assertEachRanOnce(t *testing.T, w *memory.World, nodes int) {
	t.Helper()
	runs := map[string]int{}
	for _, r := range w.Executor.Runs() {
		runs[r.Node.ID]++
		assert.Equal(t, 1, runs[r.Node.ID], "runs on %s", r.Node.ID)
	}
	assert.Equal(t, nodes, len(runs), "nodes that ran")
}

// providerIDs lists the instances of a group that really exist.
func providerIDs(w *memory.World, group string) (ids []string) {
	for _, in := range w.Compute.Instances() {
		if in.Tags[fleet.TagGroup] == group {
			ids = append(ids, in.ID)
		}
	}
	return ids
}

// recordedIDs lists the instances that a group believes it has.
func recordedIDs(ctx context.Context, t require.TestingT, g *fleet.Group) []string {
	instances, err := g.Instances(ctx)
	require.NoError(t, err)
	return fleet.LaunchResult{Instances: instances}.IDs()
}

// patience bounds a wait on real time. Only a failing test uses it up.
const patience = 3 * time.Minute

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 20*time.Millisecond)
}
