package memory

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit/backend"
)

// Resumer is an [Executor] that is also a [backend.Resumer]: a command that
// Resume starts carries on when its caller has gone, and its key starts once.
type Resumer struct {
	*Executor
	keys map[string]*execution
}

var _ backend.Resumer = (*Resumer)(nil)

// Resume implements [backend.Resumer].
func (r *Resumer) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	call := commandCall(OpExecute, cmd)
	x, err := serve(ctx, r.w, call, func() (*execution, error) {
		if err := r.reach(cmd); err != nil {
			return nil, err
		}
		x := r.keys[cmd.Key]
		if x == nil {
			x = r.start(call, cmd)
			r.keys[cmd.Key] = x
		}
		if x.forgotten {
			return nil, fmt.Errorf("memory: the result of command %q: %w", cmd.Key, backend.ErrNotFound)
		}
		return x, nil
	})
	if err != nil {
		return backend.Result{}, err
	}
	defer r.w.lock()()
	return r.await(ctx, x)
}

// Interrupt implements [backend.Resumer].
func (r *Resumer) Interrupt(ctx context.Context, cmd backend.Command) error {
	return r.update(ctx, OpInterrupt, cmd, func(x *execution) {
		r.end(x, backend.Result{Interrupted: true})
	})
}

// Forget implements [backend.Resumer]. It leaves a running command alone.
func (r *Resumer) Forget(ctx context.Context, cmd backend.Command) error {
	return r.update(ctx, OpForget, cmd, func(x *execution) {
		if !x.over || x.forgotten {
			return
		}
		r.keys[cmd.Key] = &execution{over: true, forgotten: true}
		if key := cmd.Key; !cmd.Deadline.IsZero() {
			r.w.at(cmd.Deadline, func() { delete(r.keys, key) })
		}
	})
}

// update changes a key's command. A key that never started is barred from it.
func (r *Resumer) update(ctx context.Context, op Op, cmd backend.Command, change func(*execution)) error {
	return perform(ctx, r.w, commandCall(op, cmd), func() error {
		if err := r.reach(cmd); err != nil {
			return err
		}
		if r.keys[cmd.Key] == nil {
			r.keys[cmd.Key] = unstarted(backend.Result{Interrupted: true})
		}
		change(r.keys[cmd.Key])
		return nil
	})
}

// Unforgotten returns how many commands are running or have results that
// nobody has told the resumer to forget. On a real node those take up disk.
func (r *Resumer) Unforgotten() int {
	defer r.w.lock()()
	n := 0
	for _, x := range r.keys {
		if !x.forgotten {
			n++
		}
	}
	return n
}
