package association

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// run is a command that this replica is waiting for.
type run struct {
	id      commandID
	command backend.Command
	// startBy, if set, is the end of the window, and clipped says that this is
	// also the command's deadline.
	startBy time.Time
	clipped bool

	interrupted, overdue, over atomic.Bool

	// The task writes these. sent means that the command may have started, and
	// kept that a resumer holds its result.
	sent, kept bool
}

// carryOut sends a command until it knows how it ended. It returns no state if
// ctx ended and the command can be resumed later.
func (m *Manager) carryOut(ctx context.Context, r *run) NodeResult {
	startBy := idle.Earliest(r.command.Deadline, r.startBy)
	for tries := 1; ; tries++ {
		if !r.sent {
			switch {
			case r.interrupted.Load():
				return NodeResult{State: NodeCancelled, Reason: "it was stopped before it was sent"}
			case ctx.Err() != nil && m.resumer != nil:
				return NodeResult{}
			case ctx.Err() != nil:
				return NodeResult{State: NodeUnreachable, Reason: "the manager stopped before it was sent"}
			case !m.runner.Now().Before(startBy):
				return NodeResult{State: NodeUnreachable, Reason: "it could not be sent in time"}
			}
		}
		send, limit := m.execute, startBy
		if m.resumer != nil {
			send = m.resume
		}
		if result, done := send(ctx, r); done {
			return result
		}
		if r.sent {
			limit = time.Time{}
		}
		if !m.backOff(ctx, tries, limit) && r.sent {
			return NodeResult{}
		}
	}
}

// execute makes one try with an executor whose commands end with the call.
func (m *Manager) execute(ctx context.Context, r *run) (end NodeResult, done bool) {
	// Zero would mean no timeout.
	timeout := max(m.runner.Clock.Until(r.command.Deadline), 1)
	result, panicked, err := m.send(ctx, timeout, m.config.Executor.Execute, r)
	switch {
	case err == nil:
		return r.interpret(result), true
	case errors.Is(err, backend.ErrThrottled):
		return end, false
	case errors.Is(err, backend.ErrUnreachable):
		return NodeResult{State: NodeUnreachable, Reason: err.Error()}, true
	case panicked || errors.Is(err, backend.ErrPermanent):
		return NodeResult{State: NodeFailed, Reason: err.Error()}, true
	case errors.Is(err, context.DeadlineExceeded) && !m.runner.Now().Before(r.command.Deadline):
		result.TimedOut = true
		return r.interpret(result), true
	case ctx.Err() != nil && r.interrupted.Load():
		result.Interrupted = true
		return r.interpret(result), true
	case ctx.Err() != nil:
		return NodeResult{State: NodeUnknown, Reason: "the manager stopped while it ran"}, true
	}
	return NodeResult{State: NodeUnknown, Reason: err.Error()}, true
}

// resume makes one try with an executor whose commands outlive the call. Once
// a command may have started, no error but ErrNotFound says that it has ended.
func (m *Manager) resume(ctx context.Context, r *run) (end NodeResult, done bool) {
	if r.interrupted.Load() && m.tell(ctx, m.resumer.Interrupt, r) != nil && !r.overdue.Load() {
		return end, false // resuming it now could be what starts it
	}
	result, panicked, err := m.send(ctx, 0, m.resumer.Resume, r)
	switch {
	case err == nil:
		r.kept = true
		return r.interpret(result), true
	case panicked:
		_ = m.tell(ctx, m.resumer.Interrupt, r) // in case it had started
		return NodeResult{State: NodeFailed, Reason: err.Error()}, true
	case errors.Is(err, backend.ErrNotFound), r.overdue.Load() && ctx.Err() == nil:
		return NodeResult{State: NodeUnknown, Reason: err.Error()}, true
	case r.sent, errors.Is(err, backend.ErrThrottled):
	case errors.Is(err, backend.ErrUnreachable):
		return NodeResult{State: NodeUnreachable, Reason: err.Error()}, true
	case errors.Is(err, backend.ErrPermanent):
		return NodeResult{State: NodeFailed, Reason: err.Error()}, true
	default:
		r.sent = true
	}
	return end, false
}

func (m *Manager) send(ctx context.Context, timeout time.Duration, call backend.ExecutorFunc, r *run) (result backend.Result, panicked bool, err error) {
	err = control.Do(ctx, m.runner.Env, timeout, func(ctx context.Context) (err error) {
		panicked = true
		result, err = call(ctx, r.command)
		panicked = false
		return err
	})
	return result, panicked, err
}

// interpret turns an executor's result into a final state.
func (r *run) interpret(result backend.Result) NodeResult {
	end := NodeResult{State: NodeSucceeded, ExitCode: result.ExitCode, Output: tail(result.Output, MaxOutput)}
	if result.ExitCode != 0 {
		end.State, end.Reason = NodeFailed, fmt.Sprintf("exit code %d", result.ExitCode)
	}
	stepFailed := false
	for _, step := range result.Steps {
		step.Output, step.Error = tail(step.Output, MaxOutput), tail(step.Error, MaxOutput)
		end.Steps = append(end.Steps, step)
		if step.Error != "" && !stepFailed {
			stepFailed, end.State, end.Reason = true, NodeFailed, fmt.Sprintf("step %q: %s", step.Name, head(step.Error, keptReason))
		}
	}
	switch {
	case result.TimedOut && r.clipped:
		end.State, end.Cause, end.Reason = NodeCancelled, CauseWindow, "it was stopped when its window ended"
	case result.TimedOut:
		end.State, end.Reason = NodeTimedOut, "it was stopped at its deadline"
	case result.Interrupted && r.interrupted.Load():
		end.State, end.Reason = NodeCancelled, "it was stopped"
	case result.Interrupted:
		end.State, end.Reason = NodeFailed, "something else stopped it"
	}
	return end
}
