package memory

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/fleetkit/fleetkit/backend"
)

var (
	_ backend.Supporter      = (*Executor)(nil)
	_ backend.OutputFollower = (*Resumer)(nil)
)

// Supports implements [backend.Supporter], for every feature. A file or a reboot
// is a command like any other, which [Executor.Script] decides and
// [Executor.Runs] records.
func (e *Executor) Supports(backend.Feature) bool { return true }

func readFile(ctx context.Context, file *backend.File) ([]byte, error) {
	if file == nil {
		return nil, nil
	}
	var content bytes.Buffer
	if _, err := file.Copy(ctx, &content); err != nil {
		return nil, fmt.Errorf("memory: source of %s: %w: %w", file.Path, backend.ErrPermanent, err)
	}
	return content.Bytes(), nil
}

// Print shows text to the followers of any running command that has the name as
// its key or as its node's ID. It does not change the command's result.
func (r *Resumer) Print(name, text string) {
	defer r.w.lock()()
	for _, x := range r.record {
		if !x.over && (x.Key == name || x.Node.ID == name) {
			x.printed += text
			x.wakeFollowers()
		}
	}
}

func (x *execution) wakeFollowers() {
	if x.changed != nil {
		x.changed.fire()
		x.changed = nil
	}
}

// Follow implements [backend.OutputFollower]. It writes what [Resumer.Print] adds and,
// at the end, the result's output.
func (r *Resumer) Follow(ctx context.Context, cmd backend.Command, w io.Writer) error {
	unlock := r.w.lock()
	x, err := r.keys[cmd.Key], r.reach(cmd)
	unlock()
	if err != nil {
		return err
	}
	if x == nil || x.forgotten {
		return fmt.Errorf("memory: command %q: %w", cmd.Key, backend.ErrNotFound)
	}
	for shown := 0; ctx.Err() == nil; {
		text, over := r.awaitOutput(ctx, x, shown)
		if _, err := io.WriteString(w, text); err != nil || over {
			return err
		}
		shown += len(text)
	}
	return ctx.Err()
}

// awaitOutput waits for output beyond what was shown, or for the command's end.
func (r *Resumer) awaitOutput(ctx context.Context, x *execution, shown int) (text string, over bool) {
	defer r.w.lock()()
	if !x.over && len(x.printed) == shown {
		if x.changed == nil {
			x.changed = new(newSignal())
		}
		r.w.waitUnlocked(ctx, x.due, *x.changed)
	}
	return x.printed[shown:] + x.Result.Output, x.over
}
