package association

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Wait waits for one execution to end, and returns it. An execution that ends
// badly is no error: look at its State. It works on any replica, and after a
// restart.
//
// [Latest] is fixed when Wait begins, so after [Manager.Put] it is the run of
// that spec, even one that ended long ago. If the spec runs only on schedule
// and has not yet, it is the first scheduled run.
func (m *Manager) Wait(ctx context.Context, name string, id ExecutionID) (Execution, error) {
	var ended plan.PastExecution
	if err := m.runner.Wait(ctx, name, func(a *model) (bool, error) {
		_, err := a.find()
		p, _ := a.Progress.Get()
		if err != nil || id == Latest && p.Latest == 0 {
			return false, err
		}
		id, err = a.identify(&p, id)
		var known bool
		ended, known = a.Current(&p, id)
		return !known || ended.State.Final(), err
	}); err != nil {
		return Execution{}, err
	}
	if ended.ID != 0 {
		return Execution(ended.Execution), nil
	}
	return m.Execution(ctx, name, id)
}

// Execution returns one execution, whether queued, running or ended. For one
// that history no longer holds, the error is both [fleetkit.ErrPruned] and
// [fleetkit.ErrNotFound].
func (m *Manager) Execution(ctx context.Context, name string, id ExecutionID) (Execution, error) {
	e, _, err := m.findExecution(ctx, name, id)
	return Execution(e.Execution), err
}

// Executions lists the executions that have ended, newest first. The one that
// is running is in [Status]. Joins that only found the same nodes unreachable
// again are left out.
func (m *Manager) Executions(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[Execution], error) {
	past, err := page(ctx, m, name, cursor, func(a *model) *state.Log[plan.PastExecution] { return a.executions })
	return mapPage(past, func(e plan.PastExecution) Execution { return Execution(e.Execution) }), err
}

// Versions lists the versions of an association's spec, newest first.
func (m *Manager) Versions(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[Version], error) {
	return page(ctx, m, name, cursor, func(a *model) *state.Log[Version] { return a.versions })
}

// Actions lists what operators have done to an association, newest first.
func (m *Manager) Actions(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[Action], error) {
	return page(ctx, m, name, cursor, func(a *model) *state.Log[Action] { return a.actions })
}

// History lists the results of all nodes, newest first, across executions and
// including runs for [Manager.Apply]. A node that stays unreachable is listed
// once, not for each new try.
func (m *Manager) History(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[NodeResult], error) {
	stored, err := page(ctx, m, name, cursor, func(a *model) *state.Log[storedResult] { return a.results })
	return mapPage(stored, storedResult.public), err
}

// Results lists the part of [Manager.History] that belongs to one execution. A
// run for [Manager.Apply] that ended before the execution began is not among
// them, though the execution counts it.
//
// If some have been pruned the last page says so, and if all have the error is
// [fleetkit.ErrPruned].
func (m *Manager) Results(ctx context.Context, name string, id ExecutionID, cursor fleetkit.Cursor) (fleetkit.Page[NodeResult], error) {
	e, results, err := m.findExecution(ctx, name, id)
	if err != nil || e.Counts.Progress().Done() == 0 {
		return fleetkit.Page[NodeResult]{}, err
	}
	stored, err := results.Between(e.First, e.Last).Page(ctx, cursor, func(r *storedResult) bool { return r.Execution == e.ID })
	if err == nil && len(stored.Items) == 0 && (stored.Pruned || e.Trigger == TriggerJoin && e.State.Final()) {
		err = fmt.Errorf("association %q: the results of execution %d: %w", name, e.ID, fleetkit.ErrPruned)
	}
	return mapPage(stored, storedResult.public), err
}

// LastResult returns a node's last attempt, which may still be running. Once
// history has dropped it, only a failure has output, and only its very end. A
// node that has had no attempt is [fleetkit.ErrNotFound].
func (m *Manager) LastResult(ctx context.Context, name, nodeID string) (NodeResult, error) {
	var (
		result  NodeResult
		results state.Reader[storedResult]
	)
	if err := m.view(ctx, name, func(a *model) error {
		n := a.Nodes.Ref(nodeID)
		if n == nil {
			return fmt.Errorf("association %q has no result for node %q: %w", name, nodeID, fleetkit.ErrNotFound)
		}
		result, results = publicResult(a.Attempt(nodeID, n)), a.results.Reader(m.runner.Now()).Between(n.Entry, n.Entry)
		return nil
	}); err != nil {
		return NodeResult{}, err
	}
	err := results.Scan(ctx, func(_ int64, whole *storedResult) bool {
		result = whole.public()
		return false
	})
	return result, err
}

func (m *model) identify(p *plan.Progress, id ExecutionID) (ExecutionID, error) {
	id, err := p.Identify(id)
	if err != nil {
		return 0, fmt.Errorf("association %q: %w", m.name, err)
	}
	return id, nil
}

func (m *Manager) findExecution(ctx context.Context, name string, id ExecutionID) (e plan.PastExecution, results state.Reader[storedResult], err error) {
	var logs []state.Reader[plan.PastExecution]
	if err := m.view(ctx, name, func(a *model) (err error) {
		p, _ := a.Progress.Get()
		id, err = a.identify(&p, id)
		e, _ = a.Current(&p, id)
		now := m.runner.Now()
		logs, results = []state.Reader[plan.PastExecution]{a.executions.Reader(now), a.redials.Reader(now)}, a.results.Reader(now)
		return err
	}); err != nil || e.ID != 0 {
		return e, results, err
	}
	for _, log := range logs {
		if err := log.Scan(ctx, func(_ int64, past *plan.PastExecution) bool {
			if past.ID == id {
				e = *past
			}
			return e.ID == 0
		}); err != nil || e.ID != 0 {
			return e, results, err
		}
	}
	return e, results, fmt.Errorf("association %q: execution %d: %w: %w", name, id, fleetkit.ErrNotFound, fleetkit.ErrPruned)
}

func page[V any](ctx context.Context, m *Manager, name string, cursor fleetkit.Cursor, log func(*model) *state.Log[V]) (fleetkit.Page[V], error) {
	var reader state.Reader[V]
	if err := m.view(ctx, name, func(a *model) error {
		reader = log(a).Reader(m.runner.Now())
		return nil
	}); err != nil {
		return fleetkit.Page[V]{}, err
	}
	return reader.Page(ctx, cursor, nil)
}

func mapPage[From, To any](from fleetkit.Page[From], convert func(From) To) fleetkit.Page[To] {
	to := fleetkit.Page[To]{Next: from.Next, Pruned: from.Pruned}
	for _, item := range from.Items {
		to.Items = append(to.Items, convert(item))
	}
	return to
}
