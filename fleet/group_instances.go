package fleet

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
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

// Terminate begins to remove an instance, even a protected or [Lost] one. It
// fails with [ErrBusy] if the instance has sessions. A repeat changes nothing:
// it returns nil while the instance is leaving, and then [fleetkit.ErrNotFound].
func (g *Group) Terminate(ctx context.Context, id string, options TerminateOptions) error {
	return g.update(ctx, func(s *plan.Step) error { return s.TerminateMember(id, options.Shrink, options.Force) })
}

// Protect keeps instances from scale-in, rebalancing and every replacement but
// that for ill health. If it returns nil, none of them had been chosen for
// removal; if any had, it fails with [fleetkit.ErrConflict] and changes nothing.
func (g *Group) Protect(ctx context.Context, ids ...string) error {
	return g.setFlag(ctx, ids, true, func(m *plan.Member) *bool { return &m.Protected })
}

// Unprotect opens instances to scale-in again, even [Lost] ones. It is also how
// the caller of [Group.Launch] hands them over to the group.
func (g *Group) Unprotect(ctx context.Context, ids ...string) error {
	return g.setFlag(ctx, ids, false, func(m *plan.Member) *bool { return &m.Protected })
}

func (g *Group) setFlag(ctx context.Context, ids []string, on bool, flag func(*plan.Member) *bool) error {
	return g.update(ctx, func(s *plan.Step) error { return s.SetFlag(ids, on, flag) })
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
// [fleetkit.ErrNotFound] if it is not.
func (g *Group) CompleteHook(ctx context.Context, id, hook string, result HookResult) error {
	if err := oneOf("result", result, Continue, Abandon); err != nil {
		return err
	}
	return g.update(ctx, func(s *plan.Step) error { return s.CompleteHook(id, hook, result == Continue) })
}

// Heartbeat restarts the timeout of a hook that is holding an instance, or
// fails with [fleetkit.ErrNotFound] if it is not.
func (g *Group) Heartbeat(ctx context.Context, id, hook string) error {
	return g.update(ctx, func(s *plan.Step) error { return s.Heartbeat(id, hook) })
}
