package plan

import (
	"cmp"
	"iter"
	"slices"
)

// set names some of the members, in an order. Some kinds have one set per
// reason, zone or token.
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
	warmIn                      // ready to leave the warm pool, by zone
	warmSoon                    // on its way into the warm pool, by zone
	dueIdle                     // marked for replacement, by reason; see firstDue
	dueBusy                     // the same, but has sessions
	retiringIdle                // its turn has come, by reason
	retiringBusy                // the same, but has sessions
	ofCall                      // by the caller's token
)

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
	in(withRoom, "", m.room() > 0)
	in(drainable, "", m.kept() && m.busy() && !m.Protected && !m.Surplus)
	in(surplus, "", m.Surplus)
	in(unexpired, "", m.State == InService && !m.Expired)
	in(failedNow, "", m.Failed != "" && !m.Leaving())
	in(spentIdle, "", m.State == InService && m.spent() && !m.busy() && !m.Protected)
	in(watched, "", m.watched())
	in(ordered, "", m.Order.Action != "" && m.Order.Retry.IsZero())
	in(underway, "", m.arriving() || m.Leaving())
	in(warm, "", m.Warm && !m.Leaving())
	in(warmIn, m.Zone, m.prepared() && !m.Draining())
	in(warmSoon, m.Zone, m.Warm && m.arriving() && !m.Draining())
	in(retiringIdle, string(m.Retiring), m.Retiring != "" && !m.busy())
	in(retiringBusy, string(m.Retiring), m.Retiring != "" && m.busy())
	in(ofCall, m.Call, m.Call != "")
	if m.kept() && m.State == InService {
		for _, why := range markedReasons {
			in(dueIdle, string(why), m.marked(why) && !m.busy())
			in(dueBusy, string(why), m.marked(why) && m.busy())
		}
	}
	return sets
}

// order returns the order of a kind of set. What it asks of the index is the
// same throughout a cohort, so no queue is upset when the answer changes.
func (x *Index) order(kind setKind, a, b *Member) int {
	switch kind {
	case withRoom:
		// One that may be dead is used only if there is no other.
		return cmp.Or(falseFirst(!a.Doubted.IsZero(), !b.Doubted.IsZero()), x.fullest(a, b))
	case surplus:
		return x.fullest(a, b)
	case drainable, dueBusy:
		return x.fullest(b, a)
	case warm:
		return newest(a, b)
	default:
		return oldest(a, b)
	}
}

func oldest(a, b *Member) int { return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID)) }
func newest(a, b *Member) int { return oldest(b, a) }

func (x *Index) fullest(a, b *Member) int {
	return cmp.Or(cmp.Compare(b.Sessions, a.Sessions), falseFirst(x.stale(a), x.stale(b)), oldest(a, b))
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

// lane holds the members of one cohort in a set. It is never empty.
type lane struct {
	cohort  cohort
	members *queue[string, *Member]
}

func (x *Index) laneOf(s set, c cohort) int {
	return slices.IndexFunc(x.sets[s], func(l lane) bool { return l.cohort == c })
}

// requeue moves a member that has changed between the sets.
func (x *Index) requeue(id string, was, now *Member) {
	var before, after [8]set
	joined := setsOf(after[:0], now)
	for _, s := range setsOf(before[:0], was) {
		if slices.Contains(joined, s) && was.cohort() == now.cohort() {
			continue
		}
		lanes, i := x.sets[s], x.laneOf(s, was.cohort())
		switch lanes[i].members.remove(id); {
		case lanes[i].members.Len() > 0:
		case len(lanes) > 1:
			x.sets[s] = slices.Delete(lanes, i, i+1)
		default:
			delete(x.sets, s)
		}
	}
	for _, s := range joined {
		i := x.laneOf(s, now.cohort())
		if i < 0 {
			members := newQueue[string](func(a, b *Member) int { return x.order(s.kind, a, b) })
			i, x.sets[s] = len(x.sets[s]), append(x.sets[s], lane{now.cohort(), members})
		}
		x.sets[s][i].members.set(id, now)
	}
}

// first returns the member at the head of a set, or nil.
func (x *Index) first(kind setKind, of string) *Member {
	return x.firstAmong(set{kind, of}, func(cohort) bool { return true })
}

// firstAmong is first for the cohorts that pass a test.
func (x *Index) firstAmong(s set, pass func(cohort) bool) (best *Member) {
	for _, l := range x.sets[s] {
		if m, _ := l.members.first(); pass(l.cohort) && (best == nil || x.order(s.kind, m, best) < 0) {
			best = m
		}
	}
	return best
}

// all yields the members of a set in no order. It must not change meanwhile.
func (x *Index) all(s set) iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, l := range x.sets[s] {
			for m := range l.members.all() {
				if !yield(m) {
					return
				}
			}
		}
	}
}

func (x *Index) sorted(s set) []*Member { return slices.SortedFunc(x.all(s), oldest) }
