package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
	// loginPause follows a refused login. See [backend.ErrLoginRefused].
	loginPause = 10 * time.Second
	// maxStarts is how often a shell may end at a request without recording it.
	maxStarts = 3
	// unknownMachine binds a command that was found running, so that it starts nowhere else.
	unknownMachine = "unknown"
)

// errCut means that a request was sent and no reply came.
var errCut = errors.New("lost touch with the node")

// uncertain turns the failure of a request that was sent into an error that does
// not claim that it had no effect, unless the node itself refused it.
func uncertain(ctx context.Context, err error) error {
	switch {
	case err == nil || errors.Is(err, errRefused):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: %s", errCut, err.Error())
}

// call is one Resume, which may take several sessions.
type call struct {
	*Executor
	// cmd has its Machine set once that is known.
	cmd backend.Command
	// sent means that the command may have started.
	sent bool
	// exits counts the shells that ended at a request, and lastExit is how the last did.
	exits    int
	lastExit error
}

func (c *call) resume(ctx context.Context) (backend.Result, error) {
	if err := cmp.Or(checkIdentity(c.cmd), permanent(c.CheckCommand(c.cmd))); err != nil {
		return backend.Result{}, err
	}
	if c.cmd.Reboot {
		return c.reboot(ctx)
	}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		result, err := c.attempt(ctx)
		if err == nil || !c.sent || errors.Is(err, backend.ErrNotFound) {
			return result, err
		}
		lasting := errors.Is(err, backend.ErrPermanent) && !errors.Is(err, backend.ErrLoginRefused)
		if lasting || pause > firstPause && c.Clock.Now().After(c.cmd.Deadline) {
			// Not wrapped: it would claim that this call had no effect.
			return result, cmp.Or(ctx.Err(), errors.New(err.Error()))
		}
		if err := pauseAfter(ctx, err, pause); err != nil {
			return result, err
		}
	}
}

func pauseAfter(ctx context.Context, failure error, pause time.Duration) error {
	if errors.Is(failure, backend.ErrLoginRefused) {
		pause = loginPause
	}
	return sleep(ctx, pause)
}

// attempt starts the command if it may, and collects its result, in one session.
func (c *call) attempt(ctx context.Context) (backend.Result, error) {
	rec, err := c.exchange(ctx)
	if err != nil {
		return backend.Result{}, err
	}
	return rec.result(c.MaxOutput), nil
}

func (c *call) exchange(ctx context.Context) (record, error) {
	script := supervisorScript
	if c.cmd.File != nil {
		script = fileScript
	}
	s, g, err := c.open(ctx, c.cmd, script)
	if err != nil {
		return record{}, err
	}
	r, err := c.run(ctx, s, g)
	rec := record{reply: r, currentBoot: g.boot}
	// The shell of a file has exited, that of a reboot is about to, and one with
	// a survivor has a child that it cannot wait for.
	if err != nil || c.cmd.File != nil || c.cmd.Reboot || rec.has("survives") {
		s.close(ctx)
	} else {
		c.release(ctx, accountOf(c.cmd), s)
	}
	if err == nil && rec.has("forgotten") {
		err = fmt.Errorf("result of command %s: %w", c.cmd.Key, backend.ErrNotFound)
	}
	return rec, err
}

func (c *call) run(ctx context.Context, s *session, g greeting) (reply, error) {
	if g.found {
		c.sent, c.cmd.Machine = true, cmp.Or(c.cmd.Machine, unknownMachine)
		return c.send(ctx, s, request("collect"))
	}
	if err := c.bind(ctx, g); err != nil {
		return reply{}, err
	}
	// These are the records that it was bound to, so it has not started.
	c.sent = false
	switch {
	case c.exits >= maxStarts:
		return reply{}, fmt.Errorf("%w: %w", backend.ErrPermanent, c.lastExit)
	case c.cmd.File != nil:
		return c.putFile(ctx, s, g)
	case c.cmd.Reboot && g.boot == "":
		return reply{}, fmt.Errorf("%w: the node has no boot ID, so a reboot could not be proved", backend.ErrPermanent)
	}
	return c.send(ctx, s, c.startRequest(c.cmd, g.left))
}

// bind returns nil if a command that has no record may start on this machine.
func (c *call) bind(ctx context.Context, g greeting) error {
	if g.replaced {
		return fmt.Errorf("command %s on node %s: %w", c.cmd.Key, c.cmd.Node.ID, backend.ErrReplaced)
	}
	if c.cmd.Machine == "" && c.cmd.Bind != nil {
		if err := c.cmd.Bind(ctx, g.machine); err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w: storing the command's machine: %w", backend.ErrThrottled, err))
		}
	}
	c.cmd.Machine = g.machine
	return nil
}

// send makes a request after which the command may have started.
func (c *call) send(ctx context.Context, s *session, request string) (reply, error) {
	r, err := s.ask(ctx, request)
	c.sent = c.sent || !errors.Is(err, errRefused)
	if errors.Is(err, errExited) {
		c.exits++
		c.lastExit = err
	}
	return r, uncertain(ctx, err)
}
