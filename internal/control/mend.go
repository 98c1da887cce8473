package control

import (
	"context"

	"github.com/fleetkit/fleetkit/internal/state"
)

// withRoster calls fn, which uses the roster. If that is damaged, it erases it
// and calls fn again. Replicas write their heartbeats anew, so all that must be
// kept is the store's ID, without which no instance could be recognised as ours.
func (r *Runner[M]) withRoster(ctx context.Context, fn func() error) error {
	damage := fn()
	if !state.Damaged(damage) {
		return damage
	}
	if id, err := r.findStoreID(ctx); err != nil || id == "" {
		return damage
	}
	if err := r.roster.partition.EraseIfDamaged(ctx); err != nil {
		return damage
	}
	r.Log.Warn("the roster of replicas was damaged, and is being written again", "error", damage)
	return fn()
}

// findStoreID returns the store's ID without reading the roster: as this replica
// knows it, or from any claim. It is empty if there is none.
func (r *Runner[M]) findStoreID(ctx context.Context) (id string, err error) {
	if id := r.StoreID(); id != "" {
		return id, nil
	}
	names, err := r.List(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		err := r.with(name, func(e *entry[M]) error {
			return e.partition.Peek(ctx, func(*M) error {
				held, _ := e.claim.Get()
				id = held.Store
				return nil
			})
		})
		if id != "" || state.Unavailable(err) || ctx.Err() != nil {
			return id, err
		}
	}
	return "", nil
}
