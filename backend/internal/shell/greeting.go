package shell

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// greeting is what a node says about itself and a key, before any request.
type greeting struct {
	// found means that the key has a record.
	found bool
	// boot changes at every restart, and is empty if the node cannot tell.
	boot string
	// machine names the directory of records, and includes boot: a disk image
	// copies the directory, and restoring one takes it back in time.
	machine string
	// left is the time until the command's deadline.
	left time.Duration
}

// replaced reports whether the command was bound to records that are not here.
func (g greeting) replaced(cmd backend.Command) bool {
	return !g.found && cmd.Machine != "" && cmd.Machine != g.machine
}

// open starts a session about a command, which knows records.sh and the given
// script. After an error nothing has been asked of the node.
func (e *Executor) open(ctx context.Context, cmd backend.Command, script string) (*session, greeting, error) {
	if err := ctx.Err(); err != nil {
		return nil, greeting{}, err
	}
	s := e.startSession(ctx, cmd.Node)
	r, err := e.greet(ctx, s, cmd, script)
	if errors.Is(err, errExited) {
		err = fmt.Errorf("%w: %w", backend.ErrPermanent, err)
	}
	if err == nil && len(r.words) != 4 {
		err = fmt.Errorf("%w: the node's /bin/sh is not a POSIX shell: it answered %q", backend.ErrPermanent, r.words)
	}
	if err != nil {
		s.close(ctx)
		return nil, greeting{}, err
	}
	id, boot := r.words[2], r.words[3]
	return s, greeting{found: r.words[1] == "found", boot: boot, machine: id + "/" + boot, left: e.Clock.Until(cmd.Deadline)}, nil
}

func (e *Executor) greet(ctx context.Context, s *session, cmd backend.Command, script string) (reply, error) {
	dir, fallback, prologue := e.Dir, e.Fallback, ""
	if cmd.User != "" {
		// The shell reads ahead, so what is meant for the next one must wait for this reply.
		if _, err := s.ask(ctx, switchUser(cmd.User, s.mark)); err != nil {
			return reply{}, err
		}
		// The user may have no home, and must not take over the directory of the login.
		fallback, prologue = true, "cd 2>/dev/null || cd /\n"
		if path.IsAbs(dir) {
			dir = path.Clean(dir) + "-" + cmd.User
		}
	}
	r, err := s.ask(ctx, prologue+"mark="+s.mark+"\n"+recordsScript+script+e.greetRequest(cmd, dir, fallback))
	if cmd.User != "" && errors.Is(err, errExited) {
		err = fmt.Errorf("cannot become %s with sudo, which must not ask for a password: %w", cmd.User, err)
	}
	return r, err
}

// switchUser replaces the shell with one of the given user, unless it is one.
func switchUser(user, mark string) string {
	return fmt.Sprintf(`{ exec 2>&1; printf '\n%%s switching\n' %s; [ "$(id -un)" = %s ] || exec sudo -n -H -u %[2]s -- /bin/sh; }`+"\n",
		mark, quote(user))
}
