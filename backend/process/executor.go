//go:build linux || darwin

package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/internal/shell"
	"github.com/fleetkit/fleetkit/target"
)

// ExecutorConfig configures an [Executor].
type ExecutorConfig struct {
	// Dir is required. Commands are recorded in its subdirectory "commands".
	// Give the same one after a restart, or a command may run twice.
	Dir string
	// MaxOutput is how many bytes to keep from the end of a command's output.
	// The default is 8 KiB, and the most is 16 MiB.
	MaxOutput int
	// StopTimeout is how long a script that is stopped has between SIGTERM and
	// SIGKILL. The default is 5 seconds.
	StopTimeout time.Duration
	// Clock is the clock that deadlines are given by. The default is real time.
	Clock clock.Clock
}

// Executor runs [backend.ShellScript] documents on this machine, whichever node
// they are for. A script has the program's environment and working directory,
// and finds the node's ID in FLEETKIT_NODE_ID. It has every [backend.Feature]
// but reboots. It is a [backend.Resumer] and a [backend.OutputFollower].
type Executor struct{ shell.Interface }

// NewExecutor validates cfg and starts nothing.
func NewExecutor(cfg ExecutorConfig) (*Executor, error) {
	dir, err := absoluteDir(cfg.Dir)
	if err != nil {
		return nil, err
	}
	resumer, err := shell.New(shell.Config{Transport: runShell, Dir: dir, MaxOutput: cfg.MaxOutput, StopTimeout: cfg.StopTimeout, Clock: cfg.Clock})
	if err != nil {
		return nil, err
	}
	return &Executor{resumer}, nil
}

func runShell(ctx context.Context, _ target.Node, stdin io.Reader, stdout io.Writer) error {
	cmd := exec.CommandContext(ctx, "/bin/sh")
	cmd.Stdout = stdout
	// Its own session keeps the terminal's Ctrl-C from the command.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		go shell.Feed(pipe, stdin)
		err = cmd.Wait()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && exit.Exited() {
		return nil
	}
	return fmt.Errorf("%w: %w", backend.ErrUnreachable, err)
}
