package state

import (
	"context"
	"fmt"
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
			err = fmt.Errorf("%w: panic: %v", fleetkit.ErrUnreadable, r)
		}
	}()
	return fn(ctx)
}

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
		return nil, fmt.Errorf("store: list %s: %w", prefix, err)
	}
	return found, nil
}
