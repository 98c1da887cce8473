package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// instanceAlertDelay is how long a problem in this file lasts before it is reported.
	instanceAlertDelay = time.Minute
	maxProbesAtOnce    = 32
	retagRetry         = 30 * time.Second
)

// instanceWork is what a worker remembers of its probes and its retagging.
type instanceWork struct {
	probed   time.Time // when the last round began
	retagged time.Time // when the last attempt began
	// retagFailed is set by that attempt's task.
	retagFailed atomic.Bool
}

// step starts the calls that the members need besides look-ups and
// orders, reports what is wrong with them, and returns when more will be due.
func (v *instanceWork) step(ctx context.Context, w *worker, g *model) time.Time {
	w.syncHooks(ctx, g)
	w.Report("health checks", g.index.HealthDoubt(), instanceAlertDelay)
	w.Report("terminate hooks", g.index.HookProblem(), instanceAlertDelay)
	return times.Earliest(v.probe(ctx, w, g), v.retag(ctx, w, g))
}

// probe starts a round of probes, if one is due and the last has ended.
func (v *instanceWork) probe(ctx context.Context, w *worker, g *model) time.Time {
	if g.index.Rules == nil || g.index.Rules.Probe == nil || g.index.Checked == 0 {
		return time.Time{}
	}
	spec, rules, now := g.spec(), g.index.Rules.Probe, w.m.runner.Now()
	if now.Sub(v.probed).Abs() < rules.Interval {
		return v.probed.Add(rules.Interval)
	}
	key := func(i int) string { return "probe/" + strconv.Itoa(i) }
	for i := range maxProbesAtOnce {
		if w.Running(key(i)) {
			return time.Time{} // Its end wakes the worker.
		}
	}
	v.probed = now
	members := g.index.Probed()
	for first := range min(len(members), maxProbesAtOnce) {
		w.Go(ctx, key(first), func(ctx context.Context) {
			for i := first; i < len(members) && ctx.Err() == nil; i += maxProbesAtOnce {
				w.probeOne(ctx, spec.Probe.Func, rules.Timeout, spec.instance(members[i]))
			}
		})
	}
	return now.Add(rules.Interval)
}

func (w *worker) probeOne(ctx context.Context, name string, timeout time.Duration, instance Instance) {
	probe := w.m.config.Probes[name]
	if probe == nil {
		return
	}
	err := control.Do(ctx, w.m.runner.Env, timeout, func(ctx context.Context) error { return probe(ctx, instance) })
	w.commit(ctx, func(s *plan.Step) { s.NoteProbe(instance.ID, err) })
}

// retag has the provider's tags follow attaches and detaches. One task at a time
// keeps them in order.
func (v *instanceWork) retag(ctx context.Context, w *worker, g *model) time.Time {
	const key, source = "retag", "retag instances"
	retagger, ok := w.m.config.Compute.(backend.Retagger)
	if !ok || w.Running(key) {
		return time.Time{}
	}
	attached, detached := g.index.ToRetag()
	if len(attached)+len(detached) == 0 {
		w.Report(source, nil, 0)
		return time.Time{}
	}
	now := w.m.runner.Now()
	if v.retagFailed.Load() && now.Sub(v.retagged).Abs() < retagRetry {
		return v.retagged.Add(retagRetry)
	}
	v.retagged = now
	in, tags := scope{identity: g.index.Head.Provider}, maps.Clone(g.index.Rules.Tags)
	tags[tagStore] = w.m.runner.StoreID()
	call := func(ctx context.Context, ids []string, set map[string]string, remove ...string) error {
		if len(ids) == 0 {
			return nil
		}
		_, err := askIn(ctx, w.m.provider, ordering, in, func(ctx context.Context) (none struct{}, _ error) {
			return none, retagger.Retag(ctx, slices.Clone(ids), set, remove)
		})
		if err != nil {
			return fmt.Errorf("%d instances: %w", len(ids), err)
		}
		w.commit(ctx, func(s *plan.Step) { s.Retagged(ids, set != nil) })
		return nil
	}
	w.Go(ctx, key, func(ctx context.Context) {
		err := cmp.Or(call(ctx, attached, tags, tagLaunch), call(ctx, detached, nil, TagGroup, tagStore, tagLaunch))
		v.retagFailed.Store(err != nil)
		w.Report(source, err, instanceAlertDelay)
	})
	return time.Time{}
}
