package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// ComputeConfig configures a [Compute]. It needs Container, and one of Client
// and Zones.
type ComputeConfig struct {
	// Client is the only engine. Zones are then just labels, and an instance's
	// ID is its container's.
	Client *client.Client
	// Zones gives each zone an engine of its own. Every group must name its zones,
	// and an instance's ID is its zone, a dot and its container's ID. Adding or
	// removing an engine changes the Compute's identity. A host that starts while an
	// engine is down cannot learn that identity, and its groups hold until the
	// engine answers or is taken out of Zones.
	Zones map[string]*client.Client
	// Container returns the configuration of one container, whose image must be
	// on the engine already. It is the place for secrets, which fleetkit never
	// stores. The backend sets the name, turns AutoRemove off, and adds its
	// labels and the variables FLEETKIT_ZONE, FLEETKIT_TYPE, FLEETKIT_TEMPLATE
	// and FLEETKIT_TEMPLATE_VERSION.
	//
	// It is called concurrently, and now and then for a container that does not
	// start after all. After an error the launch is tried again, unless the
	// error wraps [backend.ErrPermanent].
	Container func(ctx context.Context, req backend.CreateRequest) (client.ContainerCreateOptions, error)
	// MaxInstances is how many of fleetkit's containers each engine may hold,
	// stopped ones included. Replicas that launch at the same moment can pass
	// it; a budget cannot be passed. Zero is no limit.
	MaxInstances int
}

// Compute is a [backend.Compute] whose instances are containers. Any type and
// market is accepted, and passed to [ComputeConfig.Container].
type Compute struct {
	engines map[string]*engine // by zone; a single engine is under ""
}

var (
	_ backend.Compute         = (*Compute)(nil)
	_ backend.Stopper         = (*Compute)(nil)
	_ backend.HealthChecker   = (*Compute)(nil)
	_ backend.Identifier      = (*Compute)(nil)
	_ backend.InstanceWatcher = (*Compute)(nil)
)

// NewCompute checks the configuration. It makes no call.
func NewCompute(cfg ComputeConfig) (*Compute, error) {
	err := cmp.Or(
		check.That((cfg.Client != nil) != (len(cfg.Zones) > 0), "Client", "is required, or else Zones, but not both"),
		check.That(cfg.Container != nil, "Container", "is required"),
		check.That(cfg.MaxInstances >= 0, "MaxInstances", "must not be negative"),
	)
	c := &Compute{engines: map[string]*engine{}}
	if cfg.Client != nil {
		c.engines[""] = newEngine("", cfg.Client, cfg)
	}
	for _, zone := range slices.Sorted(maps.Keys(cfg.Zones)) {
		field := fmt.Sprintf("Zones[%q]", zone)
		err = cmp.Or(err, check.Name(field, zone), check.That(cfg.Zones[zone] != nil, field, "has no client"))
		c.engines[zone] = newEngine(zone, cfg.Zones[zone], cfg)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Traits implements [backend.Compute]. An engine's listings do not lag.
func (c *Compute) Traits() backend.Traits { return backend.Traits{} }

// Launch implements [backend.Compute]. It calls only the engine of the
// request's zone.
func (c *Compute) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	e := cmp.Or(c.engines[""], c.engines[req.Zone])
	if e == nil {
		return backend.LaunchResult{}, fmt.Errorf("%w: %w", backend.ErrPermanent,
			check.OneOf("Zone", req.Zone, slices.Sorted(maps.Keys(c.engines))...))
	}
	return e.keyed.Launch(ctx, req)
}

// List implements [backend.Compute]. Given IDs, it calls only their engines.
// It starts any container that a crash left created and never started.
func (c *Compute) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	asked := c.byEngine(filter.IDs)
	if len(filter.IDs) == 0 {
		for _, e := range c.engines {
			asked[e] = nil
		}
	}
	return gather(asked, func(e *engine, ids []string) ([]backend.Instance, error) {
		return e.keyed.List(ctx, backend.Filter{Tags: filter.Tags, IDs: ids})
	})
}

// Terminate implements [backend.Compute]. It stops each container, within the
// container's own StopTimeout, and removes it with its anonymous volumes.
func (c *Compute) Terminate(ctx context.Context, ids []string) error {
	_, err := gather(c.byEngine(ids), func(e *engine, ids []string) ([]struct{}, error) {
		return nil, e.keyed.Terminate(ctx, ids)
	})
	return err
}

// Stop implements [backend.Stopper].
func (c *Compute) Stop(ctx context.Context, ids []string) error {
	return c.change(ctx, ids, (*engine).stop)
}

// Start implements [backend.Stopper].
func (c *Compute) Start(ctx context.Context, ids []string) error {
	return c.change(ctx, ids, (*engine).start)
}

// change applies a change to the containers of those instances that exist.
func (c *Compute) change(ctx context.Context, ids []string, apply func(*engine, context.Context, string) error) error {
	_, err := gather(c.byEngine(ids), func(e *engine, ids []string) ([]struct{}, error) {
		found, err := e.containers(ctx, backend.Filter{IDs: ids})
		errs := make([]error, len(found))
		var group errgroup.Group
		group.SetLimit(concurrency)
		for i := range found {
			group.Go(func() error {
				errs[i] = ignoreNotFound(apply(e, ctx, found[i].ID))
				return nil
			})
		}
		_ = group.Wait()
		return nil, errors.Join(append(errs, err)...)
	})
	return err
}

// Impaired implements [backend.HealthChecker]. A container is impaired while
// it is unhealthy, paused or restarting.
func (c *Compute) Impaired(ctx context.Context, ids []string) ([]string, error) {
	return gather(c.byEngine(ids), func(e *engine, ids []string) (impaired []string, err error) {
		found, err := e.containers(ctx, backend.Filter{IDs: ids})
		for i := range found {
			if isImpaired(&found[i]) {
				impaired = append(impaired, e.instanceID(found[i].ID))
			}
		}
		return impaired, err
	})
}

// engineOf returns the engine that an instance's ID names, or nil.
func (c *Compute) engineOf(id string) *engine {
	return c.engines[id[:max(0, strings.LastIndexByte(id, '.'))]]
}

func (c *Compute) byEngine(ids []string) map[*engine][]string {
	grouped := map[*engine][]string{}
	for _, id := range ids {
		if e := c.engineOf(id); e != nil {
			grouped[e] = append(grouped[e], id)
		}
	}
	return grouped
}

// gather calls the engines at once, so that a slow one delays no other's work,
// and joins their results. If any fails there is no result.
func gather[T any](asked map[*engine][]string, call func(e *engine, ids []string) ([]T, error)) ([]T, error) {
	engines := slices.SortedFunc(maps.Keys(asked), func(a, b *engine) int { return cmp.Compare(a.zone, b.zone) })
	results, errs := make([][]T, len(engines)), make([]error, len(engines))
	var group errgroup.Group
	for i, e := range engines {
		group.Go(func() error {
			results[i], errs[i] = call(e, asked[e])
			if errs[i] != nil && e.zone != "" {
				errs[i] = fmt.Errorf("zone %s: %w", e.zone, errs[i])
			}
			return nil
		})
	}
	_ = group.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return slices.Concat(results...), nil
}
