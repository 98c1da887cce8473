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
)

// worker runs the engine of one resource while this replica owns it.
type worker struct {
	*Scaler
	owner *control.Owner[model]

	engine *Engine
	ledger ledger
	// stored is the record that the engine was loaded from, or last saved as.
	// It is nil when the engine has run ahead of the store.
	stored *record
	primes int
	latest Report
	memory memory
	// complaints holds the last error of each kind, which is reported once.
	complaints map[string]string
}

// errSuperseded means that a decision was made on a spec that has since changed.
var errSuperseded = errors.New("the spec changed meanwhile")

// Step implements control.Worker.
func (w *worker) Step(ctx context.Context) (next time.Time, err error) {
	switch err := w.step(ctx); {
	case errors.Is(err, errSuperseded):
		return w.runner.Now(), nil
	case err != nil:
		return time.Time{}, err
	}
	return w.engine.Next(), nil
}

// step reads the world, decides, stores the decision, and only then acts.
func (w *worker) step(ctx context.Context) error {
	if err := w.load(ctx); err != nil {
		return err
	}
	now, e := w.runner.Now(), w.engine
	tick := e.ticks(instantOf(now))
	if !tick && instantOf(now) < e.nextFiring && !e.progress.Enforce {
		return nil
	}
	resource, capacity, err := w.read(ctx, w.owner.Name)
	if err != nil {
		return err
	}
	if tick {
		w.fetchMetrics(ctx, now)
	}

	w.ledger.now = now
	decision := e.Decide(now, capacity)
	if decision.Hold != HoldNotDue {
		w.latest = Report{Time: now, Decision: decision, Reason: e.Reason()}
		w.ledger.decided(e, w.latest)
		for _, p := range e.policies {
			w.complain(fmt.Sprintf("running policy %q", p.info.Name), guardOf(p).err)
		}
	}
	acting := e.progress.Intent.exists()
	if err := w.commit(ctx, w.unsaved(now, acting)); err != nil {
		return err
	}
	if acting {
		w.apply(ctx, resource, decision)
		if err := w.commit(ctx, nil); err != nil {
			return err
		}
	}
	return w.owner.Peek(ctx, func(m *model) error {
		m.latest = w.latest
		return nil
	})
}

// load brings the engine into line with the store, if they differ.
func (w *worker) load(ctx context.Context) error {
	var (
		spec  *Spec
		rec   *record
		saved = map[string]learned{}
	)
	err := w.owner.Peek(ctx, func(m *model) (err error) {
		if spec, rec, err = m.current(); rec != w.stored {
			for name, l := range m.learned.All() {
				saved[name] = *l
			}
		}
		return err
	})
	if err != nil || rec == w.stored {
		return err
	}
	resolved := spec.resolvedSafely(w.kinds)
	if err := resolved.Validate(); err != nil {
		return fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, err)
	}

	e := w.engine
	if e == nil {
		e = &Engine{journal: &w.ledger}
	}
	if rec.Primes != w.primes {
		e.policies = slices.DeleteFunc(e.policies, func(p *runningPolicy) bool { return guardOf(p).primable() })
	}
	w.engine, w.stored = nil, nil
	if err := e.configure(resolved, rec.Progress.clone(), guarding(e.policies, saved)); err != nil {
		return err
	}
	e.changed = false
	w.memory.last = saved
	w.engine, w.stored, w.primes = e, rec, rec.Primes
	w.ledger.reopen(rec.Open)
	return nil
}

// apply makes a change that is already stored.
func (w *worker) apply(ctx context.Context, resource backend.Scalable, d Decision) {
	err := control.Do(ctx, w.runner.Env, callTimeout, func(ctx context.Context) error {
		return resource.SetCapacity(ctx, d.From, d.To)
	})
	refusals := []error{
		fleetkit.ErrConflict, fleetkit.ErrInvalid, backend.ErrNotFound,
		backend.ErrNoCapacity, backend.ErrThrottled, backend.ErrUnreachable, backend.ErrPermanent,
	}
	if err == nil || slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		w.engine.Applied(err)
		return
	}
	// The outcome is unknown. The next decision reads it from the resource.
	w.ledger.open.Request.Problem, w.ledger.dirty = err.Error(), true
}

// commit stores what changed, if anything did, with the given learned state.
func (w *worker) commit(ctx context.Context, states map[string]learned) error {
	e, l := w.engine, &w.ledger
	if !e.changed && !l.dirty && len(states) == 0 {
		return nil
	}
	before, after := w.stored, *w.stored
	after.Progress, after.Open, after.Latest = e.progress.clone(), l.open, w.latest
	w.stored = nil

	var stored *record
	err := w.owner.Update(ctx, func(m *model, tx *state.Tx) error {
		if rec := m.record.Ref(); rec != before && !state.Equal(rec, before) {
			return errSuperseded
		}
		m.record.Put(after)
		m.learn(states)
		m.activities.Append(tx.Now, l.closed...)
		for _, event := range l.events {
			tx.Emit(event.Message, event.Detail)
		}
		stored = m.record.Ref()
		return nil
	})
	if err != nil {
		return err
	}
	maps.Copy(w.memory.last, states)
	w.stored, e.changed, *l = stored, false, ledger{now: l.now, open: l.open}
	return nil
}

// Flush implements control.Flusher.
func (w *worker) Flush(ctx context.Context) error {
	if w.engine == nil {
		return nil
	}
	if err := w.load(ctx); err != nil {
		return err
	}
	w.ledger.dirty = w.ledger.open != w.stored.Open
	return w.commit(ctx, w.changedStates(MaxStateSize))
}

// complain reports an error that does not stop the step, once until it changes.
func (w *worker) complain(doing string, err error) {
	if err == nil {
		delete(w.complaints, doing)
		return
	}
	if w.complaints[doing] == err.Error() {
		return
	}
	if w.complaints == nil {
		w.complaints = make(map[string]string)
	}
	w.complaints[doing] = err.Error()
	err = fmt.Errorf("%s: %w", doing, err)
	w.runner.Emit(w.owner.Name, err.Error(), fleetkit.Stalled{Err: err})
}
