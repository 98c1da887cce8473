package fleet

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
)

var commitBackoff = control.Backoff{Min: time.Second, Max: 15 * time.Second}

// worker does one group's background work while this replica owns it. A step
// asks the planner what to do, commits that, and starts a task for each call to
// the provider or the host. Each task commits its answer.
type worker struct {
	*control.Owner[model]
	m *Manager

	started bool
	since   time.Time // the last disturbance that timers were rearmed for
	rearms  int
	// The planner has nothing to do until the model leaves this version, the
	// time comes, or a task or a caller ends.
	version uint64
	until   time.Time
	nudged  atomic.Bool

	replicas []string // alive at the last step

	watch   watch
	hooks   map[string][]string // by instance, the keys of its hooks' tasks
	victims victimPause
}

func (m *Manager) newWorker(o *control.Owner[model]) control.Worker {
	// A survey from before our time says nothing about the group.
	return &worker{Owner: o, m: m, hooks: map[string][]string{}, watch: watch{survey: m.surveyor.latest.Load()}}
}

// Step implements [control.Worker].
func (w *worker) Step(ctx context.Context) (time.Time, error) {
	if _, live := w.m.runner.Replicas(); !slices.Equal(live, w.replicas) {
		w.replicas = live
		w.nudged.Store(true) // one that died may have left a launch open
	}
	var due bool
	if err := w.Peek(ctx, func(g *model) error {
		g.index.StepEnded()
		due = w.nudged.Swap(false) || !w.Since().Equal(w.since) || w.m.abandoned.Load()+g.version != w.version ||
			!w.until.IsZero() && !w.m.runner.Now().Before(w.until)
		return nil
	}); err != nil {
		return time.Time{}, err
	}
	findings, err := w.readSurvey(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if due || findings.Actionable() {
		if err := w.reconcile(ctx, findings); err != nil {
			w.nudged.Store(true)
			return time.Time{}, err
		}
	}
	var next time.Time
	err = w.Peek(ctx, func(g *model) error {
		w.syncHooks(ctx, g)
		next = w.lookUp(ctx, g)
		return nil
	})
	return idle.Earliest(next, w.until), err
}

func (w *worker) reconcile(ctx context.Context, findings plan.Findings) error {
	var work plan.Work
	m := w.m
	if err := w.Update(ctx, func(g *model, tx *state.Tx) error {
		if g.index.Rules == nil {
			return errors.New("the group's spec is missing from the store")
		}
		abandoned := m.abandoned.Load()
		launchAt := m.provider.gates[launching].opening(w.Name, tx.Now)
		orderAt := m.provider.gates[ordering].opening(w.Name, tx.Now)
		g.apply(tx, func(s *plan.Step) {
			s.Throttled, s.OrdersThrottled = !launchAt.IsZero(), !orderAt.IsZero()
			if since := w.Since(); !since.Equal(w.since) {
				w.since, w.rearms = since, w.rearms+1
				s.Rearm()
			}
			if !w.started {
				s.ResumeOrders()
				g.stirred.addAll()
				g.hooked.addAll()
			}
			s.Act(findings)
			work = s.Reconcile(func(l *plan.Launch) bool { return m.sending(l) || m.following(w.Name, l.Call) })
		})
		w.version, w.until = abandoned+g.version, idle.Earliest(g.index.Next(), launchAt, orderAt)
		if g.index.Erasable() {
			tx.Drop()
		}
		tx.After(func() { w.start(ctx, g, work) })
		return nil
	}); err != nil {
		return err
	}
	w.started = true
	return nil
}

// start begins the work that a commit called for. Terminations go first, since
// they free the quota that launches may need.
func (w *worker) start(ctx context.Context, g *model, work plan.Work) {
	for _, action := range []plan.Action{plan.Terminate, plan.Stop, plan.Start} {
		if ids := work.Orders[action]; len(ids) > 0 {
			w.task(ctx, string(action)+"/"+w.m.runner.NewID(), func(ctx context.Context) {
				at := w.m.runner.Now()
				err := w.m.provider.order(ctx, action, ids)
				w.succeeded(ctx, string(action)+" instances", err)
				w.commit(ctx, func(s *plan.Step) { s.Ordered(action, ids, at, err) })
			})
		}
	}
	for _, l := range work.Send {
		w.forLaunch(ctx, l.Request.Token, func(ctx context.Context) {
			result, err := w.m.provider.launch(ctx, l.Request)
			w.commit(ctx, func(s *plan.Step) { s.Answer(l.Request.Token, result, err) })
		})
	}
	for _, l := range work.Search {
		w.forLaunch(ctx, l.Request.Token, func(ctx context.Context) {
			found, err := w.m.provider.list(ctx, backend.Filter{Tags: map[string]string{tagLaunch: l.Request.Token}})
			if w.succeeded(ctx, "search for a launch", err) {
				w.commit(ctx, func(s *plan.Step) { s.Found(l.Request.Token, found) })
			}
		})
	}
	if work.NeedOffers {
		w.task(ctx, "offers", func(ctx context.Context) { w.succeeded(ctx, "get prices", w.m.fetchOffers(ctx, w.Name)) })
	}
	if work.NeedVictims {
		w.askForVictims(ctx, g)
	} else {
		w.victims = victimPause{} // The next surplus is a new question.
	}
}

// task runs fn, and has the planner run after it.
func (w *worker) task(ctx context.Context, key string, fn func(context.Context)) bool {
	return w.Go(ctx, key, func(ctx context.Context) {
		defer w.nudged.Store(true)
		fn(ctx)
	})
}

// forLaunch runs the one task that a launch may have in this process.
func (w *worker) forLaunch(ctx context.Context, token string, fn func(context.Context)) {
	w.m.sends.Store(token, true)
	if !w.task(ctx, "launch/"+w.m.runner.NewID(), func(ctx context.Context) {
		defer w.m.sends.Delete(token)
		fn(ctx)
	}) {
		w.m.sends.Delete(token)
	}
}

// commit stores what a task learned, outlasting a store outage. If it has to
// give up, the next owner finds the same work still to be done.
func (w *worker) commit(ctx context.Context, fn func(*plan.Step)) {
	for failures := 1; ctx.Err() == nil; failures++ {
		err := w.Update(ctx, func(g *model, tx *state.Tx) error {
			if g.index.Rules != nil {
				g.apply(tx, fn)
			}
			return nil
		})
		if errors.Is(err, control.ErrLost) || w.succeeded(ctx, "store an answer", err) {
			return
		}
		env := w.m.runner.Env
		_ = idle.Wait(ctx, env.Clock, nil, env.Now().Add(commitBackoff.Delay(failures, env))) // The loop checks ctx.
	}
}

// succeeded logs the failure of something that will be tried again.
func (w *worker) succeeded(ctx context.Context, what string, err error) bool {
	if err != nil && ctx.Err() == nil {
		w.m.runner.Log.Warn("could not "+what, "name", w.Name, "error", err)
	}
	return err == nil
}
