package control

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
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
	err := Recover(func() error { return fn(ctx) })
	if _, panicked := errors.AsType[*panicError](err); panicked {
		env.Log.Error("a backend or a callback panicked", "error", withStack(err))
	}
	return err
}

// Recover calls fn, and turns a panic into an error that wraps no other. Its text
// leaves out the stack, which is added when it is reported as [fleetkit.Stalled].
func Recover(fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &panicError{fmt.Sprint(r), debug.Stack()}
		}
	}()
	return fn()
}

type panicError struct {
	value string
	stack []byte
}

func (e *panicError) Error() string { return "panic: " + e.value }

// withStack adds the stack, on further lines, to an error that a panic caused.
func withStack(err error) error {
	if p, ok := errors.AsType[*panicError](err); ok {
		return fmt.Errorf("%w\n%s", err, p.stack)
	}
	return err
}

// Summary returns the first line of an error, which leaves out a panic's stack.
func Summary(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
