package fleet

import (
	"context"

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
	// Override holds the bounds that are in force in place of the spec's, or is nil.
	Override *Override
	// Suspended lists the processes that are switched off now.
	Suspended []Process
	LaunchStatus
	// Refresh is the latest refresh, or nil.
	Refresh *RefreshStatus
}

// Status describes the group as it is now. Its cost does not depend on the
// number of instances.
func (g *Group) Status(ctx context.Context) (Status, error) {
	return readDemand(ctx, g, (*model).status)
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
		Suspended: convert[Process](x.Head.Suspended), Refresh: g.refreshStatus(), Override: g.override(),
	}
	g.launchStatus(&status)
	g.poolStatus(&status)
	return status, nil
}
