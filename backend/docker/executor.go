package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/internal/shell"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/target"
)

// ExecutorConfig configures an [Executor].
type ExecutorConfig struct {
	// Compute is required. A node's ID is that of one of its instances, as it is
	// when a fleet.Manager is the inventory.
	Compute *Compute
	// User runs the commands, as in "root" or "1000:1000". The default is the
	// container's own.
	User string
	// Dir is where a container keeps the records of its commands. It must be
	// writable and allow FIFOs. The default is /tmp/.fleetkit or, if that cannot
	// be written, a directory in /var/tmp or /dev/shm.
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

// Executor runs scripts and writes files in containers, through exec. It does
// not reboot them. A command outlives its caller, and is resumed by its key.
// The image needs what an SSH node needs, which BusyBox provides.
//
// It is a [backend.Resumer] and a [backend.OutputFollower], so a host can also
// call Execute itself, with an instance's ID as the node's.
type Executor struct{ shell.Interface }

// NewExecutor checks the configuration. It makes no call.
func NewExecutor(cfg ExecutorConfig) (*Executor, error) {
	if err := check.That(cfg.Compute != nil, "Compute", "is required"); err != nil {
		return nil, err
	}
	executor, err := shell.New(shell.Config{
		Transport: cfg.runShell, Dir: cmp.Or(cfg.Dir, "/tmp/.fleetkit"), Fallback: cfg.Dir == "",
		MaxOutput: cfg.MaxOutput, StopTimeout: cfg.StopTimeout, Clock: cfg.Clock,
	})
	if err != nil {
		return nil, err
	}
	return &Executor{executor}, nil
}

// runShell is a [shell.Transport].
func (cfg ExecutorConfig) runShell(ctx context.Context, node target.Node, stdin io.Reader, stdout io.Writer) error {
	stream, err := cfg.attach(ctx, node.ID)
	if err == nil {
		defer stream.Close()
		defer context.AfterFunc(ctx, stream.Close)()
		go shell.Feed(execInput{&stream.HijackedResponse}, stdin)
		_, err = stdcopy.StdCopy(stdout, io.Discard, stream.Reader)
	}
	if err != nil {
		return fmt.Errorf("%w: container %s: %s", backend.ErrUnreachable, node.ID, err.Error())
	}
	return nil
}

func (cfg ExecutorConfig) attach(ctx context.Context, id string) (client.ExecAttachResult, error) {
	e := cfg.Compute.engineOf(id)
	if e == nil {
		return client.ExecAttachResult{}, errNoContainer
	}
	found, err := e.containers(ctx, backend.Filter{IDs: []string{id}})
	if len(found) == 0 {
		return client.ExecAttachResult{}, cmp.Or(err, errNoContainer)
	}
	exec, err := e.client.ExecCreate(ctx, found[0].ID, client.ExecCreateOptions{
		User: cfg.User, Cmd: []string{"/bin/sh"}, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return client.ExecAttachResult{}, err
	}
	return e.client.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
}

// execInput is the half of a connection that is an exec's standard input.
type execInput struct{ stream *client.HijackedResponse }

func (in execInput) Write(p []byte) (int, error) { return in.stream.Conn.Write(p) }
func (in execInput) Close() error                { return in.stream.CloseWrite() }
