package association

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Action is an operator's call, as history has it.
type Action struct {
	Time time.Time
	// Actor is who made it, if [fleetkit.WithActor] said.
	Actor string `json:",omitzero"`
	// Name is the method, such as "Cancel".
	Name      string
	Execution ExecutionID `json:",omitzero"`
	// Detail holds its other arguments.
	Detail string `json:",omitzero"`
}

// operate makes an operator's change, which returns the execution that it
// concerns, and records it.
func (m *Manager) operate(ctx context.Context, name string, action Action, fn func(*plan.Change) (ExecutionID, error)) (ExecutionID, error) {
	action.Actor = fleetkit.ActorOf(ctx)
	if err := m.update(ctx, name, func(a *model, c *plan.Change) (err error) {
		action.Time = c.Time()
		action.Execution, err = fn(c)
		a.actions.Append(action.Time, action)
		return err
	}); err != nil {
		return 0, err
	}
	return action.Execution, nil
}

// Start runs the association once on all its targets, now or after the running
// execution, and returns the ID to wait for. Rate controls and gates apply, and
// the schedule is left alone. If an execution is already queued, it is that one.
func (m *Manager) Start(ctx context.Context, name string) (ExecutionID, error) {
	return m.operate(ctx, name, Action{Name: "Start"}, func(c *plan.Change) (ExecutionID, error) { return c.Start(), nil })
}

// maxRetryNodes is how many nodes one retry may name.
const maxRetryNodes = 10_000

// Retry runs the present version again on the targets that are not compliant,
// and returns the ID to wait for. It has a new error budget, obeys the waves,
// and ends what [Status.Held] reports.
//
// Given nodes, it runs only those, compliant or not, outside the waves' rules.
// Other nodes then stay held, unless all have succeeded.
//
// It fails with [fleetkit.ErrConflict] while another execution is queued or
// running, unless that is a join, and if the version has had no execution.
func (m *Manager) Retry(ctx context.Context, name string, nodeIDs ...string) (ExecutionID, error) {
	if err := cmp.Or(
		check.That(len(nodeIDs) <= maxRetryNodes, "nodeIDs", "%w: at most %d can be named", fleetkit.ErrLimit, maxRetryNodes),
		check.Each("nodeIDs", nodeIDs, func(_ int, id string) error { return check.Name("ID", id) }),
	); err != nil {
		return 0, err
	}
	const shown = 10
	detail := strings.Join(nodeIDs[:min(len(nodeIDs), shown)], ", ")
	if len(nodeIDs) > shown {
		detail += fmt.Sprintf(" and %d more", len(nodeIDs)-shown)
	}
	return m.operate(ctx, name, Action{Name: "Retry", Detail: detail}, func(c *plan.Change) (ExecutionID, error) { return c.Retry(nodeIDs) })
}

// Cancel cuts an execution short: its unstarted nodes are cancelled, and its
// running nodes are stopped and do their clean-up steps. It does not wait for them.
//
// Nodes that join or return then do not run, until [Manager.Retry] or the next
// execution over all targets. That also holds for [Latest] once it has ended,
// unless it succeeded and no retry is under way. Cancelling any other execution
// that has ended does nothing.
func (m *Manager) Cancel(ctx context.Context, name string, id ExecutionID) error {
	_, err := m.operate(ctx, name, Action{Name: "Cancel"}, func(c *plan.Change) (ExecutionID, error) { return c.Cancel(id) })
	return err
}

// Pause keeps an execution from starting more nodes. Those that are running go
// through all their steps, and its window still ends on time. If it has nodes
// that it could not reach, it does not end by itself while it is paused.
//
// Here and in the calls below, [Latest] is whichever execution is running, and
// one that has ended gives [fleetkit.ErrConflict].
func (m *Manager) Pause(ctx context.Context, name string, id ExecutionID) error {
	_, err := m.operate(ctx, name, Action{Name: "Pause"}, func(c *plan.Change) (ExecutionID, error) { return c.SetPaused(id, true) })
	return err
}

// Resume undoes [Manager.Pause].
func (m *Manager) Resume(ctx context.Context, name string, id ExecutionID) error {
	_, err := m.operate(ctx, name, Action{Name: "Resume"}, func(c *plan.Change) (ExecutionID, error) { return c.SetPaused(id, false) })
	return err
}

// Approve lets a running execution go on from a wave that is waiting for it.
// wave is its [Execution.Wave], so that a repeated call cannot approve the next.
func (m *Manager) Approve(ctx context.Context, name string, id ExecutionID, wave string) error {
	_, err := m.operate(ctx, name, Action{Name: "Approve", Detail: wave}, func(c *plan.Change) (ExecutionID, error) { return c.Approve(id, wave) })
	return err
}

// SetConcurrency replaces the spec's MaxConcurrency in a running execution, and
// until the next one over all targets. It makes no new version, and stops no node.
func (m *Manager) SetConcurrency(ctx context.Context, name string, id ExecutionID, limit ratecontrol.Limit) error {
	if err := cmp.Or(check.That(!limit.IsZero(), "MaxConcurrency", "is required"), ratecontrol.Limits{MaxConcurrency: limit}.Validate()); err != nil {
		return err
	}
	action := Action{Name: "SetConcurrency", Detail: limit.String()}
	_, err := m.operate(ctx, name, action, func(c *plan.Change) (ExecutionID, error) { return c.SetConcurrency(id, limit) })
	return err
}

// Clear tells the manager that the command of a node in [Status.Stuck] is no
// longer running. That frees its slot if it still has one, and lets the node run
// the association again when it is next due. For any other node it does nothing.
func (m *Manager) Clear(ctx context.Context, name, nodeID string) error {
	return m.runner.Update(ctx, name, func(a *model, tx *state.Tx) error {
		if _, err := a.find(); err != nil {
			return err
		}
		return a.change(tx, func(c *plan.Change) error {
			if c.Clear(nodeID) {
				a.actions.Append(tx.Now, Action{Time: tx.Now, Actor: fleetkit.ActorOf(ctx), Name: "Clear", Detail: nodeID})
			}
			return nil
		})
	})
}
