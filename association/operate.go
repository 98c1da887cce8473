package association

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Start runs the association once on all its targets, now or after the running
// execution, and returns the ID to wait for. Rate controls and gates apply, and
// the schedule is left alone. If an execution is already queued, it is that one.
func (m *Manager) Start(ctx context.Context, name string) (id ExecutionID, err error) {
	err = m.update(ctx, name, func(c *change) error {
		if c.Queued == nil || c.Queued.Trigger == TriggerSchedule {
			c.enqueue(Execution{Trigger: TriggerManual})
		}
		id = c.Queued.ID
		return nil
	})
	return id, err
}

// Cancel cuts an execution short: its unstarted nodes are cancelled and its
// running commands are stopped. It does not wait for them. Cancelling an
// execution that has ended does nothing. Later scheduled times still run, and
// so do nodes that join or come back online later, unless the version never
// began an execution.
func (m *Manager) Cancel(ctx context.Context, name string, id ExecutionID) error {
	return m.update(ctx, name, func(c *change) error {
		const reason = "it was cancelled"
		switch id, err := c.identify(name, id); {
		case err != nil:
			return err
		case id == c.Live.ID:
			c.interrupt(CauseCancel, reason)
		case c.Queued != nil && id == c.Queued.ID:
			c.withdraw(ExecutionCancelled, CauseCancel, reason)
		}
		return nil
	})
}

// identify checks an ID, and replaces [Latest] with the one it stands for.
func (p *progress) identify(name string, id ExecutionID) (ExecutionID, error) {
	if id == Latest {
		id = p.Latest
	}
	if id <= 0 || id > p.LastID {
		return 0, noExecution(name, id)
	}
	return id, nil
}

func noExecution(name string, id ExecutionID) error {
	if id == Latest {
		return fmt.Errorf("association %q has no execution of its present version: %w", name, fleetkit.ErrNotFound)
	}
	return fmt.Errorf("execution %d of association %q: %w", id, name, fleetkit.ErrNotFound)
}

// Clear tells the manager that a command whose outcome is unknown is no longer
// running on a node. That frees its slot if it still has one, and lets the node
// run the association again when it is next due. If the node has no such
// command, Clear does nothing.
func (m *Manager) Clear(ctx context.Context, name, nodeID string) error {
	return m.runner.Update(ctx, name, func(a *model, tx *state.Tx) error {
		if _, err := a.find(); err != nil {
			return err
		}
		if n := a.commands[nodeID]; n != nil && n.State != NodeRunning {
			c := newChange(a, tx, false)
			c.end(nodeID, *n, NodeResult{}, nil)
			c.save()
		}
		return nil
	})
}

// Apply runs the named associations on one node, one after another, and returns
// nil once all have succeeded there. It is made for a fleet's launch hook.
//
// The node need not match their targets. If it is not online yet, or not in the
// inventory, Apply waits for it, for up to the spec's Timeout. The runs share
// the concurrency cap and obey gates, but stand outside the schedule and the
// error budget. Each counts as the node's run: a node that has run the present
// version since the last execution over all targets began gives that result
// again, so Apply is safe to repeat.
//
// The first association that does not succeed ends it with a [*NodeError]. If
// ctx ends first, the run goes ahead all the same.
func (m *Manager) Apply(ctx context.Context, nodeID string, names ...string) error {
	if err := control.CheckName("nodeID", nodeID); err != nil {
		return err
	}
	for _, name := range names {
		if err := m.apply(ctx, nodeID, name); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) apply(ctx context.Context, id, name string) error {
	var version int64
	if err := m.update(ctx, name, func(c *change) error {
		version = c.def.Version
		if !c.m.nodes.Ref(id).ranIn(c.round(version), version) {
			r, ok := c.m.requests.Get(id)
			if !ok {
				r.Since = c.tx.Now
			}
			r.Expires = c.tx.Now.Add(c.def.Spec.timeout())
			c.m.requests.Put(id, r)
		}
		return nil
	}); err != nil {
		return err
	}
	return m.runner.Wait(ctx, name, func(a *model) (bool, error) {
		if _, err := a.findLive(); err != nil {
			return false, err
		}
		switch n := a.nodes.Ref(id); {
		case a.requests.Ref(id) != nil, n != nil && n.State == NodeRunning:
			return false, nil
		case n == nil:
			return false, fmt.Errorf("association %q lost its request for node %q: %w", name, id, fleetkit.ErrConflict)
		case n.State == NodeSucceeded && n.Version >= version:
			return true, nil
		default:
			return false, &NodeError{Association: name, Result: n.result(id)}
		}
	})
}
