package scaling

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
)

const watchTask = "watch"

// arrivals wakes a worker when its resource changes, at most once a second. That
// is for the policies that ask for it, and to notice that a rule has been ended.
type arrivals struct {
	changed atomic.Bool
	// lastRead is when the resource was last read because it had changed, and
	// lastStart when watching last began.
	lastRead, lastStart time.Time
}

// watch starts or stops watching the resource, as the policies need.
func (w *worker) watch(ctx context.Context, resource backend.Scalable, now time.Time) {
	a := &w.arrivals
	watcher, ok := resource.(backend.CapacityWatcher)
	onArrival := slices.ContainsFunc(w.engine.policies, func(p *runningPolicy) bool { return p.info.OnArrival })
	if !ok || !onArrival && !w.engine.core.Following() {
		w.owner.Cancel(watchTask)
		return
	}
	if w.owner.Running(watchTask) || now.Sub(a.lastStart).Abs() < time.Minute {
		return
	}
	a.lastStart = now
	w.owner.Go(ctx, watchTask, func(ctx context.Context) {
		err := control.Do(ctx, w.runner.Env, 0, func(ctx context.Context) error {
			return watcher.WatchCapacity(ctx, func() {
				if !a.changed.Swap(true) {
					w.owner.Wake()
				}
			})
		})
		if ctx.Err() == nil {
			w.runner.Log.Warn("watching a resource failed; its policies keep their periods", "name", w.owner.Name, "error", err)
		}
	})
}

// take reports whether to read the resource now because it has changed.
func (a *arrivals) take(now time.Time) bool {
	if now.Sub(a.lastRead).Abs() < engine.MinPeriod || !a.changed.Swap(false) {
		return false
	}
	a.lastRead = now
	return true
}

// next returns when take may report a change that has been announced, or zero.
func (a *arrivals) next() time.Time {
	if !a.changed.Load() {
		return time.Time{}
	}
	return a.lastRead.Add(engine.MinPeriod)
}
