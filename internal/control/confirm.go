package control

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Unconfirmed returns an error that wraps [fleetkit.ErrUnconfirmed] if the store
// is a copy or was restored, and otherwise nil. No step runs meanwhile, but calls
// are served: one that would launch, remove or hand out a machine by itself must
// return this error. It costs nothing, and is known inside any update.
func (r *Runner[M]) Unconfirmed() error {
	if reason := r.unconfirmed.Load(); reason != nil && *reason != "" {
		return fmt.Errorf("%w: %s; if no other copy is in use, call the store's Confirm", fleetkit.ErrUnconfirmed, *reason)
	}
	return nil
}

// confirmed reports whether the store is known to be the live one.
func (r *Runner[M]) confirmed() bool {
	reason := r.unconfirmed.Load()
	return reason != nil && *reason == ""
}

// checkConfirmed asks the store whether it is the live one. When the answer
// changes, every step runs, to take its partition or to give it up.
func (r *Runner[M]) checkConfirmed(ctx context.Context) error {
	reason, err := state.Unconfirmed(ctx, r.config.Store)
	if err != nil {
		return err
	}
	before := r.unconfirmed.Swap(&reason)
	r.Report(sourceUnconfirmed, r.Unconfirmed(), 0)
	if before == nil || *before != reason {
		r.wakeAll()
	}
	return nil
}
