package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Instances returns the group's instances, oldest first.
func (g *Group) Instances(ctx context.Context) ([]Instance, error) {
	var spec *Spec
	members, err := read(ctx, g, func(m *model) ([]*plan.Member, error) {
		spec = m.spec()
		return m.index.AllMembers(), nil
	})
	if err != nil {
		return nil, err
	}
	return spec.instances(members), nil
}

// InstanceFilter narrows [Group.InstancePage]. An empty field matches all.
type InstanceFilter struct {
	Zone  string
	State State
}

// InstancePage returns a page of the instances that match a filter, oldest first.
func (g *Group) InstancePage(ctx context.Context, filter InstanceFilter, cursor fleetkit.Cursor) (fleetkit.Page[Instance], error) {
	if err := check.That(filter.State == "" || plan.IsState(filter.State), "State", "%q is not a state of an instance", filter.State); err != nil {
		return fleetkit.Page[Instance]{}, err
	}
	var spec *Spec
	members, err := read(ctx, g, func(m *model) ([]*plan.Member, error) {
		spec = m.spec()
		return slices.AppendSeq(make([]*plan.Member, 0, m.index.Instances), m.index.EachMember()), nil
	})
	if err != nil {
		return fleetkit.Page[Instance]{}, err
	}
	// Stored records never change, so other calls need not wait for the rest.
	matching := func(yield func(string, *plan.Member) bool) {
		for _, member := range members {
			if filter.matches(member) && !yield(state.TimeKey(member.Launched, member.ID), member) {
				return
			}
		}
	}
	return pageByKey(matching, cursor, spec.instance), nil
}

func (f InstanceFilter) matches(m *plan.Member) bool {
	return (f.Zone == "" || f.Zone == m.Location()) && (f.State == m.State || f.State == "" && m.Present())
}

// InstancesByToken returns what remains of a synchronous launch, or what it has
// produced so far.
func (g *Group) InstancesByToken(ctx context.Context, token string) ([]Instance, error) {
	return read(ctx, g, func(m *model) ([]Instance, error) { return m.spec().instances(m.index.MembersOfCall(token)), nil })
}

// Instance returns one instance, or [fleetkit.ErrNotFound].
func (g *Group) Instance(ctx context.Context, id string) (Instance, error) {
	return read(ctx, g, func(m *model) (Instance, error) {
		member, err := m.index.Find(id)
		if err != nil {
			return Instance{}, err
		}
		return m.spec().instance(&member), nil
	})
}

// WaitInService waits until all of the instances are in service, and returns
// them with their addresses. It fails with [fleetkit.ErrNotFound] as soon as
// one has gone or is leaving.
func (g *Group) WaitInService(ctx context.Context, ids ...string) ([]Instance, error) {
	var instances []Instance
	err := g.wait(ctx, func(m *model) (bool, error) {
		members, ready := make([]*plan.Member, len(ids)), true
		for i, id := range ids {
			member, err := m.index.Find(id)
			if err != nil {
				return false, err
			}
			if member.Leaving() {
				return false, fmt.Errorf("instance %q: %w in service: it is %s, because %s", id, fleetkit.ErrNotFound, member.State, member.Cause)
			}
			members[i], ready = &member, ready && member.State == plan.InService
		}
		if ready {
			instances = m.spec().instances(members)
		}
		return ready, nil
	})
	return instances, err
}

// TerminateOptions modifies [Group.Terminate].
type TerminateOptions struct {
	// Shrink lowers the desired capacity by the instance's weight, and is
	// refused if that would pass Min. By default the instance is replaced.
	Shrink bool
	// Force takes an instance that has sessions, which are reported lost.
	Force bool
}

// Terminate begins to remove an instance, even one that is protected, in standby
// or [Lost]. It fails with [ErrBusy] if the instance has sessions. A repeat changes nothing:
// it returns nil while the instance is leaving, and then [fleetkit.ErrNotFound].
func (g *Group) Terminate(ctx context.Context, id string, options TerminateOptions) error {
	return g.update(ctx, func(s *plan.Step) error { return s.TerminateMember(id, options.Shrink, options.Force) })
}

// Protect keeps instances from scale-in, rebalancing and every replacement but
// that for ill health. If it returns nil, none of them had been chosen for
// removal; if any had, it fails with [fleetkit.ErrConflict] and changes nothing.
func (g *Group) Protect(ctx context.Context, ids ...string) error {
	return g.update(ctx, func(s *plan.Step) error { return s.SetProtected(ids, true) })
}

// Unprotect opens instances to scale-in again, even [Lost] ones. It is also how
// the caller of [Group.Launch] hands them over to the group.
func (g *Group) Unprotect(ctx context.Context, ids ...string) error {
	return g.update(ctx, func(s *plan.Step) error { return s.SetProtected(ids, false) })
}

// HealthOptions modifies [Group.SetHealth].
type HealthOptions struct {
	// IgnoreGrace applies the verdict even within [Spec.HealthGrace].
	IgnoreGrace bool
}

// SetHealth marks an instance unhealthy, which replaces it at once whatever its
// sessions or protection, or healthy again if its removal has not begun. Before
// the end of its grace period, marking it fails with [fleetkit.ErrConflict].
func (g *Group) SetHealth(ctx context.Context, id string, healthy bool, options HealthOptions) error {
	return g.update(ctx, func(s *plan.Step) error { return s.SetHealth(id, healthy, options.IgnoreGrace) })
}

// CompleteHook answers a hook that is holding an instance, or fails with
// [fleetkit.ErrNotFound] if it is not. If [Refuse] is not possible it fails with
// [fleetkit.ErrConflict], and the hook goes on holding the instance.
func (g *Group) CompleteHook(ctx context.Context, id, hook string, result HookResult) error {
	if err := check.OneOf("result", result, Continue, Abandon, Refuse); err != nil {
		return err
	}
	if result == Refuse {
		return g.update(ctx, func(s *plan.Step) error { return s.RefuseRemoval(id, hook) })
	}
	return g.update(ctx, func(s *plan.Step) error { return s.CompleteHook(id, hook, result == Continue) })
}

// Heartbeat restarts the timeout of a hook that is holding an instance, or
// fails with [fleetkit.ErrNotFound] if it is not.
func (g *Group) Heartbeat(ctx context.Context, id, hook string) error {
	return g.update(ctx, func(s *plan.Step) error { return s.Heartbeat(id, hook) })
}
