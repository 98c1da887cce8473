package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

// ErrBusy refuses to remove an instance that has sessions or is protected.
var ErrBusy = plan.ErrBusy

// Manager holds the groups and pools of one store. It is safe for concurrent
// use, and any replica may serve any call.
type Manager struct {
	config   Config
	runner   *control.Runner[model]
	provider *provider
	surveyor *surveyor
	lookups  *lookupBatcher
	watch    *instanceWatch
	quota    quotaUse
	watchers watchers

	// process tells this manager's stored claims on launches from any other's.
	process func() string
	// calls holds each callKey that a caller is following, and sends the token
	// of each launch that background work is busy with.
	calls, sends sync.Map
	// abandoned counts the callers that may have left a launch unfinished.
	abandoned atomic.Uint64
	// pricesAsked is when any group last asked the provider for prices.
	pricesAsked atomic.Pointer[time.Time]
}

var (
	_ backend.Resources        = (*Manager)(nil)
	_ backend.InventoryWatcher = (*Manager)(nil)
)

// New checks the configuration and returns a manager. It starts nothing.
func New(config Config) (*Manager, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	m := &Manager{config: config, quota: quotaUse{waiting: map[string]int{}}}
	m.surveyor, m.lookups, m.watch = newSurveyor(m), newLookupBatcher(m), newInstanceWatch(m)
	m.runner, err = control.New(control.Config[model]{
		Options: control.Options{
			Store: config.Store, Clock: config.Clock, Logger: config.Logger,
			OnEvent: config.OnEvent, OnTiming: config.OnTiming, Seed: config.Seed,
		},
		Kind: "fleet", NewModel: m.newModel, NewWorker: m.newWorker, Shared: m.sharedStep,
		Check: func(g *model) error { return cmp.Or(g.checkIdentity(), m.canWorkOn(g)) },
	})
	if err != nil {
		return nil, err
	}
	m.provider = &provider{compute: config.Compute, traits: config.Compute.Traits(), env: m.runner.Env}
	m.process = sync.OnceValue(m.runner.NewID)
	return m, nil
}

// sharedStep does the background work that serves every group.
func (m *Manager) sharedStep(ctx context.Context, tasks *control.Tasks) (time.Time, error) {
	m.watch.step(ctx, tasks)
	m.expirePricesProblem()
	return times.Earliest(m.surveyor.step(ctx, tasks), m.lookups.step(ctx, tasks)), nil
}

// Run does the background work until ctx ends, and returns nil once its
// goroutines have ended. Instances keep running. Without Run or Reconcile on
// some replica, calls still work but nothing boots, scales or goes away.
func (m *Manager) Run(ctx context.Context) error { return m.runner.Run(ctx) }

// Reconcile starts the work that is due, without waiting for it, and returns
// when more will be. It is for tests, and for hosts with a loop of their own.
func (m *Manager) Reconcile(ctx context.Context) (next time.Time, err error) {
	return m.runner.Reconcile(ctx)
}

// Group returns a handle to an existing group or pool.
func (m *Manager) Group(ctx context.Context, name string) (*Group, error) {
	g := &Group{m, name}
	if err := g.view(ctx, func(*model) error { return nil }); err != nil {
		return nil, err
	}
	return g, nil
}

// Pool returns a handle to an existing pool.
func (m *Manager) Pool(ctx context.Context, name string) (*Pool, error) {
	g := &Group{m, name}
	if err := g.view(ctx, (*model).checkPool); err != nil {
		return nil, err
	}
	return &Pool{g}, nil
}

// Scalable returns the named group or pool, for a scaler.
func (m *Manager) Scalable(ctx context.Context, name string) (backend.Scalable, error) {
	g, err := m.Group(ctx, name)
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Get returns the status of a group or pool.
func (m *Manager) Get(ctx context.Context, name string) (Status, error) {
	return (&Group{m, name}).Status(ctx)
}

// List returns the names of the groups and pools, sorted. It includes those
// that are being deleted, and those that are unreadable.
func (m *Manager) List(ctx context.Context) ([]string, error) {
	stored, err := m.runner.List(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range stored {
		if strings.HasPrefix(name, budgetPrefix) {
			continue
		}
		switch _, err := m.Group(ctx, name); {
		case err == nil, errors.Is(err, fleetkit.ErrUnreadable):
			names = append(names, name)
		case !errors.Is(err, fleetkit.ErrNotFound):
			return nil, err
		}
	}
	return names, nil
}

// DeleteOptions modifies [Manager.Delete].
type DeleteOptions struct {
	// Force takes busy and protected instances too, and skips their hooks.
	Force bool
}

// Delete begins to terminate a group's instances and forget it, and returns at
// once. Unless forced, it fails with [ErrBusy] while any instance is busy or
// protected, or a synchronous launch is unfinished. It may be repeated until
// the group is gone.
func (m *Manager) Delete(ctx context.Context, name string, options DeleteOptions) error {
	return m.runner.Update(ctx, name, func(g *model, tx *state.Tx) error {
		return g.change(tx, func(s *plan.Step) error {
			protection := g.spec().DeletionProtection
			if g.index.Head.Deletion == "" && protection == PreventDeletion || options.Force && protection != "" {
				return fmt.Errorf("%w: group %q has DeletionProtection %q", ErrBusy, name, protection)
			}
			if err := s.Delete(options.Force); err != nil {
				return fmt.Errorf("group %q is %w", name, err)
			}
			return nil
		})
	})
}

// WaitDeleted waits until the group does not exist, which after Delete means
// that the provider has confirmed the end of every instance.
func (m *Manager) WaitDeleted(ctx context.Context, name string) error {
	return m.runner.Wait(ctx, name, func(g *model) (bool, error) { return g.checkExists() != nil, nil })
}
