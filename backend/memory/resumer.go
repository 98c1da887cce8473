package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// Resumer is an [Executor] that is also a [backend.Resumer]: a command that
// Resume starts carries on when its caller has gone, and its key starts once.
type Resumer struct {
	*Executor
	keys map[string]*execution
	// images counts how often each node was re-imaged. It is nil until
	// KeepRecordsOnNodes is called.
	images map[string]int
}

var _ backend.Resumer = (*Resumer)(nil)

// KeepRecordsOnNodes makes the resumer depend on [backend.Command.Bind], as the
// SSH executor does. By default it is like a service that keeps the records
// itself, and so knows which commands [Resumer.Reimage] lost.
func (r *Resumer) KeepRecordsOnNodes() {
	defer r.w.lock()()
	if r.images == nil {
		r.images = map[string]int{}
	}
}

// Reimage replaces a node's machine with a new one. Its commands end, and their
// results are lost.
func (r *Resumer) Reimage(node string) {
	defer r.w.lock()()
	for _, key := range slices.Sorted(maps.Keys(r.keys)) {
		x := r.keys[key]
		if x.Node.ID != node {
			continue
		}
		x.survives, x.lost = 0, true
		r.end(x, backend.Result{ExitCode: -1})
		if r.images != nil {
			delete(r.keys, key)
		}
	}
	if r.images != nil {
		r.images[node]++
	}
}

// machine names the records that the command's node has now.
func (r *Resumer) machine(cmd backend.Command) string {
	return fmt.Sprintf("%s/%d", cmd.Node.ID, r.images[cmd.Node.ID])
}

// replaced reports whether the command is tied to records that its node no longer has.
func (r *Resumer) replaced(cmd backend.Command) bool {
	return r.images != nil && r.keys[cmd.Key] == nil && cmd.Machine != "" && cmd.Machine != r.machine(cmd)
}

// bind ties a command that is about to start to its node's machine.
func (r *Resumer) bind(ctx context.Context, cmd *backend.Command) error {
	unlock := r.w.lock()
	if r.images == nil || cmd.Machine != "" || r.keys[cmd.Key] != nil {
		unlock()
		return nil
	}
	cmd.Machine = r.machine(*cmd)
	err := r.reach(*cmd)
	unlock()
	if err != nil || cmd.Bind == nil {
		return err
	}
	return cmd.Bind(ctx, cmd.Machine)
}

// Resume implements [backend.Resumer].
func (r *Resumer) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	content, err := readFile(ctx, cmd.File)
	if err == nil {
		err = r.bind(ctx, &cmd)
	}
	if err != nil {
		return backend.Result{}, err
	}
	call := commandCall(OpExecute, cmd)
	x, err := serve(ctx, r.w, call, func() (*execution, error) {
		if err := r.reach(cmd); err != nil {
			return nil, err
		}
		if r.replaced(cmd) {
			return nil, backend.ErrReplaced
		}
		x := r.keys[cmd.Key]
		if x == nil {
			x = r.start(call, cmd, content)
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
	result, err := r.await(ctx, x)
	if x.lost {
		return backend.Result{}, backend.ErrReplaced
	}
	return result, err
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
		if !x.over || x.Result.StillRunning || x.forgotten {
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
		if err := r.reach(cmd); err != nil || r.replaced(cmd) {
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
