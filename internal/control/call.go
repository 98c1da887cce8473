package control

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// Call calls a backend or a host's code. Its context ends after timeout on the
// manager's clock, unless that is zero, and a panic becomes an error.
func Call[T any](ctx context.Context, env *Env, timeout time.Duration, fn func(context.Context) (T, error)) (result T, err error) {
	err = Do(ctx, env, timeout, func(ctx context.Context) error {
		result, err = fn(ctx)
		return err
	})
	return result, err
}

// Do is [Call] for a function with no result.
func Do(ctx context.Context, env *Env, timeout time.Duration, fn func(context.Context) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = idle.WithTimeout(ctx, env.Clock, timeout)
		defer cancel()
	}
	defer idle.Foreign(ctx)()
	return Recover(func() error { return fn(ctx) })
}

// Recover calls fn, and turns a panic into an error that wraps no other.
func Recover(fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return fn()
}
