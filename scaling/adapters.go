package scaling

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Resources is a fixed set of resources by name, for [Config.Resources].
type Resources map[string]backend.Scalable

// Scalable implements backend.Resources.
func (r Resources) Scalable(_ context.Context, name string) (backend.Scalable, error) {
	if resource := r[name]; resource != nil {
		return resource, nil
	}
	return nil, fmt.Errorf("resource %q: %w", name, fleetkit.ErrNotFound)
}

// Counter makes a plain count, such as a number of workers, a backend.Scalable.
// It reads the count again before each Set. If something else also sets it at
// any moment, implement backend.Scalable with an atomic comparison instead.
type Counter struct {
	// Get returns the count that was last asked for.
	Get func(ctx context.Context) (int, error)
	// Set asks for a new count.
	Set func(ctx context.Context, count int) error
}

// Capacity implements backend.Scalable.
func (c Counter) Capacity(ctx context.Context) (backend.Capacity, error) {
	if c.Get == nil || c.Set == nil {
		return backend.Capacity{}, fleetkit.Invalid("Counter", "needs both Get and Set")
	}
	count, err := c.Get(ctx)
	return backend.Capacity{Desired: count}, err
}

// SetCapacity implements backend.Scalable.
func (c Counter) SetCapacity(ctx context.Context, from, to int) error {
	count, err := c.Get(ctx)
	if err != nil {
		return err
	}
	if count != from {
		return fmt.Errorf("the count is %d, not %d: %w", count, from, fleetkit.ErrConflict)
	}
	return c.Set(ctx, to)
}

// Gauges is a backend.Metrics made of functions that read a present value, such
// as the depth of a queue. The key is the metric's name. A scaler reads each
// gauge once a decision, and keeps the history itself.
type Gauges map[string]func(ctx context.Context) (float64, error)

// Samples implements backend.Metrics. It returns one sample, dated to.
func (g Gauges) Samples(ctx context.Context, metric backend.Metric, _, to time.Time) ([]backend.Sample, error) {
	read := g[metric.Name]
	if read == nil {
		return nil, fmt.Errorf("gauge %q: %w", metric.Name, fleetkit.ErrNotFound)
	}
	value, err := read(ctx)
	if err != nil {
		return nil, err
	}
	return []backend.Sample{{Time: to, Value: value}}, nil
}
