package memory

import (
	"cmp"
	"container/heap"
	"context"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// The world owns no goroutine and no timer. What is to happen later waits in a
// timeline, and whoever next takes the lock first plays what has fallen due,
// each event at its own time. So the outcome does not depend on when anyone
// looks.

// lock locks the world and brings it up to date.
func (w *World) lock() (unlock func()) {
	w.mu.Lock()
	now := w.Clock.Now()
	for len(w.timeline) > 0 && !w.timeline[0].at.After(now) {
		e := heap.Pop(&w.timeline).(event)
		w.now = e.at
		e.happen()
	}
	w.now = now
	return w.unlock
}

// at arranges for something to happen, under the lock, at time t.
func (w *World) at(t time.Time, happen func()) {
	if !t.After(w.now) {
		happen()
		return
	}
	w.events++
	heap.Push(&w.timeline, event{t, w.events, happen})
}

type event struct {
	at     time.Time
	seq    uint64
	happen func()
}

// timeline is a heap of events, by time and then in the order arranged.
type timeline []event

func (q timeline) Len() int      { return len(q) }
func (q timeline) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *timeline) Push(e any)   { *q = append(*q, e.(event)) }

func (q timeline) Less(i, j int) bool {
	return cmp.Or(q[i].at.Compare(q[j].at), cmp.Compare(q[i].seq, q[j].seq)) < 0
}

func (q *timeline) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last] = event{}
	*q = (*q)[:last]
	return e
}

// signal is closed, once, to wake whoever waits for it.
type signal chan struct{}

func newSignal() signal { return make(signal) }

func (s signal) fire() { close(s) }

// waitUnlocked unlocks the world until the signal fires, a time that is not
// zero comes, or ctx ends.
func (w *World) waitUnlocked(ctx context.Context, until time.Time, wake signal) {
	w.unlock()
	_ = idle.Wait(ctx, w.Clock, wake, until)
	w.lock()
}
