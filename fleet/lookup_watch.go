package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/times"
)

var rewatchBackoff = times.Backoff{Min: time.Second, Max: 30 * time.Second}

// instanceWatch follows a [backend.InstanceWatcher], and passes each announcement
// to the group that has the instance.
type instanceWatch struct {
	m *Manager
	// active means that a watch is running.
	active atomic.Bool

	mu        sync.Mutex
	groupOf   map[string]string
	announced map[string]map[string]struct{} // by group
}

func newInstanceWatch(m *Manager) *instanceWatch {
	return &instanceWatch{m: m, groupOf: map[string]string{}, announced: map[string]map[string]struct{}{}}
}

// step keeps a watch running, if the backend can watch.
func (v *instanceWatch) step(ctx context.Context, tasks *control.Tasks) {
	if watcher, ok := v.m.config.Compute.(backend.InstanceWatcher); ok {
		tasks.Go(ctx, "watch", func(ctx context.Context) { v.run(ctx, watcher) })
	}
}

func (v *instanceWatch) run(ctx context.Context, watcher backend.InstanceWatcher) {
	const source = "watch instances"
	runner := v.m.runner
	for failures := 1; ctx.Err() == nil; failures++ {
		// A watch has no answer but its end, so one that lasts counts as a success.
		began := runner.Now()
		probation, stop := context.WithCancel(ctx)
		if failures > 1 {
			runner.Go(probation, func(ctx context.Context) {
				if idle.Wait(ctx, runner.Clock, nil, began.Add(rewatchBackoff.Max)) == nil {
					runner.Report(source, nil, 0)
				}
			})
		}
		v.active.Store(true)
		err := control.Do(ctx, runner.Env, 0, func(ctx context.Context) error { return watcher.WatchInstances(ctx, v.announce) })
		v.active.Store(false)
		stop()
		if ctx.Err() != nil {
			return
		}
		if runner.Now().Sub(began) >= rewatchBackoff.Max {
			failures = 1
		}
		if err == nil {
			err = errors.New("the watch ended")
		}
		v.m.report(ctx, source, err)
		_ = idle.Wait(ctx, runner.Clock, nil, runner.Now().Add(rewatchBackoff.Delay(failures, runner.Env))) // The loop checks ctx.
	}
}

// announce ignores an ID that no group has. If it is about to be adopted, it is
// looked up then.
func (v *instanceWatch) announce(id string) {
	v.mu.Lock()
	group, known := v.groupOf[id]
	if known {
		if v.announced[group] == nil {
			v.announced[group] = map[string]struct{}{}
		}
		v.announced[group][id] = struct{}{}
	}
	v.mu.Unlock()
	if known {
		v.m.runner.Wake(group)
	}
}

// follow records that a group has gained an instance, or no longer has it.
func (v *instanceWatch) follow(group, id string, member bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if member {
		v.groupOf[id] = group
		return
	}
	if v.groupOf[id] == group {
		delete(v.groupOf, id)
	}
	delete(v.announced[group], id)
	if len(v.announced[group]) == 0 {
		delete(v.announced, group)
	}
}

// isMember reports whether any group has a record of an instance.
func (v *instanceWatch) isMember(id string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.groupOf[id] != ""
}

// take returns the group's instances that were announced since it last asked.
func (v *instanceWatch) take(group string) map[string]struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	ids := v.announced[group]
	delete(v.announced, group)
	return ids
}
