package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

var commitBackoff = times.Backoff{Min: time.Second, Max: 15 * time.Second}

// worker does one group's background work while this replica owns it. A step
// asks the planner what to do, commits that, and starts a task for each call to
// the provider or the host. Each task commits its answer.
type worker struct {
	*control.Owner[model]
	m *Manager

	started bool
	since   time.Time // the last takeover, outage or clock jump that timers were rearmed for
	rearms  int
	// The planner has nothing to do until the model leaves this version, the
	// time comes, the quota level falls below quotaWait, or replan is set.
	version   uint64
	until     time.Time
	quotaWait int
	replan    atomic.Bool

	replicas []string // alive at the last step

	lookups   lookupState
	budget    budgetState
	failing   failingWork
	instances instanceWork
	hooks     map[string][]string // by instance, the keys of its hooks' tasks
	victims   victimPause
}

// noWorker owns a budget's partition, which has no background work.
type noWorker struct{}

func (noWorker) Step(context.Context) (time.Time, error) { return time.Time{}, nil }

func (m *Manager) newWorker(o *control.Owner[model]) control.Worker {
	if strings.HasPrefix(o.Name, budgetPrefix) {
		return noWorker{}
	}
	return &worker{
		Owner: o, m: m, hooks: map[string][]string{}, failing: failingWork{needed: map[string]func(*model) bool{}},
		// An earlier survey may lack what the last owner launched.
		lookups: lookupState{survey: m.surveyor.latest.Load(), listed: true, zones: map[string]*zoneLookups{}},
	}
}

// Step implements [control.Worker].
func (w *worker) Step(ctx context.Context) (time.Time, error) {
	findings, err := w.readSurvey(ctx)
	if err != nil {
		return time.Time{}, err
	}
	due, err := w.planDue(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if due || findings.Actionable() {
		if err := w.reconcile(ctx, findings); err != nil {
			w.replan.Store(true)
			return time.Time{}, err
		}
		freed := w.m.quota.await(w.Name, w.quotaWait)
		if freed {
			w.Wake()
		}
	}
	var next time.Time
	err = w.Peek(ctx, func(g *model) error {
		next = times.Earliest(w.instances.step(ctx, w, g), w.lookUp(ctx, g), w.reviewProblems(g))
		return nil
	})
	return times.Earliest(next, w.until), err
}

// planDue reports whether anything has changed that the planner reads.
func (w *worker) planDue(ctx context.Context) (bool, error) {
	var (
		m        = w.m
		due      bool
		accounts []plan.Account
	)
	if err := w.Peek(ctx, func(g *model) error {
		g.index.StepEnded()
		due = m.abandoned.Load()+g.version != w.version || g.index.LacksIdentity(m.provider.lastIdentity(), w.listedOwn())
		accounts = g.index.Accounts()
		return nil
	}); err != nil {
		return false, err
	}
	_, replicas := m.runner.Replicas()
	due = due || !slices.Equal(replicas, w.replicas) // One that died may have left a launch open.
	w.replicas = replicas
	granted, asked, freed := w.readLedgers(ctx, accounts), w.replan.Swap(false), m.quota.await(w.Name, w.quotaWait)
	return due || granted || asked || !w.Since().Equal(w.since) || freed ||
		!w.until.IsZero() && !m.runner.Now().Before(w.until), nil
}

// listedOwn reports whether the latest survey shows instances of the group.
func (w *worker) listedOwn() bool {
	return w.lookups.survey != nil && len(w.lookups.survey.groups[groupTag(w.Name)]) > 0
}

func (w *worker) reconcile(ctx context.Context, findings plan.Findings) error {
	m := w.m
	if err := w.UpdateIfNeeded(ctx, func(g *model, tx *state.Tx) error {
		if g.index.Rules == nil {
			return errors.New("the group's spec is missing from the store")
		}
		var (
			work      plan.Work
			reports   []budgetReport
			settleAt  time.Time
			search    bool
			abandoned = m.abandoned.Load()
			launchAt  = m.provider.throttles[launching].resumeAt(w.Name, tx.Now)
			orderAt   = m.provider.throttles[ordering].resumeAt(w.Name, tx.Now)
		)
		g.apply(tx, func(s *plan.Step) {
			s.Throttled, s.OrdersThrottled = !launchAt.IsZero(), !orderAt.IsZero()
			w.resume(g, s)
			s.StoreIdentity(m.provider.lastIdentity(), w.listedOwn())
			search = s.BeginForeignSearch()
			w.acceptGrants(s)
			s.Act(findings)
			work = s.Reconcile(func(l *plan.Launch) bool { return m.sending(l) || m.following(w.Name, l.Call) })
			reports, settleAt = w.settleAccounts(s)
			w.version, w.quotaWait = abandoned+g.version, work.QuotaWait // What apply changes after this needs another step.
		})
		if !w.started && g.checkExists() == nil {
			g.announceCapacity(tx)
		}
		w.until = times.Earliest(g.index.Next(), launchAt, orderAt, settleAt)
		if g.index.Erasable() {
			tx.Drop()
		}
		if !work.NeedVictims {
			w.victims = victimPause{} // The next surplus is a new question.
		}
		if g.index.HasFired() {
			tx.After(g.index.StepEnded) // Another replica may set the same timer again at once.
		}
		if work.Pending() || len(reports) > 0 || search {
			tx.After(func() {
				w.start(ctx, g, work)
				for _, r := range reports {
					w.sendReport(ctx, r)
				}
				if search {
					m.surveyor.searchForeign(w.Name)
				}
			})
		}
		return nil
	}); err != nil {
		return err
	}
	w.started = true
	return nil
}

// resume catches up after a takeover, an outage or a clock jump.
func (w *worker) resume(g *model, s *plan.Step) {
	if since := w.Since(); !since.Equal(w.since) {
		w.since, w.rearms = since, w.rearms+1
		s.Rearm()
	}
	if !w.started {
		s.ResumeOrders()
		g.needLookup.addAll()
		g.waitsChanged.addAll()
	}
}

// start begins the work that a commit called for. Terminations go first, since
// they free the quota that launches may need.
func (w *worker) start(ctx context.Context, g *model, work plan.Work) {
	identity := g.index.Head.Provider
	for _, action := range []plan.Action{plan.Terminate, plan.Stop, plan.Start} {
		byZone := g.index.ByZone(work.Orders[action])
		for _, zone := range slices.Sorted(maps.Keys(byZone)) {
			w.sendOrder(ctx, scope{identity, zone}, action, byZone[zone])
		}
	}
	for _, l := range work.Send {
		w.forLaunch(ctx, l, "launch instances", func(ctx context.Context) error {
			result, err := w.m.provider.launch(ctx, identity, l.Request)
			w.commit(ctx, func(s *plan.Step) { s.Answer(l.Request.Token, result, err) })
			return cmp.Or(plan.UnlessRefusal(err), throttledPart(result))
		})
	}
	for _, l := range work.Search {
		w.forLaunch(ctx, l, "search for a launch", func(ctx context.Context) error {
			found, err := w.m.provider.list(ctx, scope{identity, l.Request.Zone}, backend.Filter{Tags: map[string]string{tagLaunch: l.Request.Token}})
			if err == nil {
				w.commit(ctx, func(s *plan.Step) { s.Found(l.Request.Token, found) })
			}
			return err
		})
	}
	if work.NeedOffers {
		w.task(ctx, "offers", func(ctx context.Context) { w.succeeded(ctx, "get prices", w.m.fetchOffers(ctx, w.Name)) })
	}
	if work.NeedVictims {
		w.askForVictims(ctx, g)
	}
}

// sendOrder reports only failures: a success for some members must not hide that
// the action keeps failing for others.
func (w *worker) sendOrder(ctx context.Context, in scope, action plan.Action, ids []string) {
	w.task(ctx, string(action)+"/"+w.m.runner.NewID(), func(ctx context.Context) {
		at := w.m.runner.Now()
		err := w.m.provider.order(ctx, in, action, ids)
		w.commit(ctx, func(s *plan.Step) { s.Ordered(action, ids, at, err) })
		if err != nil {
			w.report(ctx, string(action)+" instances", err, func(g *model) bool { return g.index.OrderFailing(action) })
		}
	})
}

// task runs fn, and has the planner run after it.
func (w *worker) task(ctx context.Context, key string, fn func(context.Context)) bool {
	return w.Go(ctx, key, func(ctx context.Context) {
		defer w.replan.Store(true)
		fn(ctx)
	})
}

// forLaunch runs the one task that a launch may have in this process.
func (w *worker) forLaunch(ctx context.Context, l plan.Launch, what string, fn func(context.Context) error) {
	token := l.Request.Token
	w.m.sends.Store(token, true)
	started := w.task(ctx, "launch/"+w.m.runner.NewID(), func(ctx context.Context) {
		defer w.m.sends.Delete(token)
		w.report(ctx, inZone(what, l.Zone), fn(ctx), func(g *model) bool {
			return g.index.LaunchingIn(l.Zone) || !w.m.provider.throttles[launching].resumeAt(w.Name, w.m.runner.Now()).IsZero()
		})
	})
	if !started {
		w.m.sends.Delete(token)
	}
}

// commit stores what a task learned, retrying through a store outage. If it has
// to give up, the next owner finds the same work still to be done.
func (w *worker) commit(ctx context.Context, fn func(*plan.Step)) {
	for failures := 1; ctx.Err() == nil; failures++ {
		err := w.UpdateIfNeeded(ctx, func(g *model, tx *state.Tx) error {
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
