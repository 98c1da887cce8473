package association

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/nodes"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// followRetry is the time between tries to follow a command that has not started.
const followRetry = 250 * time.Millisecond

// Follow writes a node's output to w as it is printed, step after step, and
// returns once its attempt has ended. It first waits for the turn of a node
// that is queued, and for a queued execution to start. For what cannot be followed, such as a step that has ended or
// an executor that is no [backend.OutputFollower], it writes the stored output.
func (m *Manager) Follow(ctx context.Context, name, nodeID string, w io.Writer) error {
	if err := m.view(ctx, name, func(*model) error { return nil }); err != nil {
		return err
	}
	if err := m.refresh(ctx, false); err != nil {
		return err
	}
	var followed plan.CommandID
	for shown := 0; ; { // how many steps have been written
		var r *run
		if err := m.runner.WaitKey(ctx, name, nodeID, func(a *model) (bool, error) {
			d, err := a.find()
			n := a.Nodes.Ref(nodeID)
			if err != nil || n == nil || n.State != NodeRunning {
				return !a.Pending(nodeID), err
			}
			if n.Command.Phase.Awaited() && n.Command.CommandID != followed {
				r = m.newRun(d, nodeID, n)
			}
			return r != nil, nil
		}); err != nil {
			return err
		}
		result, err := m.LastResult(ctx, name, nodeID)
		if err != nil {
			return err
		}
		steps := result.Steps
		if len(steps) == 0 || steps[0].State == "" {
			steps = []StepResult{{Output: result.Output}}
		}
		if r != nil {
			steps = steps[:min(r.step, len(steps))]
		}
		for ; shown < len(steps); shown++ {
			if _, err := io.WriteString(w, steps[shown].Output); err != nil {
				return err
			}
		}
		if r == nil {
			return nil
		}
		switch err := m.followCommand(ctx, r, w); {
		case err == nil:
			followed, shown = r.id, r.step+1
		case errors.Is(err, errors.ErrUnsupported):
			followed = r.id
		case errors.Is(err, fleetkit.ErrNotFound), errors.Is(err, backend.ErrUnreachable):
			if err := idle.Wait(ctx, m.runner.Clock, nil, m.runner.Now().Add(followRetry)); err != nil {
				return err
			}
		default:
			return fmt.Errorf("follow node %q: %w", nodeID, err)
		}
	}
}

func (m *Manager) followCommand(ctx context.Context, r *run, w io.Writer) error {
	follower, ok := m.config.Executor.(backend.OutputFollower)
	cmd := r.bound()
	where := m.locate(&cmd)
	if !ok || r.call != nil || cmd.File != nil || cmd.Reboot || where == nodes.Displaced {
		return errors.ErrUnsupported
	}
	cmd.Secrets = nil
	return control.Do(ctx, m.runner.Env, 0, func(ctx context.Context) error { return follower.Follow(ctx, cmd, w) })
}
