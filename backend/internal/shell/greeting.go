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
	// found means that the key has a record, and replaced that it has none and
	// the command is bound to another machine.
	found, replaced bool
	// boot changes at every restart, and is empty if the node cannot tell.
	boot string
	// machine is the name to bind an unbound command to.
	machine string
	// left is the time until the command's deadline.
	left time.Duration
}

// open starts a session about a command, which knows records.sh and the given
// script, if it may start the command. After an error nothing has been asked of the node.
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
	return s, greeting{
		found: r.words[1] == "found", replaced: r.words[1] == "replaced",
		machine: r.words[2], boot: r.words[3], left: e.Clock.Until(cmd.Deadline),
	}, nil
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
	r, err := s.ask(ctx, prologue+"mark="+s.mark+"\n"+recordsScript+script+e.greetRequest(cmd, dir, fallback, script != "" && cmd.Machine == ""))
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
