package fleet

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Status describes a group or pool. Capacities are in units of weight, or in
// session slots for a pool.
type Status struct {
	// Spec is as it was last put.
	Spec Spec
	// Pool is nil for a plain group.
	Pool *PoolStatus

	Desired int
	// Ready is in service. For a pool it is InUse plus Available.
	Ready int
	// Pending is being launched, booting, or held by launch hooks.
	Pending int
	// Warm is in the warm pool, or on its way there.
	Warm int
	// Zones divides among the zones what counts towards Desired.
	Zones map[string]int
	// Instances counts the instances in every state.
	Instances int

	// Steady reports that the desired capacity is in service and nothing is on
	// its way in or out. A busy or protected surplus may remain.
	Steady   bool
	Deleting bool
	// Suspended lists the processes that are switched off now.
	Suspended []Process
	// Backoffs says what launches are avoiding, and why.
	Backoffs []Backoff
	// Probing reports that five instances in a row failed to become ready, so
	// that only one is launched at a time, up to an hour apart, until one does.
	Probing bool
	// Refresh is the latest refresh, or nil.
	Refresh *RefreshStatus
}

// PoolStatus holds what the [Status] of a pool adds.
type PoolStatus struct {
	// Sessions is as it was last put.
	Sessions Sessions

	InUse     int
	Available int
	// Utilization is InUse as a percentage of Ready. With nothing ready it is
	// 100 if there is demand, and otherwise 0.
	Utilization float64
	// Demand is InUse plus the distinct sessions that are waiting or were
	// refused in the last minute.
	Demand  int
	Waiting int
	// Refusals counts every request that ever found no slot.
	Refusals int64
}

// Backoff is a pause in launching one type in one zone and market.
type Backoff struct {
	Zone   string
	Market backend.Market
	Type   string
	Until  time.Time
	Reason string
}

// Status describes the group as it is now. Its cost does not depend on the
// number of instances.
func (g *Group) Status(ctx context.Context) (Status, error) { return read(ctx, g, (*model).status) }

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

func (g *model) status() (Status, error) {
	x, levels := g.index, g.levels()
	d, err := state.Clone(*g.declaration.Ref())
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Spec: d.Spec, Desired: levels.Desired, Ready: levels.Ready, Pending: levels.Pending, Warm: x.Warm,
		Zones: x.Zones(), Instances: x.Instances, Steady: x.Steady(), Deleting: x.Head.Deletion != "",
		Suspended: convert[Process](x.Head.Suspended), Probing: x.Head.Probing(), Refresh: g.refreshStatus(),
	}
	for _, b := range x.Avoided() {
		status.Backoffs = append(status.Backoffs, Backoff{b.Zone, b.Market, b.Type, b.Timer.At, b.Reason})
	}
	if d.Pool != nil {
		status.Pool = &PoolStatus{
			Sessions: *d.Pool, InUse: x.InUse, Available: x.Available,
			Demand: x.Demand(), Waiting: x.Waiting(), Refusals: x.Head.Refusals,
		}
		if levels.Ready > 0 {
			status.Pool.Utilization = 100 * float64(x.InUse) / float64(levels.Ready)
		} else if x.Demand() > 0 {
			status.Pool.Utilization = 100
		}
	}
	return status, nil
}
