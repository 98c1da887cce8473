package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Status describes a group or pool. Capacities are in units of weight, or in
// session slots for a pool.
type Status struct {
	// Spec is as it was last put.
	Spec Spec
	// Pool is nil for a plain group.
	Pool *PoolStatus
	// Template and Types are what launches use now. They are the spec's unless
	// RolledBack, when Template is that of the first type.
	Template   backend.Template
	Types      []InstanceType
	RolledBack bool

	Desired int
	// Ready is in service. For a pool it is InUse plus Available.
	Ready int
	// Pending is being launched, booting, or held by launch hooks.
	Pending int
	// Warm is in the warm pool, or on its way there.
	Warm int
	// Zones divides among the zones what counts towards Desired.
	Zones map[string]int
	// Instances counts the instances that are neither [Lost] nor [Detached].
	Instances int
	// States counts the instances by zone and state, those two included.
	States map[string]map[State]int
	// Failing counts the instances in service that fail a health check.
	// ChecksInDoubt reports that they are so many that none is being replaced. That
	// takes more than half of them, and at least three. All then take sessions, and
	// [fleetkit.Stalled] is raised after a minute.
	Failing       int
	ChecksInDoubt bool

	// Steady reports that the desired capacity is in service, not counting a pool's
	// free slots that no session can have, and nothing is on its way in or out.
	// A busy or protected surplus may remain.
	Steady   bool
	Deleting bool
	// Override holds the bounds that are in force in place of the spec's, or is nil.
	Override *Override
	// Suspended lists the processes that are switched off now.
	Suspended []Process
	// Refresh is the latest refresh, or nil.
	Refresh *RefreshStatus

	// Obstacle tells an operator what keeps the group from launching, as a pool's
	// refusals do. It sums up the fields below and the budget, and is empty if
	// nothing is in the way.
	Obstacle string
	// NextAttempt is when a launch that failed may next be tried. It is zero if
	// none is paused.
	NextAttempt time.Time
	// Problems lists the work that keeps failing, such as a call to the provider.
	Problems []fleetkit.Problem
	// Backoffs says what launches are avoiding, and why.
	Backoffs []Backoff
	// Probing reports that instances keep failing wherever the group can launch,
	// so that it launches only trials until one succeeds.
	Probing      bool
	DrainedZones []DrainedZone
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
		Suspended: slices.Clone(x.Head.Suspended), Refresh: g.refreshStatus(), Override: g.override(),
		States: map[string]map[State]int{}, Failing: x.Failing, ChecksInDoubt: x.HealthDoubt() != nil,
	}
	for at, n := range x.States() {
		if status.States[at.Zone] == nil {
			status.States[at.Zone] = map[State]int{}
		}
		status.States[at.Zone][at.State] = n
	}
	g.templateStatus(&status)
	g.launchStatus(&status)
	g.poolStatus(&status)
	return status, nil
}

// templateStatus fills the fields of a status that say what would be launched.
func (g *model) templateStatus(status *Status) {
	recipe, rolledBack := g.index.RecipeInForce()
	if !rolledBack {
		status.Template, status.Types = status.Spec.Template, status.Spec.Types
		return
	}
	status.RolledBack = true
	for i, c := range recipe {
		c.Template.Data = maps.Clone(c.Template.Data)
		if i == 0 {
			status.Template = c.Template
		}
		if !status.Spec.weighted() {
			c.Weight = 0
		}
		if c.Type != "" {
			status.Types = append(status.Types, InstanceType{Name: c.Type, Weight: c.Weight, Template: c.Template})
		}
	}
}
