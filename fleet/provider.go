package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
)

// callKind is a class of calls that providers limit together. Each backs off by
// itself, so that throttled launches do not keep instances from terminating.
type callKind int

const (
	launching callKind = iota
	ordering
	reading
	callKinds
)

// provider makes the calls to the compute backend for every group of a manager.
type provider struct {
	compute   backend.Compute
	traits    backend.Traits
	env       *control.Env
	throttles [callKinds]throttle
	limiters  [callKinds]callLimiter
	// identity is the backend's last answer, or nil.
	identity atomic.Pointer[string]
}

// scope says whose instances a call concerns. Either field may be empty.
type scope struct {
	// identity is the one that the provider must have.
	identity string
	zone     string
}

var errPaused = fmt.Errorf("%w: waiting before calling the provider again", backend.ErrThrottled)

// ask is askIn for a call that concerns no particular instances.
func ask[T any](ctx context.Context, p *provider, kind callKind, fn func(context.Context) (T, error)) (T, error) {
	return askIn(ctx, p, kind, scope{}, fn)
}

// askIn makes one call, unless calls of its kind are backing off or the
// provider has another identity. The wait for a turn counts towards its timeout.
func askIn[T any](ctx context.Context, p *provider, kind callKind, in scope, fn func(context.Context) (T, error)) (T, error) {
	return control.Call(ctx, p.env, plan.CallTimeout, func(ctx context.Context) (result T, err error) {
		release, err := p.limiters[kind].acquire(ctx, in.zone)
		defer release()
		switch {
		case err != nil:
			return result, fmt.Errorf("%w: %d calls to the provider are in flight already: %w", backend.ErrThrottled, maxInFlight, err)
		case p.throttles[kind].paused(p.env.Now()):
			return result, errPaused
		}
		if err := p.requireIdentity(ctx, in.identity); err != nil {
			return result, err
		}
		result, err = fn(ctx)
		if errors.Is(err, backend.ErrThrottled) {
			p.throttles[kind].backOff(p.env)
		}
		return result, err
	})
}

func (p *provider) launch(ctx context.Context, identity string, req backend.LaunchRequest) (backend.LaunchResult, error) {
	result, err := askIn(ctx, p, launching, scope{identity, req.Zone}, func(ctx context.Context) (backend.LaunchResult, error) {
		return p.compute.Launch(ctx, req)
	})
	if throttledPart(result) != nil {
		p.throttles[launching].backOff(p.env)
	}
	return result, err
}

// throttledPart returns the error of a launch that was partly throttled, or nil.
func throttledPart(result backend.LaunchResult) error {
	i := slices.IndexFunc(result.Failures, func(f backend.LaunchFailure) bool { return errors.Is(f.Err, backend.ErrThrottled) })
	if i < 0 {
		return nil
	}
	return result.Failures[i].Err
}

// list checks the identity afterwards too, since another account's answer would
// say that every instance is gone.
func (p *provider) list(ctx context.Context, in scope, filter backend.Filter) ([]backend.Instance, error) {
	return askIn(ctx, p, reading, in, func(ctx context.Context) ([]backend.Instance, error) {
		found, err := p.compute.List(ctx, filter)
		if err != nil {
			return nil, err
		}
		return found, p.requireIdentity(ctx, in.identity)
	})
}

func (p *provider) order(ctx context.Context, in scope, action plan.Action, ids []string) error {
	_, err := askIn(ctx, p, ordering, in, func(ctx context.Context) (none struct{}, err error) {
		stopper, stops := p.compute.(backend.Stopper)
		switch {
		case action == plan.Terminate:
			return none, p.compute.Terminate(ctx, ids)
		case !stops:
			return none, fmt.Errorf("%w: the backend cannot %s instances", backend.ErrPermanent, action)
		case action == plan.Stop:
			return none, stopper.Stop(ctx, ids)
		default:
			return none, stopper.Start(ctx, ids)
		}
	})
	return err
}
