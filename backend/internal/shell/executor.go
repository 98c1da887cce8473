package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

const (
	defaultOutput = 8 << 10
	maxOutput     = 16 << 20
	// cleanupTimeout bounds the calls that Execute makes on its own account.
	cleanupTimeout = 10 * time.Second
	// killed is the status of a script that died of SIGKILL.
	killed = 137
)

// Transport runs /bin/sh on a node, and returns nil once it has exited with
// any status. It returns soon after ctx ends, and does not wait for a read of
// stdin. Its errors wrap [backend.ErrUnreachable] or [backend.ErrPermanent].
type Transport func(ctx context.Context, node target.Node, stdin io.Reader, stdout io.Writer) error

// Feed copies a transport's stdin to its shell. It reports nothing, because a
// shell that is gone shows as a missing reply.
func Feed(shell io.WriteCloser, stdin io.Reader) {
	_, _ = io.Copy(shell, stdin)
	_ = shell.Close()
}

// Config configures an [Executor]. The executors built on it document the fields.
type Config struct {
	Transport Transport
	Dir       string
	MaxOutput int
	Clock     clock.Clock
}

// Executor is a [backend.Resumer] over a [Transport].
type Executor struct{ Config }

// New checks cfg and fills in its defaults.
func New(cfg Config) (*Executor, error) {
	if cfg.MaxOutput < 0 || cfg.MaxOutput > maxOutput {
		return nil, fleetkit.Invalid("MaxOutput", "want 0 to %d bytes, not %d", maxOutput, cfg.MaxOutput)
	}
	cfg.MaxOutput = cmp.Or(cfg.MaxOutput, defaultOutput)
	if cfg.Clock == nil {
		cfg.Clock = clock.New()
	}
	return &Executor{cfg}, nil
}

// Execute implements [backend.Executor].
func (e *Executor) Execute(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	result, err := e.Resume(ctx, cmd)
	if err != nil && ctx.Err() == nil {
		return result, err
	}
	if end, ok := ctx.Deadline(); ok && result.TimedOut && !end.After(cmd.Deadline) && time.Until(end) < time.Second {
		<-ctx.Done() // The node's timer won by a hair.
		result, err = backend.Result{}, ctx.Err()
	}
	// If these fail, the node still stops the command at its deadline, and
	// drops the record later.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err != nil {
		err = ctx.Err()
		_ = e.Interrupt(cleanup, cmd)
	}
	_ = e.Forget(cleanup, cmd)
	return result, err
}

// Resume implements [backend.Resumer]. Once the command may have started, it
// rides out a lost connection until the deadline.
func (e *Executor) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	if err := checkCommand(cmd); err != nil {
		return backend.Result{}, err
	}
	variables, err := e.jobVariables(cmd)
	if err != nil {
		return backend.Result{}, fmt.Errorf("%w: %w", backend.ErrPermanent, err)
	}
	request := e.request("resume", cmd, variables)
	r, err := e.call(ctx, cmd.Node, request)
	for pause := 50 * time.Millisecond; errors.Is(err, errCut); pause = min(2*pause, 5*time.Second) {
		select {
		case <-ctx.Done():
			return backend.Result{}, ctx.Err()
		case <-time.After(pause):
		}
		if r, err = e.call(ctx, cmd.Node, request); err != nil {
			hopeless := ctx.Err() == nil && (errors.Is(err, backend.ErrPermanent) || e.Clock.Now().After(cmd.Deadline))
			// Not wrapped: it would claim that this call had no effect.
			if err = fmt.Errorf("%w: %s", errCut, err.Error()); hopeless {
				break
			}
		}
	}
	if err != nil {
		return backend.Result{}, err
	}
	if slices.Contains(r.words, "forgotten") {
		return backend.Result{}, fmt.Errorf("result of command %s: %w", cmd.Key, backend.ErrNotFound)
	}
	return e.result(r), nil
}

// Interrupt implements [backend.Resumer]. It returns once the command has ended.
func (e *Executor) Interrupt(ctx context.Context, cmd backend.Command) error {
	return e.order(ctx, "interrupt", cmd)
}

// Forget implements [backend.Resumer]. It leaves a running command alone.
func (e *Executor) Forget(ctx context.Context, cmd backend.Command) error {
	return e.order(ctx, "forget", cmd)
}

func (e *Executor) order(ctx context.Context, verb string, cmd backend.Command) error {
	if err := checkCommand(cmd); err != nil {
		return err
	}
	_, err := e.call(ctx, cmd.Node, e.request(verb, cmd, ""))
	return err
}

func (e *Executor) result(r reply) backend.Result {
	output := string(r.output)
	if extra := len(output) - e.MaxOutput; extra > 0 {
		output = "[earlier output dropped]\n" + output[extra:]
	}
	result := backend.Result{Output: strings.ToValidUTF8(output, "\uFFFD")}
	var err error
	if result.ExitCode, err = strconv.Atoi(r.words[len(r.words)-1]); err != nil {
		result.ExitCode = -1
		result.Steps = []backend.Step{{
			Name:  backend.ShellScript,
			Error: "no exit status was recorded: the node restarted, ran out of disk, or killed the supervising shell",
		}}
	}
	// A script with a status of its own ended just before the kill.
	if err != nil || result.ExitCode == killed {
		result.TimedOut = slices.Contains(r.words, "timed-out")
		result.Interrupted = slices.Contains(r.words, "interrupted")
	}
	return result
}
