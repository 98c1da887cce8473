package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
)

// syncHooks calls the function of each new wait, and cancels that of each wait
// that has ended.
func (w *worker) syncHooks(ctx context.Context, g *model) {
	changed := g.waitsChanged.take()
	ids := slices.Collect(maps.Keys(changed.ids))
	if changed.all {
		ids = slices.Collect(maps.Keys(w.hooks))
		for _, member := range g.index.AllMembers() {
			if len(member.Waits) > 0 {
				ids = append(ids, member.ID)
			}
		}
	}
	slices.Sort(ids)
	for _, id := range ids {
		var keys []string
		if member := g.index.Member(id); member != nil {
			keys = w.callHooks(ctx, g, member)
		}
		for _, key := range w.hooks[id] {
			if !slices.Contains(keys, key) {
				w.Cancel(key)
			}
		}
		w.hooks[id] = keys
		if keys == nil {
			delete(w.hooks, id)
		}
	}
}

// callHooks has a task running for each of a member's waits that needs one, and
// returns their keys.
func (w *worker) callHooks(ctx context.Context, g *model, member *plan.Member) (keys []string) {
	for _, wait := range member.Waits {
		if !wait.Call {
			continue
		}
		key := fmt.Sprintf("hook/%q/%q/%d", member.ID, wait.Hook, wait.Visit)
		keys = append(keys, key)
		hooks := g.spec().Hooks
		i := slices.IndexFunc(hooks, func(h Hook) bool { return h.Name == wait.Hook })
		if i < 0 || w.m.config.Hooks[hooks[i].Func] == nil || slices.Contains(w.hooks[member.ID], key) {
			continue
		}
		hook, instance := hooks[i], g.spec().instance(member)
		hook.Args = slices.Clone(hook.Args)
		w.Go(ctx, key, func(ctx context.Context) {
			err := control.Do(ctx, w.m.runner.Env, 0, func(ctx context.Context) error {
				return w.m.config.Hooks[hook.Func](ctx, instance, hook)
			})
			w.commit(ctx, func(s *plan.Step) { s.HookReturned(instance.ID, wait, errors.Is(err, ErrAnswerLater), err) })
		})
	}
	return keys
}
