package plan

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

// lineIndex follows the sessions that have no slot.
type lineIndex struct {
	wants     map[string]*Want
	line      *queue[string, *Want]       // waiting, with no slot kept for them
	offered   int                         // waiting, with one
	stages    map[wantStage]int           // not waiting
	expiring  *queue[string, *Want]       // by their expiry
	waitersOf map[string]map[string]*Want // by process
	callers   map[string]*Caller
}

func newLineIndex() lineIndex {
	return lineIndex{
		wants: map[string]*Want{}, stages: map[wantStage]int{}, waitersOf: map[string]map[string]*Want{}, callers: map[string]*Caller{},
		line: newQueue[string](func(a, b *Want) int {
			return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Ticket, b.Ticket), cmp.Compare(a.ID, b.ID))
		}),
		expiring: newQueue[string](func(a, b *Want) int { return cmp.Or(a.Expiry.At.Compare(b.Expiry.At), cmp.Compare(a.ID, b.ID)) }),
	}
}

var (
	wantTimer   = &timerKind{8, dueAfterWholePeriod, func(s *Step, k timerKey) { s.expireWant(k.id) }}
	callerTimer = &timerKind{11, dueAfterWholePeriod, func(s *Step, k timerKey) { s.dropWaiters(k.id) }}
)

// OnWant follows a session that has no slot.
func (x *Index) OnWant(id string, was, now *Want) {
	if was != nil {
		x.countWant(was, -1)
		delete(x.wants, id)
		x.line.remove(id)
		x.expiring.remove(id)
		delete(x.waitersOf[was.Process], id)
		if len(x.waitersOf[was.Process]) == 0 {
			delete(x.waitersOf, was.Process)
		}
	}
	x.arm(timerKey{kind: wantTimer, id: id}, orZero(now).Expiry)
	if now == nil {
		return
	}
	x.countWant(now, 1)
	x.wants[id] = now
	if !now.Expiry.IsZero() {
		x.expiring.set(id, now)
	}
	if !now.Waiting() {
		return
	}
	if !now.Offered {
		x.line.set(id, now)
	}
	if x.waitersOf[now.Process] == nil {
		x.waitersOf[now.Process] = map[string]*Want{}
	}
	x.waitersOf[now.Process][id] = now
}

func (x *Index) countWant(w *Want, sign int) {
	switch {
	case w.Offered:
		x.offered += sign
	case !w.Waiting():
		x.stages[w.Stage] += sign
	}
}

// OnCaller follows the lease of a process that has sessions waiting.
func (x *Index) OnCaller(process string, _, now *Caller) {
	track(x.callers, process, now)
	x.arm(timerKey{kind: callerTimer, id: process}, orZero(now).Expiry)
}

// track keeps a map of records in step with their table.
func track[T any](records map[string]*T, key string, now *T) {
	if now == nil {
		delete(records, key)
	} else {
		records[key] = now
	}
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// Waiting counts the sessions in line for a slot.
func (x *Index) Waiting() int { return x.line.Len() + x.offered }

// Waiters yields the sessions in line, in no order.
func (x *Index) Waiters() iter.Seq[*Want] {
	return func(yield func(*Want) bool) {
		for _, want := range x.wants {
			if want.Waiting() && !yield(want) {
				return
			}
		}
	}
}

// Queued reports whether a session is in line with no slot kept for it.
func (x *Index) Queued(id string) bool {
	_, ok := x.line.get(id)
	return ok
}

// HasOverdueWants reports whether [Step.DropOverdueWants] would change anything.
func (x *Index) HasOverdueWants(now time.Time) bool {
	want, ok := x.expiring.first()
	if !ok || want.Expiry.At.After(now) {
		return false
	}
	// A waiter gets its whole time by our own clock, which may be ahead of the writer's.
	timer, _ := x.alarms.get(timerKey{kind: wantTimer, id: want.ID})
	return !want.Waiting() || !timer.due.After(now)
}

// unserved counts the sessions without a slot that capacity is launched for.
func (x *Index) unserved() int { return x.Waiting() + x.stages[refused] + x.expected }

// Wanted reports whether any session is waiting for a slot, was lately refused
// one, or has been announced.
func (x *Index) Wanted() bool { return x.unserved() > 0 }

// Demand counts the sessions in use, waiting, lately turned away or announced.
func (x *Index) Demand() int { return x.InUse + x.unserved() + x.stages[gaveUp] }
