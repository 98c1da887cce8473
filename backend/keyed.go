package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// KeyedProvider is a provider that creates one instance at a time, under a
// name that it keeps unique. [NewKeyed] makes it a [Compute].
type KeyedProvider interface {
	// Create makes one instance, named req.Key and carrying req.Tags from the
	// start, and returns once it has an ID. This is the place to make secrets
	// for the instance: fleetkit never sees them. Here and in List, an
	// instance has the Type that was asked for, by which it is weighed.
	//
	// If the key is taken, Create returns an error that wraps
	// fleetkit.ErrExists, in preference to [ErrNoCapacity]. That error and this
	// package's say that it made nothing; after any other it may have.
	Create(ctx context.Context, req CreateRequest) (Instance, error)

	// List returns at least the instances that match, with their tags, or an
	// error. It may ignore any part of the filter. An instance whose key is
	// still taken must be listed, even if it is terminated.
	List(ctx context.Context, filter Filter) ([]Instance, error)

	// Delete starts to destroy an instance. If there is none it returns nil, or
	// an error that wraps [ErrNotFound].
	Delete(ctx context.Context, id string) error
}

// CreateRequest asks a [KeyedProvider] for one instance.
type CreateRequest struct {
	// Key matches [a-z0-9-]{1,63}, and begins with a letter. It can come again
	// once its instance is gone, so it is no good as an ID unless the provider
	// keeps names for ever.
	Key string
	// Zone, Subnet, Market and MaxPrice are as in [LaunchRequest], except that
	// MaxPrice is for the whole instance.
	Zone, Subnet string
	Market       Market
	MaxPrice     float64
	// Type is empty to leave the choice to the template.
	Type     string
	Template Template
	// Tags holds the launch's tags and two of the adapter's own. The provider
	// may keep the map.
	Tags map[string]string
}

// KeyedOptions tunes [NewKeyed].
type KeyedOptions struct {
	// Staleness is the longest that the provider's List can lag behind a
	// change. Zero means that it never does.
	Staleness time.Duration
	// Concurrency is how many creates or deletes one call makes at a time. The
	// default is 8.
	Concurrency int
}

// NewKeyed builds a [Compute] on a provider that has no batch call and no
// idempotency token. Each instance's key derives from the launch token, so a
// repeated launch finds the instances of the first and adopts them. Types are
// tried in order, each until it is refused.
//
// A token is remembered only through its instances. If one is deleted and the
// token is then repeated, its place is filled again; the instances that exist
// never pass the token's capacity.
//
// To add an extra, embed both: struct{ Compute; Stopper }.
func NewKeyed(provider KeyedProvider, opts KeyedOptions) Compute {
	opts.Concurrency = cmp.Or(max(opts.Concurrency, 0), 8)
	return &keyed{provider, opts}
}

type keyed struct {
	provider KeyedProvider
	opts     KeyedOptions
}

func (k *keyed) Traits() Traits { return Traits{Staleness: k.opts.Staleness} }

func (k *keyed) List(ctx context.Context, filter Filter) ([]Instance, error) {
	listed, err := k.provider.List(ctx, filter)
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(slices.Values(filter.IDs))
	var found []Instance
	for _, in := range listed {
		if _, named := slices.BinarySearch(ids, in.ID); (named || len(ids) == 0) && in.HasTags(filter.Tags) {
			found = append(found, in)
		}
	}
	return found, nil
}

func (k *keyed) Terminate(ctx context.Context, ids []string) error {
	errs := k.each(ctx, len(ids), func(i int) error {
		if err := k.provider.Delete(ctx, ids[i]); err != nil && !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("delete %s: %w", ids[i], err)
		}
		return nil
	})
	return errors.Join(errs...)
}

// each makes n calls, a few at a time, and returns their errors. A manager
// cannot recover a panic on these goroutines, so one becomes an error here.
func (k *keyed) each(ctx context.Context, n int, call func(i int) error) []error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(k.opts.Concurrency)
	for i := range n {
		group.Go(func() error {
			defer func() {
				if p := recover(); p != nil {
					errs[i] = fmt.Errorf("provider panicked: %v\n%s", p, debug.Stack())
				}
			}()
			errs[i] = ctx.Err()
			if errs[i] == nil {
				errs[i] = call(i)
			}
			return nil
		})
	}
	_ = group.Wait()
	return errs
}
