package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// stallAfter is how long a call must keep failing to become a problem.
const stallAfter = time.Minute

// backoffSource starts the source of a problem that a [Backoff] describes.
const backoffSource = "add instances"

// failingWork holds what has failed for a group, with no success since. Each
// entry says whether the group still needs that work.
type failingWork struct {
	mu     sync.Mutex
	needed map[string]func(*model) bool
	// zones holds the sources reported from the group's backoffs. Only Step uses it.
	zones []string
}

func inZone(what, zone string) string {
	if zone == "" {
		return what
	}
	return what + " in " + zone
}

// report records the outcome of a call that serves every group.
func (m *Manager) report(ctx context.Context, source string, err error) {
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		m.runner.Log.Warn("could not "+source, "error", err)
		err = fmt.Errorf("could not %s: %w", source, err)
	}
	m.runner.Report(source, err, stallAfter)
}

// report records the outcome of a call for the group. A failure stands until
// the call succeeds, or is no longer needed.
func (w *worker) report(ctx context.Context, source string, err error, needed func(*model) bool) {
	if ctx.Err() != nil {
		return
	}
	w.failing.mu.Lock()
	defer w.failing.mu.Unlock()
	if err == nil {
		delete(w.failing.needed, source)
		w.Report(source, nil, 0)
		return
	}
	if w.failing.needed[source] == nil { // It is logged once, since thousands of groups may share the cause.
		w.succeeded(ctx, source, err)
	}
	w.failing.needed[source] = needed
	w.Report(source, fmt.Errorf("could not %s: %w", source, err), stallAfter)
}

// reviewProblems ends the failures of work that is no longer needed, reports
// the zones where launches keep failing, and returns when to do so again.
func (w *worker) reviewProblems(g *model) (next time.Time) {
	var sources []string
	failures := g.index.LastingFailures()
	for _, zone := range slices.Sorted(maps.Keys(failures)) {
		source := inZone(backoffSource, zone)
		w.Report(source, fmt.Errorf("could not %s: %w", source, failures[zone]), 0)
		sources = append(sources, source)
	}
	for _, source := range w.failing.zones {
		if !slices.Contains(sources, source) {
			w.Report(source, nil, 0)
		}
	}
	w.failing.zones = sources

	w.failing.mu.Lock()
	defer w.failing.mu.Unlock()
	for _, source := range slices.Sorted(maps.Keys(w.failing.needed)) {
		if g.index.Rules != nil && w.failing.needed[source](g) {
			next = w.m.runner.Now().Add(stallAfter)
		} else {
			delete(w.failing.needed, source)
			w.Report(source, nil, 0)
		}
	}
	return next
}
