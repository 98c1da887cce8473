package memory

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/times"
)

// Manager is what a [World] can step: an association.Manager, a fleet.Manager
// or a scaling.Scaler that uses the world's clock, and whose Run is not called.
type Manager interface {
	// Reconcile starts due work, and returns when more is due, or zero.
	Reconcile(ctx context.Context) (next time.Time, err error)
}

// Settle steps the managers, and runs what they start, one goroutine at a time
// and in a repeatable order, until nothing can progress without time passing.
// It returns the errors of their steps. Work that it leaves waiting, such as a
// running command, lives as long as ctx and goes on at the next Settle, so
// cancelling ctx is a crash. Only one Settle or Advance may run at a time.
func (w *World) Settle(ctx context.Context, managers ...Manager) error {
	_, err := w.settle(ctx, managers)
	return err
}

// Advance lets d pass, settling first, last and whenever something is due. It
// moves a mock clock, and sleeps on any other, which suits testing/synctest.
// A step that fails does not stop it: it returns the first such error at the end.
func (w *World) Advance(ctx context.Context, d time.Duration, managers ...Manager) error {
	var first error
	for end := w.Clock.Now().Add(d); ; {
		next, err := w.settle(ctx, managers)
		if ctx.Err() != nil || errors.Is(err, idle.ErrUnsettled) {
			return cmp.Or(ctx.Err(), err)
		}
		first = cmp.Or(first, err)
		now := w.Clock.Now()
		if !now.Before(end) {
			return first
		}
		if !next.IsZero() && !next.After(now) {
			next = now.Add(time.Second) // overdue, yet settling did not help
		}
		w.pass(times.Earliest(next, end).Sub(now))
	}
}

// Go runs fn, from the next Settle on, as one of the goroutines that Settle
// waits for. It is for calls that block until time passes, such as waiting for
// a session or [World.Sleep]; fn must make them with the context that it is
// given. Blocking on anything else holds Settle up for two real seconds.
func (w *World) Go(ctx context.Context, fn func(context.Context)) { w.scheduler.Go(ctx, fn) }

// Sleep waits until d has passed on the world's clock, or returns ctx's error.
// In a hook, or a function given to [World.Go], it stands for work that takes time.
func (w *World) Sleep(ctx context.Context, d time.Duration) error {
	return idle.Wait(ctx, w.Clock, nil, w.Clock.Now().Add(d))
}

func (w *World) settle(ctx context.Context, managers []Manager) (next time.Time, err error) {
	steps := make([]idle.Reconciler, len(managers))
	for i, m := range managers {
		steps[i] = m
	}
	return w.scheduler.Settle(ctx, w.Clock, steps...)
}

func (w *World) pass(d time.Duration) {
	if mock, ok := w.Clock.(interface{ Add(time.Duration) }); ok {
		mock.Add(d)
	} else {
		w.Clock.Sleep(d)
	}
}
