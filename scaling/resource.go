package scaling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
)

const (
	// callTimeout bounds each call to a resource or to the source of metrics.
	callTimeout = 20 * time.Second
	// missingRetry is how often a replica looks again for a resource that it lacks.
	missingRetry = 30 * time.Second
	// actor is the scaler's name in a resource's history.
	actor = "scaler"
)

// read finds a resource and reads its state.
func (s *Scaler) read(ctx context.Context, name string) (resource backend.Scalable, capacity backend.Capacity, err error) {
	err = control.Do(ctx, s.runner.Env, callTimeout, func(ctx context.Context) (err error) {
		if resource, err = s.resources.Scalable(ctx, name); err == nil {
			capacity, err = resource.Capacity(ctx)
		}
		return err
	})
	if err == nil && (capacity.Desired < 0 || capacity.Ready < 0 || capacity.InUse < 0 || capacity.Bounded && capacity.Min > capacity.Max) {
		err = fmt.Errorf("it reports an impossible capacity: %+v", capacity)
	}
	if err != nil {
		err = fmt.Errorf("reading %q: %w", name, err)
	}
	return resource, capacity, err
}

// withdrawRule stops a resource from following its demand, if it still exists.
func (s *Scaler) withdrawRule(ctx context.Context, name string) error {
	err := control.Do(fleetkit.WithActor(ctx, actor), s.runner.Env, callTimeout, func(ctx context.Context) error {
		resource, err := s.resources.Scalable(ctx, name)
		if follower, ok := resource.(backend.DemandFollower); ok && err == nil {
			return follower.FollowDemand(ctx, backend.DemandRule{})
		}
		return err
	})
	// A conflict means that the resource is being deleted.
	if err == nil || errors.Is(err, fleetkit.ErrNotFound) || errors.Is(err, fleetkit.ErrConflict) {
		return nil
	}
	return fmt.Errorf("withdrawing the rule of %q: %w", name, err)
}

// refused reports whether an error from a resource means that nothing changed.
func refused(err error) bool {
	return slices.ContainsFunc([]error{
		fleetkit.ErrConflict, fleetkit.ErrInvalid, backend.ErrNotFound,
		backend.ErrNoCapacity, backend.ErrThrottled, backend.ErrUnreachable, backend.ErrPermanent,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

// missingResources holds the names that this replica's Resources did not find,
// and whose specs it therefore leaves to others.
type missingResources struct {
	mu     sync.Mutex
	errors map[string]error
}

// set records why a resource is missing, or with nil that it is not.
func (m *missingResources) set(name string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		delete(m.errors, name)
		return
	}
	if m.errors == nil {
		m.errors = map[string]error{}
	}
	m.errors[name] = err
}

func (m *missingResources) err(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.errors[name]
}

func (m *missingResources) names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.errors))
}

// lookForMissing takes back the specs whose resources have appeared, and forgets
// those that were deleted. It looks in a task, so that it delays nothing else.
func (s *Scaler) lookForMissing(ctx context.Context, tasks *control.Tasks) (next time.Time, err error) {
	names, now := s.missing.names(), s.runner.Now()
	if len(names) == 0 {
		return next, nil
	}
	if since := now.Sub(s.lookedForMissing); since >= 0 && since < missingRetry {
		return s.lookedForMissing.Add(missingRetry), nil
	}
	s.lookedForMissing = now
	tasks.Go(ctx, "missing", func(ctx context.Context) {
		for _, name := range names {
			err := s.runner.Peek(ctx, name, func(m *model) (err error) {
				_, _, err = m.current()
				return err
			})
			deleted := errors.Is(err, fleetkit.ErrNotFound)
			if !deleted {
				_, _, err = s.read(ctx, name)
			}
			if deleted || err == nil {
				s.missing.set(name, nil)
				s.runner.Wake(name)
			}
		}
	})
	return now.Add(missingRetry), nil
}
