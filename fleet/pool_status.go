package fleet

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

// poolStatus fills the fields of a status that are about sessions.
func (g *model) poolStatus(status *Status) {
	x, d := g.index, g.declaration.Ref()
	if d.Pool == nil {
		return
	}
	status.Pool = &PoolStatus{
		Sessions: *d.Pool, InUse: x.InUse, Available: x.Available,
		Demand: x.Demand(), Waiting: x.Waiting(), Refusals: x.Head.Refusals,
	}
	if status.Ready > 0 {
		status.Pool.Utilization = 100 * float64(x.InUse) / float64(status.Ready)
	} else if x.Demand() > 0 {
		status.Pool.Utilization = 100
	}
}
