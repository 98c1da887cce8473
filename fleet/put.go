package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Put creates a group or changes its spec, and returns without waiting for
// instances. An unchanged spec changes nothing, so a host can declare its
// groups at every start without undoing any scaling since. It fails with
// [fleetkit.ErrExists] if the name is a pool's, and with [fleetkit.ErrConflict]
// while the group is being deleted.
func (m *Manager) Put(ctx context.Context, spec Spec) (*Group, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	return m.put(ctx, declaration{Spec: spec})
}

// PutPool is [Manager.Put] for a pool.
func (m *Manager) PutPool(ctx context.Context, spec PoolSpec) (*Pool, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	g, err := m.put(ctx, declaration{Spec: spec.Spec, Pool: &spec.Sessions})
	if err != nil {
		return nil, err
	}
	return &Pool{g}, nil
}

func (m *Manager) put(ctx context.Context, d declaration) (*Group, error) {
	actor := fleetkit.ActorOf(ctx)
	if err := cmp.Or(m.canResolve(&d.Spec), check.Text("Actor", actor, maxReason)); err != nil {
		return nil, err
	}
	d, err := state.Clone(d)
	if err != nil {
		return nil, err
	}
	if err := m.checkLaunching(ctx, &d); err != nil {
		return nil, err
	}
	if d.SubnetZones, err = m.mapSubnets(ctx, &d.Spec); err != nil {
		return nil, err
	}
	if err := m.runner.Update(ctx, d.Spec.Name, func(g *model, tx *state.Tx) error { return g.declare(tx, d, actor) }); err != nil {
		return nil, err
	}
	return &Group{m, d.Spec.Name}, nil
}

func (g *model) declare(tx *state.Tx, d declaration, actor string) error {
	var (
		old Spec
		was *plan.Rules
	)
	d.FirstActivity = g.activities.Last() + 1
	if g.checkExists() == nil {
		stored := g.declaration.Ref()
		old, was, d.FirstActivity = stored.Spec, g.index.Rules, stored.FirstActivity
		switch {
		case g.checkLive() != nil:
			return g.checkLive()
		case (d.Pool == nil) != (stored.Pool == nil):
			return fmt.Errorf("%q %w, and a group and a pool cannot become each other", g.name, fleetkit.ErrExists)
		case d.Spec.Generation < old.Generation, state.Equal(d, *stored):
			return nil
		}
	}
	g.declaration.Put(d)
	g.apply(tx, func(s *plan.Step) {
		s.Actor = actor
		desired := d.Spec.Desired
		if desired == old.Desired {
			desired = 0
		}
		s.Declare(was, desired)
		s.NoteByActor("Putting the spec", "")
		if !slices.Equal(d.Spec.Suspended, old.Suspended) {
			s.Suspend(d.Spec.Suspended)
		}
	})
	return nil
}

// canResolve says why this manager cannot run a spec.
func (m *Manager) canResolve(spec *Spec) error {
	for i, h := range spec.Hooks {
		if h.Func != "" && m.config.Hooks[h.Func] == nil {
			return fleetkit.Invalid(fmt.Sprintf("Hooks[%d].Func", i), "%q is not in Config.Hooks", h.Func)
		}
	}
	_, stops := m.config.Compute.(backend.Stopper)
	_, warns := m.config.Compute.(backend.InterruptionSource)
	switch {
	case spec.TerminationFunc != "" && m.config.TerminationFuncs[spec.TerminationFunc] == nil:
		return fleetkit.Invalid("TerminationFunc", "%q is not in Config.TerminationFuncs", spec.TerminationFunc)
	case spec.Probe != nil && m.config.Probes[spec.Probe.Func] == nil:
		return fleetkit.Invalid("Probe.Func", "%q is not in Config.Probes", spec.Probe.Func)
	case spec.WarmPool != nil && !spec.WarmPool.Running && !stops:
		return fleetkit.Invalid("WarmPool", "%w: the backend cannot stop instances; keep them running instead", errors.ErrUnsupported)
	case spec.ReplaceOnNotice && !warns:
		return fleetkit.Invalid("ReplaceOnNotice", "%w: the backend gives no interruption notices", errors.ErrUnsupported)
	}
	return nil
}

// canWorkOn says why this replica cannot do a group's background work.
func (m *Manager) canWorkOn(g *model) error {
	if stage := g.index.Head.Deletion; g.index.Rules == nil || stage == plan.DeletingForcibly || stage == plan.Gone {
		return nil
	}
	return m.canResolve(g.spec())
}

// mapSubnets returns the zone of each subnet, if the backend can tell. It asks
// only when the subnets have changed, so that a restart needs no provider.
func (m *Manager) mapSubnets(ctx context.Context, spec *Spec) (zones map[string]string, err error) {
	mapper, ok := m.config.Compute.(backend.SubnetMapper)
	if !ok || len(spec.Subnets) == 0 {
		return nil, nil
	}
	if err := m.runner.Peek(ctx, spec.Name, func(g *model) error {
		if d := g.declaration.Ref(); d != nil && slices.Equal(d.Spec.Subnets, spec.Subnets) {
			zones = d.SubnetZones
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if zones == nil {
		zones, err = ask(ctx, m.provider, reading, func(ctx context.Context) (map[string]string, error) {
			return mapper.SubnetZones(ctx, spec.Subnets)
		})
	}
	if errors.Is(err, backend.ErrNotFound) {
		return nil, &fleetkit.FieldError{Field: "Subnets", Err: err}
	} else if err != nil {
		return nil, fmt.Errorf("find the zones of the subnets: %w", err)
	}
	for i, subnet := range spec.Subnets {
		if len(spec.Zones) > 0 && !slices.Contains(spec.Zones, zones[subnet]) {
			return nil, fleetkit.Invalid(fmt.Sprintf("Subnets[%d]", i), "%q is in zone %q, which Zones does not list", subnet, zones[subnet])
		}
	}
	for i, zone := range spec.Zones {
		if !slices.ContainsFunc(spec.Subnets, func(subnet string) bool { return zones[subnet] == zone }) {
			return nil, fleetkit.Invalid(fmt.Sprintf("Zones[%d]", i), "%q has none of Subnets", zone)
		}
	}
	return zones, nil
}
