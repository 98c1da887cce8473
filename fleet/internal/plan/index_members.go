package plan

import (
	"iter"
	"maps"
)

// Totals are sums over the members.
type Totals struct {
	// In units of weight.
	Kept         int // counts towards the desired capacity
	Arriving     int // kept, and not yet in service
	Warming      int // kept, in service, and in its warm-up
	Serving      int // in service, kept or not
	RetiringIdle int
	RetiringBusy int
	StillServing int // retiring, and still taking sessions
	Surplus      int
	Warm         int // in or bound for the warm pool
	WarmReady    int
	WarmStopping int // about to be ready

	// In session slots.
	Available, InUse           int
	StrandedBusy, StrandedIdle int // kept and free, but of no use to a session
	FailingSlots               int // kept and free, but failing a health check or about to be interrupted

	// In instances.
	Instances  int // all but the lost and the detached
	Unproven   int // arriving, whether for service or for the warm pool
	Departing  int
	StandingBy int
	Checked    int // in service, and so subject to health checks
	Failing    int // of those, the ones that fail a check
}

// ready is the kept capacity that has lasted its warm-up.
func (t *Totals) ready() int { return t.Kept - t.Arriving - t.Warming }

func (t *Totals) add(m *Member, sign int) {
	count := func(total *int, amount int, when bool) {
		if when {
			*total += sign * amount
		}
	}
	kept, busy, serving := m.kept(), m.busy(), m.State == InService
	count(&t.Kept, m.Weight, kept)
	count(&t.Arriving, m.Weight, kept && m.arriving())
	count(&t.Warming, m.Weight, kept && m.warming())
	count(&t.Serving, m.Weight, serving)
	count(&t.RetiringIdle, m.Weight, m.Retiring != "" && !busy)
	count(&t.RetiringBusy, m.Weight, m.Retiring != "" && busy)
	count(&t.StillServing, m.Weight, m.StillServing)
	count(&t.Surplus, m.Weight, m.Surplus)
	count(&t.Warm, m.Weight, m.Warm && m.staying())
	count(&t.WarmReady, m.Weight, m.prepared())
	count(&t.WarmStopping, m.Weight, m.Order.Action == Stop && m.Order.Problem == "")
	count(&t.Available, m.room(), true)
	count(&t.InUse, m.Sessions, true)
	count(&t.StrandedBusy, m.stranded(), busy)
	count(&t.StrandedIdle, m.stranded(), !busy)
	count(&t.FailingSlots, max(m.Weight-m.Sessions, 0)-m.stranded(), kept && serving && (m.Noticed || m.failsChecks() && !m.Excused))
	count(&t.Instances, 1, m.Present())
	count(&t.Unproven, 1, m.arriving())
	count(&t.Departing, 1, m.Leaving())
	count(&t.StandingBy, 1, m.State == Standby)
	count(&t.Checked, 1, serving)
	count(&t.Failing, 1, serving && m.failsChecks())
}

// ZoneState is a zone, as it is shown, and a state.
type ZoneState struct {
	Zone  string
	State State
}

// States yields how many members are in each zone and state.
func (x *Index) States() iter.Seq2[ZoneState, int] { return maps.All(x.states) }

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
	}
	track(x.members, id, now)
	x.armMember(id, orZero(was), orZero(now))
	x.followMember(was, now)
}

func (x *Index) tally(m *Member, sign int) {
	x.add(m, sign)
	x.countInCohort(m, sign)
	addCount(x.states, ZoneState{m.Location(), m.State}, sign)
	if m.kept() {
		addCount(x.keptBy, Offering{m.Zone, m.Market, m.Type}, sign*m.Weight)
	}
}

func (x *Index) armMember(id string, was, now Member) {
	follow := func(kind *timerKind, was, now Timer) {
		if !was.IsZero() || !now.IsZero() {
			x.arm(timerKey{kind: kind, id: id}, now)
		}
	}
	limit, forget := now.Timer, Timer{}
	if !now.Present() {
		limit, forget = forget, limit
	}
	follow(memberTimer, was.Timer, limit)
	follow(absentTimer, was.Timer, forget)
	follow(orderTimer, was.Order.Retry, now.Order.Retry)
	follow(refusalTimer, was.Refused, now.Refused)
	for _, w := range was.Waits {
		if now.wait(w.Hook) < 0 {
			x.armWait(id, Wait{Hook: w.Hook})
		}
	}
	for _, w := range now.Waits {
		x.armWait(id, w)
	}
}
