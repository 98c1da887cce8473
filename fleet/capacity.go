package fleet

import (
	"context"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
)

// Capacity reports the group to a scaler, from the stored state and without
// calling the provider. Desired, Ready and Pending are those of [Status], the
// bounds are the spec's, and only a pool fills InUse, Demand and Refusals. A
// group that is being deleted asks not to be scaled.
func (g *Group) Capacity(ctx context.Context) (backend.Capacity, error) {
	return read(ctx, g, func(m *model) (backend.Capacity, error) {
		levels, head := m.levels(), m.index.Head
		return backend.Capacity{
			Desired: levels.Desired, SlotsPerInstance: m.index.Rules.Quantum(), Ready: levels.Ready, Pending: levels.Pending, Booted: head.Booted,
			Sessions: m.index.Rules.Slots > 0, InUse: levels.InUse, Demand: m.index.Demand(), Refusals: head.Refusals,
			Bounded: true, Min: m.index.Rules.Min, Max: m.index.Rules.Max,
			PoliciesSuspended:  head.Deletion != "" || !head.Allows(plan.Process(ProcessPolicies)),
			SchedulesSuspended: head.Deletion != "" || !head.Allows(plan.Process(ProcessSchedules)),
		}, nil
	})
}

func (g *model) levels() fleetkit.CapacityChanged {
	x := g.index
	ready := x.Serving
	if x.Rules.Slots > 0 {
		ready = x.InUse + x.Available
	}
	return fleetkit.CapacityChanged{Desired: x.Head.Desired, Ready: ready, Pending: x.Arriving + x.Launching(), InUse: x.InUse}
}
