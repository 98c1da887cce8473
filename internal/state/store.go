package state

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// A call to the store gets storeTimeout of real time or, once all who wait for
// it have given up, until the next storeGrace: a commit that is about to land
// is better known than abandoned.
const (
	storeTimeout = 15 * time.Second
	storeGrace   = time.Second
)

// errStore begins every error that comes from the store.
var errStore = errors.New("store")

// Unavailable reports whether err is a failure to reach or write to the store,
// as opposed to damage in it.
func Unavailable(err error) bool {
	return errors.Is(err, errStore) && !errors.Is(err, fleetkit.ErrUnreadable)
}

// Damaged reports whether err says that a partition is unreadable, and not
// because a later release wrote it.
func Damaged(err error) bool {
	return errors.Is(err, fleetkit.ErrUnreadable) && !errors.Is(err, errNewer)
}

// EraseIfDamaged deletes the partition if it is [Damaged].
func (p *Partition[M]) EraseIfDamaged(ctx context.Context) error {
	store, name := p.schema.store, p.schema.partition
	stored, err := List(ctx, store, name)
	if err != nil {
		return err
	}
	if err := p.View(ctx, func(*M) error { return nil }); !Damaged(err) {
		return err
	}
	// A store need not read the records to answer a caller at the present revision.
	return callStore(ctx, nil, func(ctx context.Context) error {
		return store.Update(ctx, name, stored[name], func(changes backend.Changes) (*backend.Commit, error) {
			if changes.Revision != stored[name] {
				return nil, nil
			}
			return &backend.Commit{Delete: true}, nil
		})
	})
}

// callStore calls the store with a time limit, and turns a panic into an error.
// If the call is for several callers, abandoned waits until they have all given
// up, or its own context has ended.
func callStore(ctx context.Context, abandoned func(context.Context), fn func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if abandoned != nil {
		defer time.AfterFunc(storeGrace, func() { abandoned(ctx); cancel() }).Stop()
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, panicError(r))
		}
	}()
	return fn(ctx)
}

// panicError describes a recovered value, with its stack after the first line.
func panicError(value any) error { return fmt.Errorf("panic: %v\n%s", value, debug.Stack()) }

func abandonedBy[M any](calls []*call[M]) func(context.Context) {
	return func(ctx context.Context) {
		for _, c := range calls {
			select {
			case <-c.ctx.Done():
			case <-ctx.Done():
			}
		}
	}
}

// List returns the revision of each partition whose name has the given prefix.
func List(ctx context.Context, store backend.Store, prefix string) (found map[string]backend.Revision, err error) {
	err = callStore(ctx, nil, func(ctx context.Context) error {
		found, err = store.Partitions(ctx, prefix)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w: list %s: %w", errStore, prefix, err)
	}
	return found, nil
}

// Unconfirmed returns why the store may not be the live one, or "".
func Unconfirmed(ctx context.Context, store backend.Store) (reason string, err error) {
	confirmer, ok := store.(backend.StoreConfirmer)
	if !ok {
		return "", nil
	}
	err = callStore(ctx, nil, func(ctx context.Context) error {
		reason, err = confirmer.Unconfirmed(ctx)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("%w: %w", errStore, err)
	}
	return reason, nil
}
