package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

const (
	defaultOutput = 8 << 10
	maxOutput     = 16 << 20
	// cleanupTimeout bounds the calls that the executor makes on its own account.
	cleanupTimeout = 10 * time.Second
	followInterval = 250 * time.Millisecond
)

// Interface is what an executor built on this package offers to hosts.
type Interface interface {
	backend.Resumer
	backend.Supporter
	backend.CommandChecker
	backend.OutputFollower
}

// Config configures an [Executor]. The executors built on it document Dir,
// MaxOutput, StopTimeout and Clock.
type Config struct {
	Transport Transport
	Dir       string
	// Fallback allows a private directory in /var/tmp, /tmp or /dev/shm when
	// Dir is full or cannot be written.
	Fallback    bool
	MaxOutput   int
	StopTimeout time.Duration
	// Reboot is the script that restarts a node. Empty refuses reboots.
	Reboot string
	// Linger is how long an idle shell stays open, for Forget and for the node's
	// next command.
	Linger time.Duration
	Clock  clock.Clock
}

// Executor is a [backend.Resumer] over a [Transport].
type Executor struct {
	Config
	// kept maps each account to its keptSession.
	kept sync.Map
	// uploads maps the keys of files being sent to functions that stop that.
	uploads sync.Map
}

var _ Interface = (*Executor)(nil)

// New checks cfg and fills in its defaults.
func New(cfg Config) (*Executor, error) {
	err := cmp.Or(
		check.Range("MaxOutput", cfg.MaxOutput, 0, maxOutput),
		check.Range("StopTimeout", cfg.StopTimeout, 0, time.Hour),
		checkNoNUL("Dir", cfg.Dir))
	if err != nil {
		return nil, err
	}
	cfg.MaxOutput = cmp.Or(cfg.MaxOutput, defaultOutput)
	cfg.StopTimeout = cmp.Or(cfg.StopTimeout, 5*time.Second)
	if cfg.Clock == nil {
		cfg.Clock = clock.New()
	}
	return &Executor{Config: cfg}, nil
}

// Execute implements [backend.Executor].
func (e *Executor) Execute(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	c := &call{Executor: e, cmd: cmd}
	result, err := c.resume(ctx)
	if err != nil && ctx.Err() == nil {
		return result, err
	}
	end, limited := ctx.Deadline()
	if limited && result.TimedOut && !result.StillRunning && !end.After(cmd.Deadline) && time.Until(end) < time.Second {
		<-ctx.Done() // The node's timer ended just before the caller's.
		result, err = backend.Result{}, ctx.Err()
	}
	// If these fail, the node still stops the command at its deadline, and
	// removes the record later.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.StopTimeout+cleanupTimeout)
	defer cancel()
	if err != nil {
		err = ctx.Err()
		if e.Interrupt(cleanup, c.cmd) == nil && !cmd.Reboot {
			if stopped, _ := c.attempt(cleanup); stopped.StillRunning {
				return stopped, nil
			}
		}
	}
	_ = e.forget(cleanup, c.cmd, 0)
	return result, err
}

// Resume implements [backend.Resumer]. Once the command may have started, it
// reconnects after a lost connection, until the deadline.
func (e *Executor) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	return (&call{Executor: e, cmd: cmd}).resume(ctx)
}

// Interrupt implements [backend.Resumer]. It returns once the command has ended,
// or has survived SIGKILL.
func (e *Executor) Interrupt(ctx context.Context, cmd backend.Command) error {
	return e.withRecord(ctx, cmd, func(s *session, g greeting) error {
		if g.replaced || cmd.Reboot && g.found {
			return nil
		}
		if _, err := s.ask(ctx, request("interrupt; exit")); err != nil {
			return uncertain(ctx, err)
		}
		if stop, ok := e.uploads.Load(cmd.Key); ok {
			stop.(context.CancelFunc)()
		}
		return nil
	})
}

// Forget implements [backend.Resumer]. It leaves a running command alone.
func (e *Executor) Forget(ctx context.Context, cmd backend.Command) error {
	return e.forget(ctx, cmd, forgetPatience)
}

func (e *Executor) forget(ctx context.Context, cmd backend.Command, patience time.Duration) error {
	if err := checkIdentity(cmd); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	kept := e.take(ctx, accountOf(cmd), patience, true)
	if kept != nil {
		// Giving up at once would cost the connection, and a caller that is
		// shutting down would then log in again to finish.
		var cancel context.CancelFunc
		ctx, cancel = endingLater(ctx, commandPatience)
		defer cancel()
	}
	s, _, err := e.begin(ctx, kept, cmd, "", "binding=; forget")
	if err == nil {
		e.release(ctx, accountOf(cmd), s)
	}
	return err
}

// Follow implements [backend.OutputFollower], for about the first megabyte of output.
func (e *Executor) Follow(ctx context.Context, cmd backend.Command, w io.Writer) error {
	return e.withRecord(ctx, cmd, func(s *session, g greeting) error {
		for shown := 0; g.found; {
			r, err := s.ask(ctx, request("follow"))
			if err != nil {
				return uncertain(ctx, err)
			}
			if shown == 0 && len(r.output) == 0 && slices.Contains(r.words, "forgotten") {
				break
			}
			if shown < maxLog && shown+len(r.output) >= maxLog {
				r.output = append(r.output[:maxLog-shown], "\n[later output cannot be followed; the result has its end]\n"...)
			} else if shown >= maxLog {
				r.output = nil
			}
			shown += len(r.output)
			if _, err := w.Write(r.output); err != nil || r.words[0] == "ended" {
				return err
			}
			if err := sleep(ctx, followInterval); err != nil {
				return err
			}
		}
		return fmt.Errorf("output of command %s: %w", cmd.Key, backend.ErrNotFound)
	})
}

// withRecord calls use with a session that can act on a command's record.
func (e *Executor) withRecord(ctx context.Context, cmd backend.Command, use func(*session, greeting) error) error {
	if err := checkIdentity(cmd); err != nil {
		return err
	}
	s, g, err := e.open(ctx, cmd, "")
	if err != nil {
		return err
	}
	defer s.close(ctx)
	return use(s, g)
}

// endingLater returns a context that ends some time after ctx does.
func endingLater(ctx context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(delay, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
