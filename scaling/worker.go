package scaling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

// worker runs the engine of one resource while this replica owns it.
type worker struct {
	*Scaler
	owner *control.Owner[model]

	engine  *Engine
	history history
	// stored is the record that the engine was loaded from, or last saved as.
	// It is nil when the engine has run ahead of the store.
	stored *record
	// puts and primes are those of the last record that was loaded.
	puts, primes int
	// newSpec says that the spec was put again after the last decision, and
	// staggered that the engine's ticks have been moved away from other workers'.
	newSpec   bool
	staggered bool
	latest    lastDecision
	saves     saves
	arrivals  arrivals
	// failing holds the sources of the problems that were reported.
	failing map[string]bool
}

var (
	errSuperseded = errors.New("the spec changed during a decision")
	errDeleting   = errors.New("the spec is being deleted")
)

// Step implements control.Worker.
func (w *worker) Step(ctx context.Context) (next time.Time, err error) {
	switch err := w.step(ctx); {
	case errors.Is(err, errSuperseded):
		return w.runner.Now(), nil
	case errors.Is(err, errDeleting):
		return time.Time{}, w.finishDeleting(ctx, w.owner.Name)
	case err != nil:
		return time.Time{}, err
	}
	return times.Earliest(w.engine.Next(), w.arrivals.next()), nil
}

// step reads the world, decides, stores the decision, and only then acts.
func (w *worker) step(ctx context.Context) error {
	if err := w.load(ctx); err != nil {
		return err
	}
	now := w.runner.Now()
	if changed := w.arrivals.take(now); !changed && !w.engine.core.Due(now) {
		return nil
	}
	resource, capacity, err := w.read(ctx, w.owner.Name)
	if errors.Is(err, fleetkit.ErrNotFound) {
		w.missing.set(w.owner.Name, err)
		w.runner.WakeShared()
	}
	if err != nil {
		return err
	}
	fetches := w.fetchMetrics(ctx, now)
	if err := ctx.Err(); err != nil {
		return err
	}

	decision := w.decide(now, resource, capacity)
	w.watch(ctx, resource, now)
	w.reportMetrics(fetches)
	if err := w.commit(ctx, w.unsaved(now, w.engine.core.Intending())); err != nil {
		return err
	}
	if w.engine.core.Intending() && w.owner.Replaced(ctx, now) {
		return control.ErrLost
	}
	w.act(ctx, resource, capacity.Rule, decision)
	if err := w.commit(ctx, nil); err != nil {
		return err
	}
	return w.owner.Peek(ctx, func(m *model) error {
		m.latest = w.latest
		return nil
	})
}

// decide runs the engine, and notes what it decided.
func (w *worker) decide(now time.Time, resource backend.Scalable, capacity backend.Capacity) Decision {
	e := w.engine
	_, follower := resource.(backend.DemandFollower)
	e.UseRule(follower)
	w.history.now, w.history.following = now, e.core.Following()
	decision := e.Decide(now, capacity)
	if !w.staggered {
		e.core.Postpone(w.stagger.delay(now))
		w.staggered = true
	}
	if decision.Hold == HoldNotDue {
		return decision
	}

	w.latest = lastDecision{Latest: Report{Time: now, Decision: decision, Reason: e.Reason()}}
	for _, p := range e.policies {
		status := p.status()
		w.latest.Policies = append(w.latest.Policies, status)
		w.history.dirty = w.history.dirty || status.Goal.Missed != w.stored.policy(p.info).Goal.Missed
		w.report(fmt.Sprintf("running policy %q", p.info.Name), guardOf(p).err)
	}
	w.history.decided(Activity{
		Started: now, Decision: decision, Reason: w.latest.Latest.Reason,
		Schedule: e.core.Action(), Min: e.seen.Min, Max: e.seen.Max,
	}, decision.From != decision.To && !e.core.Intending())
	return decision
}

// load brings the engine into line with the store, if they differ.
func (w *worker) load(ctx context.Context) error {
	var (
		spec  *Spec
		rec   *record
		saved map[string]learned
	)
	err := w.owner.Peek(ctx, func(m *model) (err error) {
		spec, rec, err = m.current()
		if rec != w.stored {
			saved = map[string]learned{}
			for name, l := range m.learned.All() {
				saved[name] = *l
			}
		}
		return err
	})
	switch {
	case err != nil || rec == w.stored:
		return err
	case rec.Deleting:
		return errDeleting
	}
	resolved := spec.resolvedSafely(w.kinds)
	if err := resolved.Validate(); err != nil {
		return fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, err)
	}

	e := w.engine
	if e == nil {
		e = new(Engine)
		e.core.Journal = &w.history
	} else if rec.Puts != w.puts {
		w.newSpec = true
		w.clearProblems()
	}
	if rec.Primes != w.primes {
		e.policies = slices.DeleteFunc(e.policies, func(p *runningPolicy) bool { return guardOf(p).learns() })
	}
	w.engine, w.stored = nil, nil
	if err := e.configure(resolved, rec.Progress.Clone(), guarding(e.policies, saved)); err != nil {
		return err
	}
	w.engine, w.stored, w.puts, w.primes, w.saves.last = e, rec, rec.Puts, rec.Primes, saved
	w.history.reopen(rec.Open)
	return nil
}

// commit stores what changed, if anything did, with the given learned state.
func (w *worker) commit(ctx context.Context, states map[string]learned) error {
	core, h := &w.engine.core, &w.history
	if !core.Changed() && !h.dirty && len(states) == 0 {
		return nil
	}
	before, after := w.stored, *w.stored
	after.Progress, after.Open, after.lastDecision = core.Progress(), h.open, w.latest
	w.stored = nil

	var stored *record
	err := w.owner.Update(ctx, func(m *model, tx *state.Tx) error {
		if rec := m.record.Ref(); rec != before && !state.Equal(rec, before) {
			return errSuperseded
		}
		m.record.Put(after)
		m.learn(states)
		m.activities.Append(tx.Now, h.closed...)
		for _, event := range h.events {
			tx.Emit(event.Message, event.Detail)
		}
		stored = m.record.Ref()
		return nil
	})
	if err != nil {
		return err
	}
	maps.Copy(w.saves.last, states)
	core.Stored()
	w.stored, h.closed, h.events, h.dirty = stored, nil, nil, false
	return nil
}

// Flush implements control.Flusher.
func (w *worker) Flush(ctx context.Context) error {
	if w.engine == nil {
		return nil
	}
	if err := w.load(ctx); errors.Is(err, errDeleting) {
		return nil
	} else if err != nil {
		return err
	}
	w.history.dirty = w.history.open != w.stored.Open
	return w.commit(ctx, w.changedStates(MaxStateSize))
}

// report records how some work went that does not stop the step.
func (w *worker) report(doing string, err error) {
	if err == nil && !w.failing[doing] {
		return
	}
	if w.failing == nil {
		w.failing = map[string]bool{}
	}
	w.failing[doing] = err != nil
	if err != nil {
		err = fmt.Errorf("%s: %w", doing, err)
	}
	w.owner.Report(doing, err, 0)
}

// clearProblems ends those of an earlier spec. Any that remain are reported again.
func (w *worker) clearProblems() {
	for _, doing := range slices.Sorted(maps.Keys(w.failing)) {
		w.report(doing, nil)
	}
	clear(w.failing)
}
