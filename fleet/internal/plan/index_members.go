package plan

// Totals are sums over the members.
type Totals struct {
	// In units of weight.
	Kept         int // counts towards the desired capacity
	Arriving     int // kept, and not yet in service
	Warming      int // kept, in service, and in its warm-up
	Serving      int // in service, kept or not
	RetiringIdle int
	RetiringBusy int
	Surplus      int
	Warm         int // in or bound for the warm pool
	WarmReady    int
	WarmStopping int // about to be ready

	// In session slots.
	Available, InUse           int
	StrandedBusy, StrandedIdle int // kept and free, but of no use to a session

	// In instances.
	Instances int // all but the lost
	Unproven  int // arriving, whether for service or for the warm pool
	Departing int
	Protected int
}

// ready is the kept capacity that has proved itself.
func (t *Totals) ready() int { return t.Kept - t.Arriving - t.Warming }

func (t *Totals) add(m *Member, sign int) {
	count := func(total *int, amount int, when bool) {
		if when {
			*total += sign * amount
		}
	}
	count(&t.Kept, m.Weight, m.kept())
	count(&t.Arriving, m.Weight, m.kept() && m.arriving())
	count(&t.Warming, m.Weight, m.kept() && m.warming())
	count(&t.Serving, m.Weight, m.State == InService)
	count(&t.RetiringIdle, m.Weight, m.Retiring != "" && !m.busy())
	count(&t.RetiringBusy, m.Weight, m.Retiring != "" && m.busy())
	count(&t.Surplus, m.Weight, m.Surplus)
	count(&t.Warm, m.Weight, m.Warm && m.staying())
	count(&t.WarmReady, m.Weight, m.prepared())
	count(&t.WarmStopping, m.Weight, m.Order.Action == Stop && m.Order.Problem == "")
	count(&t.Available, m.room(), true)
	count(&t.InUse, m.Sessions, true)
	count(&t.StrandedBusy, m.stranded(), m.busy())
	count(&t.StrandedIdle, m.stranded(), !m.busy())
	count(&t.Instances, 1, m.State != Lost)
	count(&t.Unproven, 1, m.arriving())
	count(&t.Departing, 1, m.Leaving())
	count(&t.Protected, 1, m.Protected && m.staying())
}

// OnMember follows a member.
func (x *Index) OnMember(id string, was, now *Member) {
	x.requeue(id, was, now)
	if was != nil {
		x.tally(was, -1)
		x.classes.remove(was)
	}
	if now != nil {
		x.tally(now, 1)
		x.classes.add(now)
		x.members[id] = now
	} else {
		delete(x.members, id)
	}
	x.armMember(id, orZero(was).Waits, orZero(now))
	x.followMember(was, now)
}

func (x *Index) tally(m *Member, sign int) {
	x.add(m, sign)
	x.enrol(m, sign)
	if m.kept() {
		o := Offering{m.Zone, m.Market, m.Type}
		if x.keptBy[o] += sign * m.Weight; x.keptBy[o] == 0 {
			delete(x.keptBy, o)
		}
	}
}

func (x *Index) armMember(id string, waited []Wait, m Member) {
	limit, forget := m.Timer, Timer{}
	if m.State == Lost {
		limit, forget = forget, limit
	}
	x.arm(timerKey{kind: memberTimer, id: id}, limit)
	x.arm(timerKey{kind: lostTimer, id: id}, forget)
	x.arm(timerKey{kind: orderTimer, id: id}, m.Order.Retry)
	for _, w := range waited {
		if m.wait(w.Hook) < 0 {
			x.arm(timerKey{hookTimer, id, w.Hook}, Timer{})
		}
	}
	for _, w := range m.Waits {
		x.arm(timerKey{hookTimer, id, w.Hook}, w.Timer)
	}
}
