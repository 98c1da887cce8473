package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

const catchUpLimit = 5 * time.Second

// watchers holds the inventory watches that are running.
type watchers struct {
	mu  sync.Mutex
	all []*watcher
	// touches counts the changes so far, and progressed fires when a watcher's
	// count of those delivered moves.
	touches    int64
	progressed idle.Signal
}

// watcher collects the members that may have changed, by group. It reads them
// later, so it sees only what was committed, and a slow one holds nothing up.
type watcher struct {
	only    string
	touched map[string]*changeSet
	signal  idle.Signal
	// These are values of touches: at its last touch, and as of what it has
	// taken and what it has delivered.
	latest, taken, told int64
}

func (ws *watchers) add(only string) *watcher {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.touches++ // its first listing is yet to be delivered
	w := &watcher{only: only, touched: map[string]*changeSet{}, latest: ws.touches}
	ws.all = append(ws.all, w)
	return w
}

func (ws *watchers) remove(w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.all = slices.DeleteFunc(ws.all, func(other *watcher) bool { return other == w })
	ws.progressed.Fire()
}

func (ws *watchers) touch(group string, mark func(*changeSet)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.all {
		if w.only == "" || w.only == group {
			if w.touched[group] == nil {
				w.touched[group] = new(changeSet)
			}
			mark(w.touched[group])
			ws.touches++
			w.latest = ws.touches
			w.signal.Fire()
		}
	}
}

func (ws *watchers) take(w *watcher) map[string]*changeSet {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	touched := w.touched
	w.touched, w.taken = map[string]*changeSet{}, ws.touches
	return touched
}

// delivered says that the watch has been told of all that w last took.
func (ws *watchers) delivered(w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.told = w.taken
	ws.progressed.Fire()
}

// catchUp waits until every watch has been told of the changes so far, or for
// catchUpLimit of real time if one is slow.
func (ws *watchers) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	ws.mu.Lock()
	goal := ws.touches
	ws.mu.Unlock()
	for {
		ws.mu.Lock()
		progressed := ws.progressed.Next()
		behind := slices.ContainsFunc(ws.all, func(w *watcher) bool { return w.told < min(w.latest, goal) })
		ws.mu.Unlock()
		if !behind || idle.Wait(ctx, nil, progressed, time.Time{}) != nil {
			return
		}
	}
}
