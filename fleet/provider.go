package fleet

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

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

// provider is the way to the compute backend for every group of a manager.
type provider struct {
	compute backend.Compute
	traits  backend.Traits
	env     *control.Env
	gates   [callKinds]gate
}

// ask makes one call, unless calls of its kind are backing off.
func ask[T any](ctx context.Context, p *provider, kind callKind, fn func(context.Context) (T, error)) (result T, err error) {
	if p.gates[kind].closed(p.env.Now()) {
		return result, fmt.Errorf("%w: waiting before calling the provider again", backend.ErrThrottled)
	}
	result, err = control.Call(ctx, p.env, plan.CallTimeout, fn)
	if errors.Is(err, backend.ErrThrottled) {
		p.gates[kind].trip(p.env)
	}
	return result, err
}

func (p *provider) launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	result, err := ask(ctx, p, launching, func(ctx context.Context) (backend.LaunchResult, error) { return p.compute.Launch(ctx, req) })
	if slices.ContainsFunc(result.Failures, func(f backend.LaunchFailure) bool { return errors.Is(f.Err, backend.ErrThrottled) }) {
		p.gates[launching].trip(p.env)
	}
	return result, err
}

func (p *provider) list(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	return ask(ctx, p, reading, func(ctx context.Context) ([]backend.Instance, error) { return p.compute.List(ctx, filter) })
}

func (p *provider) order(ctx context.Context, action plan.Action, ids []string) error {
	_, err := ask(ctx, p, ordering, func(ctx context.Context) (none struct{}, err error) {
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

var throttleBackoff = control.Backoff{Min: time.Second, Max: time.Minute}

// gate holds back all groups after the provider has throttled any.
type gate struct {
	mu      sync.Mutex
	trips   int
	tripped time.Time
	pause   time.Duration
}

func (g *gate) trip(env *control.Env) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := env.Now()
	switch since := now.Sub(g.tripped); {
	case since >= 0 && since < g.pause:
		return // The calls that were already on their way count as one.
	case since > 2*g.pause+30*time.Second:
		g.trips = 0
	}
	g.trips++
	g.tripped, g.pause = now, throttleBackoff.Delay(g.trips, env)
}

func (g *gate) closed(now time.Time) bool { return !g.opening("", now).IsZero() }

// opening returns when a group's background work may call again, or zero if it
// may now. Groups are spread over a second pause, so that they do not return
// all at once. The empty name is first.
func (g *gate) opening(group string, now time.Time) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trips == 0 {
		return time.Time{}
	}
	at := g.tripped.Add(g.pause + g.pause/1024*time.Duration(crc32.ChecksumIEEE([]byte(group))%1024))
	if now.Before(g.tripped) || !now.Before(at) {
		return time.Time{}
	}
	return at
}
