package plan

import (
	"cmp"
	"slices"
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
	Surplus      int
	Warm         int // in or bound for the warm pool
	WarmReady    int

	// In session slots.
	Available, InUse           int
	StrandedBusy, StrandedIdle int // kept and free, but of no use to a session

	// In instances.
	Instances int // all but the lost
	Unproven  int // arriving, whether for service or for the warm pool
	Departing int
	Protected int
	Outdated  int
	Shielded  int // outdated, but protected from the refresh
}

// ready is the kept capacity that has proved itself.
func (t *Totals) ready() int { return t.Kept - t.Arriving - t.Warming }

func (t *Totals) add(m *Member, sign int) {
	count := func(total *int, amount int, when bool) {
		if when {
			*total += sign * amount
		}
	}
	staying := !m.Leaving() && m.State != Lost
	count(&t.Kept, m.Weight, m.kept())
	count(&t.Arriving, m.Weight, m.kept() && m.arriving())
	count(&t.Warming, m.Weight, m.kept() && m.warming())
	count(&t.Serving, m.Weight, m.State == InService)
	count(&t.RetiringIdle, m.Weight, m.Retiring != "" && !m.busy())
	count(&t.RetiringBusy, m.Weight, m.Retiring != "" && m.busy())
	count(&t.Surplus, m.Weight, m.Surplus)
	count(&t.Warm, m.Weight, m.Warm && staying)
	count(&t.WarmReady, m.Weight, m.prepared())
	count(&t.Available, m.room(), true)
	count(&t.InUse, m.Sessions, true)
	count(&t.StrandedBusy, m.stranded(), m.busy())
	count(&t.StrandedIdle, m.stranded(), !m.busy())
	count(&t.Instances, 1, m.State != Lost)
	count(&t.Unproven, 1, m.arriving())
	count(&t.Departing, 1, m.Leaving())
	count(&t.Protected, 1, m.Protected && staying)
	count(&t.Outdated, 1, m.Outdated && staying)
	count(&t.Shielded, 1, m.Outdated && staying && m.shielded(forRefresh))
}

// set names a queue of members. Some kinds have one per reason, zone or token.
type set struct {
	kind setKind
	of   string
}

type setKind uint8

const (
	withRoom     setKind = iota // can take a session
	drainable                   // busy, and scale-in could wait for it
	surplus                     // scale-in is waiting for it
	unexpired                   // in service, and not yet too old
	failedNow                   // must go at once
	spentIdle                   // has served its last session
	watched                     // needs looking up
	ordered                     // has an order to send
	underway                    // has an activity in progress
	warm                        // in or bound for the warm pool
	warmOutdated                // the same, and to be refreshed
	warmIn                      // ready to leave the warm pool, by zone
	dueIdle                     // awaits its turn to be replaced, by reason
	dueBusy                     // the same, but has sessions
	retiringIdle                // its turn has come, by reason
	ofCall                      // by the caller's token
)

func oldest(a, b *Member) int { return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID)) }
func newest(a, b *Member) int { return oldest(b, a) }

func fullest(a, b *Member) int {
	return cmp.Or(cmp.Compare(b.Sessions, a.Sessions), falseFirst(a.stale(), b.stale()), oldest(a, b))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

func (k setKind) order() func(a, b *Member) int {
	switch k {
	case withRoom:
		// One that may be dead is used only if there is no other.
		return func(a, b *Member) int {
			return cmp.Or(falseFirst(!a.Doubted.IsZero(), !b.Doubted.IsZero()), fullest(a, b))
		}
	case surplus:
		return fullest
	case drainable, dueBusy:
		return func(a, b *Member) int { return fullest(b, a) }
	case warm:
		return newest
	default:
		return oldest
	}
}

// setsOf appends the sets that m belongs to.
func setsOf(sets []set, m *Member) []set {
	if m == nil || m.State == Lost {
		return sets
	}
	in := func(kind setKind, of string, when bool) {
		if when {
			sets = append(sets, set{kind, of})
		}
	}
	inWarmPool := m.Warm && !m.Leaving()
	in(withRoom, "", m.room() > 0)
	in(drainable, "", m.kept() && m.busy() && !m.Protected && !m.Surplus)
	in(surplus, "", m.Surplus)
	in(unexpired, "", m.State == InService && !m.Expired)
	in(failedNow, "", m.Failed != "" && !m.Leaving())
	in(spentIdle, "", m.State == InService && m.spent() && !m.busy() && !m.Protected)
	in(watched, "", m.watched())
	in(ordered, "", m.Order.Action != "" && m.Order.Retry.IsZero())
	in(underway, "", m.arriving() || m.Leaving())
	in(warm, "", inWarmPool && !m.Protected)
	in(warmOutdated, "", inWarmPool && m.due(forRefresh))
	in(warmIn, m.Zone, m.prepared() && !m.Outdated && !m.Draining())
	in(retiringIdle, string(m.Retiring), m.Retiring != "" && !m.busy())
	in(ofCall, m.Call, m.Call != "")
	if m.kept() && m.State == InService {
		for _, why := range markedReasons {
			in(dueIdle, string(why), m.due(why) && !m.busy())
			in(dueBusy, string(why), m.due(why) && m.busy())
		}
	}
	return sets
}

// OnMember follows a member.
func (x *Index) OnMember(id string, was, now *Member) {
	var before, after [8]set
	joined := setsOf(after[:0], now)
	for _, s := range setsOf(before[:0], was) {
		if !slices.Contains(joined, s) {
			if x.sets[s].remove(id); x.sets[s].Len() == 0 && (s.kind == ofCall || s.kind == warmIn) {
				delete(x.sets, s)
			}
		}
	}
	for _, s := range joined {
		if x.sets[s] == nil {
			x.sets[s] = newQueue[string](s.kind.order())
		}
		x.sets[s].set(id, now)
	}
	if was != nil {
		x.tally(was, -1)
		x.declassify(was)
	}
	if now != nil {
		x.tally(now, 1)
		x.classify(now)
		x.members[id] = now
	} else {
		delete(x.members, id)
	}
	x.armMember(id, orZero(was).Waits, orZero(now))
}

func (x *Index) tally(m *Member, sign int) {
	x.add(m, sign)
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

// first returns the member at the head of a set, or nil.
func (x *Index) first(kind setKind, of string) *Member {
	m, _ := x.sets[set{kind, of}].first()
	return m
}

func (x *Index) sorted(s set) []*Member { return slices.SortedFunc(x.sets[s].all(), oldest) }
