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
	cordoned                    // takes no sessions, at a caller's request
	cordonedIdle                // cordoned, and scale-in could take it
	unexpired                   // in service, and not yet too old
	failedNow                   // must go at once
	failing                     // fails a health check
	excused                     // fails a health check that is in doubt
	spentIdle                   // has served its last session
	turningOver                 // not yet ready, and will serve a limited number of sessions
	watched                     // needs looking up
	ordered                     // has an order to send
	toRetag                     // was attached or detached, and its tags do not say so
	underway                    // has an activity in progress
	hookFailing                 // a terminate hook's function has failed
	refusable                   // leaving by choice, and a terminate hook could still refuse
	warm                        // in or bound for the warm pool
	warmIn                      // ready to leave the warm pool, by zone
	warmSoon                    // on its way into the warm pool, by zone
	dueIdle                     // marked for replacement, by reason; see firstDue
	dueBusy                     // the same, but has sessions
	retiringIdle                // its turn has come, by reason
	retiringBusy                // the same, but has sessions
	stillServing                // retiring, and still taking sessions
	ofCall                      // by the caller's token
)

// setsOf appends the sets that m belongs to.
func setsOf(sets []set, m *Member) []set {
	if m == nil {
		return sets
	}
	in := func(kind setKind, of string, when bool) {
		if when {
			sets = append(sets, set{kind, of})
		}
	}
	in(toRetag, "", m.Retag)
	if !m.Present() {
		return sets
	}
	kept, busy, serving := m.kept(), m.busy(), m.State == InService
	in(withRoom, "", m.room() > 0)
	in(drainable, "", kept && busy && !m.Protected && !m.Surplus)
	in(surplus, "", m.Surplus)
	in(cordoned, "", m.Cordoned && kept)
	in(cordonedIdle, "", m.Cordoned && m.reclaimable())
	in(unexpired, "", serving && !m.Expired)
	in(failedNow, "", m.Failed != "" && m.staying())
	in(failing, "", serving && m.failsChecks() && !m.Excused)
	in(excused, "", m.Excused)
	in(spentIdle, "", serving && m.spent() && !busy && !m.Protected)
	in(turningOver, "", m.Quota > 0 && kept && (m.arriving() || m.warming()))
	in(watched, "", m.watched())
	in(ordered, "", m.Order.Action != "" && m.Order.Retry.IsZero())
	in(underway, "", m.arriving() || m.Leaving())
	in(hookFailing, "", m.hookProblem() != "")
	in(refusable, "", m.Chosen != "")
	in(warm, "", m.Warm && !m.Leaving())
	in(warmIn, m.Zone, (m.prepared() || m.stopRefused()) && !m.Draining())
	in(warmSoon, m.Zone, m.Warm && m.arriving() && !m.Draining())
	in(retiringIdle, string(m.Retiring), m.Retiring != "" && !busy)
	in(retiringBusy, string(m.Retiring), m.Retiring != "" && busy)
	in(stillServing, "", m.StillServing)
	in(ofCall, m.Call, m.Call != "")
	if kept && serving {
		for _, why := range markedReasons {
			in(dueIdle, string(why), m.marked(why) && !busy)
			in(dueBusy, string(why), m.marked(why) && busy && (why.urgent() || !m.spent()))
		}
	}
	return sets
}

// order returns the order of a kind of set. What it asks of the index is the
// same throughout a cohort, so no queue is upset when the answer changes.
func (x *Index) order(kind setKind, a, b *Member) int {
	switch kind {
	case withRoom:
		// One that may be dead, or is being replaced, is used only if there is no other.
		return cmp.Or(
			falseFirst(!a.Suspected.IsZero() || a.Excused, !b.Suspected.IsZero() || b.Excused),
			falseFirst(a.StillServing, b.StillServing),
			x.fullest(a, b),
		)
	case surplus:
		return x.fullest(a, b)
	case drainable, dueBusy, stillServing:
		return x.fullest(b, a)
	case cordonedIdle:
		return cmp.Or(falseFirst(a.CordonedAt != 0, b.CordonedAt != 0), cmp.Compare(b.CordonedAt, a.CordonedAt), oldest(a, b))
	case retiringIdle:
		return cmp.Or(falseFirst(a.StillServing, b.StillServing), oldest(a, b))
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

// cohortQueue holds the members of one cohort in a set. It is never empty.
type cohortQueue struct {
	cohort  cohort
	members *queue[string, *Member]
}

func (x *Index) queueOf(s set, c cohort) int {
	return slices.IndexFunc(x.sets[s], func(q cohortQueue) bool { return q.cohort == c })
}

// requeue moves a member that has changed between the sets.
func (x *Index) requeue(id string, was, now *Member) {
	var before, after [8]set
	joined := setsOf(after[:0], now)
	for _, s := range setsOf(before[:0], was) {
		if slices.Contains(joined, s) && was.cohort() == now.cohort() {
			continue
		}
		queues, i := x.sets[s], x.queueOf(s, was.cohort())
		queues[i].members.remove(id)
		switch {
		case queues[i].members.Len() > 0:
		case len(queues) > 1:
			x.sets[s] = slices.Delete(queues, i, i+1)
		default:
			delete(x.sets, s)
		}
	}
	for _, s := range joined {
		i := x.queueOf(s, now.cohort())
		if i < 0 {
			members := newQueue[string](func(a, b *Member) int { return x.order(s.kind, a, b) })
			i, x.sets[s] = len(x.sets[s]), append(x.sets[s], cohortQueue{now.cohort(), members})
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
	for _, q := range x.sets[s] {
		if m, _ := q.members.first(); pass(q.cohort) && (best == nil || x.order(s.kind, m, best) < 0) {
			best = m
		}
	}
	return best
}

// all yields the members of a set in no order. It must not change meanwhile.
func (x *Index) all(s set) iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, q := range x.sets[s] {
			for m := range q.members.all() {
				if !yield(m) {
					return
				}
			}
		}
	}
}

func (x *Index) size(s set) (n int) {
	for _, q := range x.sets[s] {
		n += q.members.Len()
	}
	return n
}

func (x *Index) sorted(s set) []*Member { return slices.SortedFunc(x.all(s), oldest) }
