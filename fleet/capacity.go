package fleet

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

var (
	_ backend.DemandFollower  = (*Group)(nil)
	_ backend.CapacityWatcher = (*Group)(nil)
)

// Capacity reports the group to a scaler, from the stored state and without
// calling the provider. Desired, Ready and Pending are those of [Status], the
// bounds are the spec's unless they are overridden, and only a pool measures
// sessions. A group that is being deleted asks not to be scaled.
func (g *Group) Capacity(ctx context.Context) (backend.Capacity, error) {
	return readDemand(ctx, g, func(m *model) (backend.Capacity, error) { return m.capacity(), nil })
}

// readDemand is read for a result that includes the demand, which must not count
// refusals that have lapsed with no replica running.
func readDemand[T any](ctx context.Context, g *Group, fn func(*model) (T, error)) (T, error) {
	var overdue bool
	result, err := read(ctx, g, func(m *model) (T, error) {
		overdue = m.index.HasOverdueWants(g.m.runner.Now())
		return fn(m)
	})
	if !overdue || g.update(ctx, func(s *plan.Step) error { s.DropOverdueWants(); return nil }) != nil {
		return result, err
	}
	return read(ctx, g, fn)
}

func (g *model) capacity() backend.Capacity {
	x := g.index
	levels, head := x.Levels(), x.Head
	return backend.Capacity{
		Desired: levels.Desired, SlotsPerInstance: x.Rules.Quantum(), Ready: levels.Ready, Pending: levels.Pending, Booted: head.Booted,
		Sessions: x.Rules.Slots > 0, InUse: levels.InUse, Demand: levels.Demand, Waiting: x.Waiting(),
		Refusals: head.Refusals, Arrivals: head.Arrivals, Late: head.Late, SingleUse: x.Rules.ReplaceAfter == 1, Rule: x.Sizing.Rule,
		Bounded: true, Min: x.Rules.Min, Max: x.Rules.Max, Overridden: x.Sizing.Override.Set,
		PoliciesSuspended:  head.Deletion != "" || !head.Allows(ProcessPolicies),
		SchedulesSuspended: head.Deletion != "" || !head.Allows(ProcessSchedules),
	}
}

// WatchCapacity calls changed after each change to [Group.Capacity], until ctx
// ends or the group is gone. It is for a scaler.
func (g *Group) WatchCapacity(ctx context.Context, changed func()) error {
	var last backend.Capacity
	return g.m.runner.Wait(ctx, g.name, func(m *model) (bool, error) {
		if err := m.checkExists(); err != nil {
			return false, err
		}
		if now := m.capacity(); now != last {
			last = now
			changed()
		}
		return false, nil
	})
}

// FollowDemand has a pool set its own desired capacity by a rule, in the same
// commit as each change of demand. It is the call that a scaler makes. The rule
// rests while [ProcessPolicies] is suspended, and [Group.SetDesired] ends it.
func (g *Group) FollowDemand(ctx context.Context, rule backend.DemandRule) error {
	if err := cmp.Or(
		check.Range("Min", rule.Min, 0, math.MaxInt32),
		check.Range("Max", rule.Max, rule.Min, math.MaxInt32),
		check.Range("Spare", rule.Spare, 0, math.MaxInt32),
		check.Range("Keep", rule.Keep, 0, math.MaxInt32),
		check.Range("Percent", rule.Percent, 0, math.MaxFloat64),
		check.Range("IdleTime", rule.IdleTime, 0, 10*365*24*time.Hour),
		check.That(rule.Within >= 0, "Within", "must not be negative"),
	); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error {
		s.FollowDemand(rule)
		return check.That(s.Rules.Slots > 0 || rule == backend.DemandRule{}, "Name", "%q is a plain group, which has no demand", g.name)
	})
}

func (g *model) levels() fleetkit.CapacityChanged { return capacityOf(g.index.Levels()) }

func capacityOf(l plan.Levels) fleetkit.CapacityChanged {
	return fleetkit.CapacityChanged{Desired: l.Desired, Ready: l.Ready, Pending: l.Pending, InUse: l.InUse}
}
