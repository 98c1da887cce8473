package memory

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Resources is a [backend.Resources] that holds counters.
type Resources struct {
	w        *World
	counters map[string]*Counter
}

var _ backend.Resources = (*Resources)(nil)

// Put adds a counter, replacing any of the same name.
func (r *Resources) Put(name string, desired int) *Counter {
	defer r.w.lock()()
	c := &Counter{w: r.w, name: name, capacity: backend.Capacity{Desired: desired}}
	r.counters[name] = c
	return c
}

// Remove makes a counter impossible to find.
func (r *Resources) Remove(name string) {
	defer r.w.lock()()
	delete(r.counters, name)
}

// Scalable implements [backend.Resources].
func (r *Resources) Scalable(_ context.Context, name string) (backend.Scalable, error) {
	defer r.w.lock()()
	if c, ok := r.counters[name]; ok {
		return c, nil
	}
	return nil, fmt.Errorf("memory: resource %q: %w", name, backend.ErrNotFound)
}

// Counter is a [backend.Scalable] that is just a number, unless a test fills
// in more with [Counter.Update].
type Counter struct {
	w        *World
	name     string
	capacity backend.Capacity
}

// Desired returns the truth about the desired capacity.
func (c *Counter) Desired() int {
	defer c.w.lock()()
	return c.capacity.Desired
}

// Update changes what the counter reports, behind its scaler's back. The
// function must not call the world.
func (c *Counter) Update(change func(*backend.Capacity)) {
	defer c.w.lock()()
	change(&c.capacity)
}

// Capacity implements [backend.Scalable].
func (c *Counter) Capacity(ctx context.Context) (backend.Capacity, error) {
	return serve(ctx, c.w, &Call{Op: OpCapacity, Subjects: []string{c.name}}, func() (backend.Capacity, error) {
		return c.capacity, nil
	})
}

// SetCapacity implements [backend.Scalable].
func (c *Counter) SetCapacity(ctx context.Context, from, to int) error {
	return perform(ctx, c.w, &Call{Op: OpSetCapacity, Subjects: []string{c.name}}, func() error {
		now := &c.capacity
		if now.Desired != from {
			return fmt.Errorf("memory: resource %q is at %d, not %d: %w", c.name, now.Desired, from, fleetkit.ErrConflict)
		}
		if to < 0 || now.Bounded && (to < now.Min || to > now.Max) {
			return refuse("%d is outside the bounds of resource %q", to, c.name)
		}
		now.Desired = to
		return nil
	})
}
