package fleet

import "github.com/fleetkit/fleetkit/backend"

// PoolStatus holds what the [Status] of a pool adds.
type PoolStatus struct {
	// Sessions is as it was last put.
	Sessions Sessions

	InUse     int
	Available int
	// Utilization is InUse as a percentage of Ready. With nothing ready it is
	// 100 if there is demand, and otherwise 0.
	Utilization float64
	// Demand is InUse plus the distinct sessions that are waiting, were lately
	// refused, lately lost their instance, or are Expected. A refusal counts as
	// [Pool.Acquire] says. A lost session counts until it asks again, or for a boot
	// and a minute. A wait that its caller gave up counts for a minute, but launches
	// nothing unless it keeps timing out and retrying.
	Demand  int
	Waiting int
	// Expected counts the announced sessions that are due and have not arrived.
	Expected int
	// Rule is the one by which a scaler has the pool follow its demand, if any.
	Rule backend.DemandRule
	// Refusals counts every request that ever found no slot.
	Refusals int64
}

// poolStatus fills the fields of a status that are about sessions.
func (g *model) poolStatus(status *Status) {
	x, d := g.index, g.declaration.Ref()
	if d.Pool == nil {
		return
	}
	status.Pool = &PoolStatus{
		Sessions: *d.Pool, InUse: x.InUse, Available: x.Available,
		Demand: x.Demand(), Waiting: x.Waiting(), Expected: x.Expected(), Rule: x.Sizing.Rule, Refusals: x.Head.Refusals,
	}
	if status.Ready > 0 {
		status.Pool.Utilization = 100 * float64(x.InUse) / float64(status.Ready)
	} else if x.Demand() > 0 {
		status.Pool.Utilization = 100
	}
}
