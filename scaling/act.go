package scaling

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
)

// act carries out a decision that is already stored, on a resource that was
// read with the given rule.
func (w *worker) act(ctx context.Context, resource backend.Scalable, had backend.DemandRule, d Decision) {
	core := &w.engine.core
	rule, changing := core.Rule(), core.Intending()
	ctx = fleetkit.WithActor(ctx, actorFor(d.Policy, core.Action()))

	var err error
	follower, ok := resource.(backend.DemandFollower)
	if ok && core.Following() && rule != had {
		err = w.setRule(ctx, follower, had, rule)
	}
	if ctx.Err() == nil {
		w.report("setting the resource's rule", err)
	}
	if d.Hold != HoldNotDue && err == nil {
		w.newSpec = false
	}
	if !changing {
		return
	}

	if rule == (backend.DemandRule{}) {
		err = control.Do(ctx, w.runner.Env, callTimeout, func(ctx context.Context) error {
			return resource.SetCapacity(ctx, d.From, d.To)
		})
	}
	if err == nil || refused(err) {
		core.CatchUp(w.runner.Now())
		w.engine.Applied(err)
		return
	}
	// The outcome is unknown. The next decision reads it from the resource.
	w.history.open.Request.Problem, w.history.dirty = err.Error(), true
}

func (w *worker) setRule(ctx context.Context, follower backend.DemandFollower, had, rule backend.DemandRule) error {
	var none backend.DemandRule
	err := control.Do(ctx, w.runner.Env, callTimeout, func(ctx context.Context) error { return follower.FollowDemand(ctx, rule) })
	if err == nil && (had == none || rule == none || w.newSpec) {
		w.history.ruleSet(rule)
	}
	// A Delete on any replica may have withdrawn the rule just before this call.
	if rule != none && w.deleted(ctx) {
		return w.withdrawRule(ctx, w.owner.Name)
	}
	return err
}

func (w *worker) deleted(ctx context.Context) bool {
	err := w.runner.View(ctx, w.owner.Name, func(m *model) (err error) {
		_, _, err = m.changeable()
		return err
	})
	return errors.Is(err, fleetkit.ErrNotFound) || errors.Is(err, fleetkit.ErrConflict)
}

// actorFor names the scaler and the cause of a change, for the resource's history.
func actorFor(policy, action string) string {
	switch {
	case action != "":
		return fmt.Sprintf("%s (schedule %q)", actor, action)
	case policy != "":
		return fmt.Sprintf("%s (policy %q)", actor, policy)
	}
	return actor
}
