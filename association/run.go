package association

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// run is a command that this replica is waiting for.
type run struct {
	id plan.CommandID
	// command has the names of its secrets in place of their values.
	command backend.Command
	// call, if set, is done in place of the command.
	call backend.ExecutorFunc
	// issued is when the decision to send it was made.
	issued time.Time
	// step is its step's index, and begun says that an earlier command has run.
	step  int
	begun bool
	// startBy, if set, is the end of the window, and clipped says that this is
	// also the command's deadline.
	startBy time.Time
	clipped bool

	// The worker's step writes these. stopping and overdue follow the stored
	// phase, and collected says that a decision has been given the outcome.
	stopping, overdue atomic.Bool
	collected         bool

	// The task writes these. sent means that the command may have started, and
	// located that its node has only just been looked up.
	sent, located, survived bool
	secrets                 backend.Secrets
	over                    atomic.Bool
	machine                 atomic.Pointer[string]
}

// newRun describes the stored command of a node.
func (m *Manager) newRun(def *definition, id string, n *plan.Node) *run {
	stored, spec := n.Command, def.specOf(n.Version)
	step := spec.step(stored.Progress.Index)
	if stored.Progress.Rebooting {
		step = Step{Reboot: true, User: step.User}
	}
	r := &run{
		id: stored.CommandID, command: m.commandFor(spec, step), step: stored.Progress.Index,
		begun: stored.Progress.Begun, clipped: stored.Clipped, issued: cmp.Or(stored.Issued, n.Started).Time(),
	}
	r.machine.Store(&stored.Machine)
	r.command.Key, r.command.Deadline, r.command.Node = stored.Key(), stored.Deadline.Time(), target.Node{ID: id, Address: stored.Address}
	if step.Call != "" {
		fn, call := m.config.Funcs[step.Call], Call{Association: spec.Name, Execution: n.Result(id).Execution, Step: step.Name}
		r.call = func(ctx context.Context, cmd backend.Command) (backend.Result, error) {
			call.Node = cmd.Node
			return backend.Result{}, fn(ctx, call)
		}
	}
	return r
}

// bound returns the command with the machine that it is bound to, if any.
func (r *run) bound() backend.Command {
	cmd := r.command
	cmd.Machine = *r.machine.Load()
	return cmd
}

// follow takes in the stored phase, and reports whether the command has just
// been told to stop.
func (r *run) follow(phase plan.Phase) bool {
	r.overdue.Store(phase == plan.Overdue)
	return phase == plan.Stopping && !r.stopping.Swap(true)
}

func hadNoEffect(err error) bool {
	return errors.Is(err, backend.ErrThrottled) || errors.Is(err, backend.ErrUnreachable) || errors.Is(err, backend.ErrPermanent)
}

// afterError gives the outcome of a command that has no result, or returns err
// if it is to be tried again.
func (r *run) afterError(ctx context.Context, err error) (plan.Outcome, error) {
	refused := errors.Is(err, backend.ErrLoginRefused)
	switch {
	case r.overdue.Load() && ctx.Err() == nil:
		return ending(NodeUnknown, err.Error()), nil
	case r.sent, errors.Is(err, backend.ErrThrottled):
	case errors.Is(err, backend.ErrPermanent) && !refused:
		return notSent(NodeFailed, err.Error()), nil
	case !r.begun:
		o := notSent(NodeUnreachable, err.Error())
		if refused {
			o.Cause = CauseLoginRefused
		}
		return o, nil
	}
	return plan.Outcome{}, err
}

func ending(s NodeState, reason string) plan.Outcome {
	return plan.Outcome{Result: plan.Result{State: s, Reason: reason}}
}

func notSent(s NodeState, reason string) plan.Outcome {
	return plan.Outcome{Result: plan.Result{State: s, Reason: reason}, NotSent: true}
}

// interpret turns an executor's result into a final state.
func (r *run) interpret(result backend.Result) plan.Outcome {
	end := plan.Result{State: NodeSucceeded, ExitCode: result.ExitCode, Output: result.Output}
	if result.ExitCode != 0 {
		end.State, end.Reason = NodeFailed, fmt.Sprintf("exit code %d", result.ExitCode)
	}
	stepFailed := false
	for _, step := range result.Steps {
		end.Steps = append(end.Steps, StepResult{Name: step.Name, Output: plan.Tail(step.Output, MaxOutput), Error: plan.Tail(step.Error, MaxOutput)})
		if step.Error != "" && !stepFailed {
			stepFailed, end.State, end.Reason = true, NodeFailed, fmt.Sprintf("step %q: %.512s", step.Name, step.Error)
		}
	}
	switch {
	case result.TimedOut && r.clipped:
		end.State, end.Cause, end.Reason = NodeCancelled, CauseWindow, "it was stopped when its window ended"
	case result.TimedOut && r.command.Reboot:
		end.State, end.Reason = NodeTimedOut, "it had not come back by its deadline"
	case result.TimedOut:
		end.State, end.Reason = NodeTimedOut, "it was stopped at its deadline"
	case result.Interrupted && (r.stopping.Load() || r.survived):
		end.State, end.Reason = NodeCancelled, "it was stopped"
	case result.Interrupted:
		end.State, end.Reason = NodeFailed, "something else stopped it"
	}
	return plan.Outcome{Result: end}
}
