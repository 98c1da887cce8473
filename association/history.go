package association

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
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
	var ended pastExecution
	if err := m.runner.Wait(ctx, name, func(a *model) (bool, error) {
		_, err := a.find()
		p, _ := a.progress.Get()
		if err != nil || id == Latest && p.Latest == 0 {
			return false, err
		}
		if id, err = p.identify(name, id); err != nil {
			return false, err
		}
		var known bool
		ended, known = a.current(&p, id)
		return !known || ended.State.Final(), nil
	}); err != nil {
		return Execution{}, err
	}
	if ended.ID != 0 {
		return ended.Execution, nil
	}
	return m.Execution(ctx, name, id)
}

// Execution returns one execution, whether queued, running or ended. One that
// history no longer holds is [fleetkit.ErrNotFound].
func (m *Manager) Execution(ctx context.Context, name string, id ExecutionID) (Execution, error) {
	e, _, err := m.findExecution(ctx, name, id)
	return e.Execution, err
}

// Executions lists the executions that have ended, newest first. The one that
// is running is in [Status].
func (m *Manager) Executions(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[Execution], error) {
	past, err := page(ctx, m, name, cursor, func(a *model) *state.Log[pastExecution] { return a.executions })
	executions := fleetkit.Page[Execution]{Next: past.Next}
	for _, e := range past.Items {
		executions.Items = append(executions.Items, e.Execution)
	}
	return executions, err
}

// Versions lists the versions of an association's spec, newest first.
func (m *Manager) Versions(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[Version], error) {
	return page(ctx, m, name, cursor, func(a *model) *state.Log[Version] { return a.versions })
}

// History lists the results of all nodes, newest first, across executions and
// including runs for [Manager.Apply].
func (m *Manager) History(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[NodeResult], error) {
	return page(ctx, m, name, cursor, func(a *model) *state.Log[NodeResult] { return a.results })
}

// Results lists the nodes that have reached a final state in one execution,
// newest first, with their output. A run for [Manager.Apply] that ended before
// the execution began is only in [Manager.History], though the execution counts it.
func (m *Manager) Results(ctx context.Context, name string, id ExecutionID, cursor fleetkit.Cursor) (fleetkit.Page[NodeResult], error) {
	e, results, err := m.findExecution(ctx, name, id)
	if err != nil {
		return fleetkit.Page[NodeResult]{}, err
	}
	return results.Between(e.First, e.Last).Page(ctx, cursor, func(r *NodeResult) bool { return r.Execution == e.ID })
}

// LastResult returns a node's last attempt, which may still be running. Once
// history has dropped it, only a failure has output, and only its very end. A
// node that has had no attempt is [fleetkit.ErrNotFound].
func (m *Manager) LastResult(ctx context.Context, name, nodeID string) (NodeResult, error) {
	var (
		result  NodeResult
		results state.Reader[NodeResult]
	)
	if err := m.view(ctx, name, func(a *model) error {
		n := a.nodes.Ref(nodeID)
		if n == nil {
			return fmt.Errorf("association %q has no result for node %q: %w", name, nodeID, fleetkit.ErrNotFound)
		}
		result, results = n.result(nodeID), a.results.Reader(m.runner.Now()).Between(n.Entry, n.Entry)
		return nil
	}); err != nil {
		return NodeResult{}, err
	}
	err := results.Scan(ctx, func(_ int64, whole *NodeResult) bool {
		result = *whole
		return false
	})
	return result, err
}

// current finds an execution among those that the model holds.
func (m *model) current(p *progress, id ExecutionID) (e pastExecution, ok bool) {
	switch {
	case id == 0:
	case p.Queued != nil && p.Queued.ID == id:
		e.Execution = *p.Queued
	case p.Live.ID == id:
		e = pastExecution{Execution: p.Live.Execution, First: p.Live.First, Last: m.results.Last()}
	case p.Outcome != nil && p.Outcome.ID == id:
		e = *p.Outcome
	}
	return e, e.ID != 0
}

func (m *Manager) findExecution(ctx context.Context, name string, id ExecutionID) (e pastExecution, results state.Reader[NodeResult], err error) {
	var executions state.Reader[pastExecution]
	if err := m.view(ctx, name, func(a *model) (err error) {
		p, _ := a.progress.Get()
		id, err = p.identify(name, id)
		e, _ = a.current(&p, id)
		executions, results = a.executions.Reader(m.runner.Now()), a.results.Reader(m.runner.Now())
		return err
	}); err != nil || e.ID != 0 {
		return e, results, err
	}
	err = executions.Scan(ctx, func(_ int64, past *pastExecution) bool {
		if past.ID == id {
			e = *past
		}
		return e.ID == 0
	})
	if err == nil && e.ID == 0 {
		err = noExecution(name, id)
	}
	return e, results, err
}

// view reads an association that exists.
func (m *Manager) view(ctx context.Context, name string, fn func(*model) error) error {
	return m.runner.View(ctx, name, func(a *model) error {
		if _, err := a.find(); err != nil {
			return err
		}
		return fn(a)
	})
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
