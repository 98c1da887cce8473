package shell

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleetkit/fleetkit/backend"
)

// reboot runs the script that restarts the node, once, and then asks for its
// record until the node has another boot ID than is written there. A machine
// that has taken over the address has no such record.
func (c *call) reboot(ctx context.Context) (backend.Result, error) {
	c.cmd.Document, c.cmd.Secrets = backend.Shell(c.Reboot), nil
	c.sent = c.cmd.Machine != ""
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		rec, err := c.exchange(ctx)
		if err == nil {
			if result, final := rec.rebootResult(c.MaxOutput); final {
				return result, nil
			}
		}
		late := c.Clock.Now().After(c.cmd.Deadline)
		switch {
		case ctx.Err() != nil:
			return backend.Result{}, ctx.Err()
		case errors.Is(err, backend.ErrReplaced) && !late:
			// While a node stops or starts, its records may not be mounted.
		case !c.sent || errors.Is(err, backend.ErrNotFound):
			return backend.Result{}, err
		case late && err == nil:
			return backend.Result{ExitCode: -1, TimedOut: true, Output: "the node has not restarted\n"}, nil
		case late:
			return backend.Result{ExitCode: -1, TimedOut: true, Output: fmt.Sprintln("the node has not come back:", err)}, nil
		}
		if err := pauseAfter(ctx, err, pause); err != nil {
			return backend.Result{}, err
		}
	}
}

// rebootResult returns how a reboot ended, unless it may be still to come.
func (r record) rebootResult(maxOutput int) (result backend.Result, final bool) {
	result = r.result(maxOutput)
	switch {
	case (result.TimedOut || result.Interrupted) && r.value("job") == "":
		return result, true // It never started.
	case r.value("boot") != r.currentBoot:
		return backend.Result{}, true
	}
	// A shutdown may kill the script, or its supervisor.
	return result, result.ExitCode > 0 && result.ExitCode < 128
}
