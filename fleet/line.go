package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// ErrWithdrawn ends a wait that [Pool.WithdrawWait] took out of line.
var ErrWithdrawn = plan.ErrWithdrawn

// WithdrawWait takes a session out of line, from any replica. Its call of
// [Pool.AcquireWith] fails with [ErrWithdrawn]. If the session is not waiting,
// perhaps because it has its slot, the error is fleetkit.ErrNotFound.
func (p *Pool) WithdrawWait(ctx context.Context, id string) error {
	return p.update(ctx, func(s *plan.Step) error { return s.WithdrawWait(id) })
}

// waitInLine asks again when a slot is kept for the session or its place has
// gone, and often enough to keep the place. Only the waiter takes its slot, so
// one that has crashed is never given a session.
func (p *Pool) waitInLine(ctx context.Context, ask plan.Ask) (Session, error) {
	runner := p.m.runner
	for {
		period, cancel := idle.WithTimeout(ctx, runner.Clock, plan.CallerLease/3)
		err := runner.WaitKey(period, p.name, ask.ID, func(m *model) (bool, error) {
			return !m.index.Queued(ask.ID) || m.index.LeaseDue(p.m.process(), runner.Now()), nil
		})
		timedOut := period.Err() != nil
		cancel()
		if ctx.Err() != nil {
			p.leaveLine(ctx, ask.ID)
			return Session{}, fmt.Errorf("%w: %w", p.refusal(ctx), ctx.Err())
		}
		if err != nil && timedOut {
			continue
		}
		if session, err := p.askAgain(ctx, ask); err != nil || session.Generation != 0 {
			return session, err
		}
	}
}

// askAgain is try for a waiter, and outlasts an outage of the store. A failure
// there may hide a grant, so if ctx ends first that is the error, and not the end
// of the wait.
func (p *Pool) askAgain(ctx context.Context, ask plan.Ask) (Session, error) {
	for {
		session, _, err := p.try(context.WithoutCancel(ctx), ask)
		if err == nil {
			return session, nil
		}
		final := slices.ContainsFunc(endsWait, func(target error) bool { return errors.Is(err, target) })
		if final || idle.Wait(ctx, p.m.runner.Clock, nil, p.m.runner.Now().Add(time.Second)) != nil {
			p.leaveLine(ctx, ask.ID)
			return Session{}, err
		}
	}
}

var endsWait = []error{ErrWithdrawn, fleetkit.ErrNotFound, fleetkit.ErrConflict, fleetkit.ErrUnconfirmed, fleetkit.ErrUnreadable}

func (p *Pool) leaveLine(ctx context.Context, id string) {
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	// If this fails, the place is dropped when its turn comes.
	_ = p.update(context.WithoutCancel(ctx), func(s *plan.Step) error {
		s.GiveUp(id, timedOut)
		return nil
	})
}
