package association

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/nodes"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// callTimeout bounds a call to interrupt or forget a command, or for a secret.
	callTimeout = 30 * time.Second
	// reconnectTime is how long a node that has begun its steps may be unreachable.
	reconnectTime = 2 * time.Minute
)

var retryBackoff = times.Backoff{Min: time.Second, Max: 30 * time.Second}

// carryOut sends a command until it knows how it ended. The outcome has no state
// if ctx ended first, and another worker can take the command up.
func (w *worker) carryOut(ctx context.Context, r *run) plan.Outcome {
	began := w.runner.Now()
	startBy := times.Earliest(r.command.Deadline, r.startBy)
	if r.begun {
		startBy = times.Earliest(startBy, began.Add(reconnectTime))
	}
	var lastErr error
	for tries := 1; ; tries++ {
		switch {
		case r.sent:
		case r.stopping.Load():
			return notSent(NodeCancelled, "it was stopped before it was sent")
		case ctx.Err() != nil:
			return notSent("", "")
		case w.runner.Now().Before(startBy):
		case lastErr != nil:
			return notSent(NodeUnreachable, "it could not be sent in time: "+lastErr.Error())
		default:
			o := notSent(NodeUnreachable, "it could not be sent in time")
			o.Untried = true
			return o
		}
		o, err := w.try(ctx, r)
		if err == nil {
			if len(r.secrets) > 0 {
				maskSecrets(&o.Result, r.secrets)
			}
			o.Output = plan.Tail(o.Output, MaxOutput)
			return o
		}
		lastErr = err
		limit := startBy
		if r.sent {
			limit = time.Time{}
		}
		if errors.Is(err, backend.ErrLoginRefused) {
			_ = idle.Wait(ctx, w.runner.Clock, nil, w.runner.Now().Add(plan.MinLoginRetry)) // backOff sees if ctx has ended
		}
		if !w.backOff(ctx, tries, limit) && r.sent {
			return plan.Outcome{}
		}
	}
}

// try makes one call. An error means that another must follow.
func (w *worker) try(ctx context.Context, r *run) (plan.Outcome, error) {
	cmd, where := new(r.bound()), nodes.Contactable
	if !r.located {
		where = w.locate(cmd)
	}
	r.located = false
	switch {
	case r.call != nil:
		return w.callFunc(ctx, r, cmd), nil
	case where == nodes.Displaced:
		return r.afterError(ctx, errDisplaced)
	case where == nodes.Unlisted && !r.sent && cmd.Machine == "":
		return r.afterError(ctx, fmt.Errorf("%w: %s", backend.ErrUnreachable, plan.Absent))
	}
	if len(cmd.Secrets) > 0 && r.secrets == nil {
		secrets, err := w.resolveSecrets(ctx, cmd.Secrets, cmd.Node)
		if err != nil {
			return r.afterError(ctx, err)
		}
		r.secrets = secrets
	}
	cmd.Secrets = r.secrets
	if w.resumer == nil {
		return w.execute(ctx, r, cmd)
	}
	return w.resume(ctx, r, cmd)
}

var errDisplaced = fmt.Errorf("%w: another node has its address", backend.ErrUnreachable)

// locate points a command at where its node is now.
func (m *Manager) locate(cmd *backend.Command) (where nodes.Whereabouts) {
	cmd.Node, where = m.inventory.Locate(cmd.Node.ID, cmd.Node.Address)
	return where
}

// callFunc calls a function of the host.
func (w *worker) callFunc(ctx context.Context, r *run, cmd *backend.Command) plan.Outcome {
	// Nothing keeps a late call from undoing what a new owner has done since.
	if w.owner.Replaced(ctx, r.issued) {
		return plan.Outcome{}
	}
	result, _, err := w.send(ctx, w.timeLeft(cmd), r.call, cmd)
	switch stopped, ok := w.stopped(ctx, r, result, err); {
	case err == nil:
		return r.interpret(result)
	case ok:
		return stopped
	case ctx.Err() != nil:
		return plan.Outcome{}
	}
	return ending(NodeFailed, err.Error())
}

// execute makes one try with an executor whose commands end with the call.
func (w *worker) execute(ctx context.Context, r *run, cmd *backend.Command) (plan.Outcome, error) {
	result, panicked, err := w.send(ctx, w.timeLeft(cmd), w.config.Executor.Execute, cmd)
	switch stopped, ok := w.stopped(ctx, r, result, err); {
	case result.StillRunning:
		o := ending(NodeUnknown, "part of its script could not be stopped")
		o.Output, o.Lost = result.Output, true
		return o, nil
	case err == nil:
		return r.interpret(result), nil
	case panicked:
		return ending(NodeFailed, err.Error()), nil
	case hadNoEffect(err):
		return r.afterError(ctx, err)
	case ok:
		return stopped, nil
	case ctx.Err() != nil:
		return ending(NodeUnknown, "the manager stopped while it ran"), nil
	}
	return ending(NodeUnknown, err.Error()), nil
}

// stopped returns the outcome of a call that its deadline, or a cancel, ended.
func (w *worker) stopped(ctx context.Context, r *run, result backend.Result, err error) (plan.Outcome, bool) {
	switch {
	case errors.Is(err, context.DeadlineExceeded) && !w.runner.Now().Before(r.command.Deadline):
		result.TimedOut = true
	case err != nil && ctx.Err() != nil && r.stopping.Load():
		result.Interrupted = true
	default:
		return plan.Outcome{}, false
	}
	return r.interpret(result), true
}

// resume makes one try with an executor whose commands outlive the call. Once
// a command may have started, no error but ErrNotFound says that it has ended.
func (w *worker) resume(ctx context.Context, r *run, cmd *backend.Command) (plan.Outcome, error) {
	if r.stopping.Load() {
		if err := w.tell(ctx, w.resumer.Interrupt, r.bound()); err != nil && !r.overdue.Load() {
			return plan.Outcome{}, err // resuming it now could be what starts it
		}
	}
	cmd.Bind = func(ctx context.Context, machine string) error {
		err := w.record(ctx, func(c *plan.Change) error { return c.Bind(r.command.Node.ID, r.id, machine) })
		if err == nil {
			r.machine.Store(&machine)
		}
		return err
	}
	result, panicked, err := w.send(ctx, 0, w.resumer.Resume, cmd)
	switch {
	case err == nil && result.StillRunning:
		return plan.Outcome{}, w.reportSurvivor(ctx, r, result)
	case err == nil:
		o := r.interpret(result)
		o.Receipt = &plan.Receipt{Node: cmd.Node.ID, Address: cmd.Node.Address, User: cmd.User, Deadline: cmd.Deadline}
		return o, nil
	case panicked:
		_ = w.tell(ctx, w.resumer.Interrupt, r.bound()) // in case it had started
		return ending(NodeFailed, err.Error()), nil
	case errors.Is(err, backend.ErrNotFound):
		o := ending(NodeUnknown, err.Error())
		o.Lost = errors.Is(err, backend.ErrReplaced)
		return o, nil
	}
	r.sent = r.sent || !hadNoEffect(err)
	return r.afterError(ctx, err)
}

var errSurvived = errors.New("part of its script could not be stopped, and holds its slot")

// reportSurvivor records that a command has outlived the signals sent to it, and
// returns the reason to ask again.
func (w *worker) reportSurvivor(ctx context.Context, r *run, result backend.Result) error {
	id, stopped := r.command.Node.ID, r.interpret(result).Result
	stopped.Reason, stopped.Output = "it could not be stopped at its deadline, and ran on", ""
	r.sent = true
	if !r.survived {
		r.survived = w.record(ctx, func(c *plan.Change) error { c.Survive(id, r.id, stopped); return nil }) == nil
	}
	if r.survived {
		w.owner.Report(stuckSource(id), errSurvived, 0)
		w.owner.Wake()
	}
	return errSurvived
}

// record stores a change that a task must make before it goes on.
func (w *worker) record(ctx context.Context, fn func(*plan.Change) error) error {
	return w.owner.Update(ctx, func(m *model, tx *state.Tx) error { return m.change(tx, fn) })
}

// timeLeft is never zero, which would mean no timeout.
func (m *Manager) timeLeft(cmd *backend.Command) time.Duration {
	return max(m.runner.Clock.Until(cmd.Deadline), 1)
}

func (m *Manager) send(ctx context.Context, timeout time.Duration, call backend.ExecutorFunc, cmd *backend.Command) (result backend.Result, panicked bool, err error) {
	err = control.Do(ctx, m.runner.Env, timeout, func(ctx context.Context) (err error) {
		panicked = true
		result, err = call(ctx, *cmd)
		panicked = false
		return err
	})
	return result, panicked, err
}

// tell interrupts or forgets a command.
func (m *Manager) tell(ctx context.Context, call func(context.Context, backend.Command) error, cmd backend.Command) error {
	if m.locate(&cmd) == nodes.Displaced {
		return errDisplaced
	}
	cmd.Secrets = nil
	return control.Do(ctx, m.runner.Env, callTimeout, func(ctx context.Context) error { return call(ctx, cmd) })
}

// backOff waits before another try, but not past limit, if that is set. It
// reports false if ctx ended.
func (m *Manager) backOff(ctx context.Context, tries int, limit time.Time) bool {
	until := times.Earliest(m.runner.Now().Add(retryBackoff.Delay(tries, m.runner)), limit)
	return idle.Wait(ctx, m.runner.Clock, nil, until) == nil && ctx.Err() == nil
}
