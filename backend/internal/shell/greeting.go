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

// open returns a session that has greeted a command. script is the one that may
// start it, or empty. After an error nothing has been asked of the node.
func (e *Executor) open(ctx context.Context, cmd backend.Command, script string) (*session, greeting, error) {
	verb := "binding=" + flag(script != "" && cmd.Machine == "") + "; greet"
	s, r, err := e.begin(ctx, e.take(ctx, accountOf(cmd), 0, false), cmd, script, verb)
	if err != nil {
		return nil, greeting{}, err
	}
	if len(r.words) != 4 {
		s.close(ctx)
		return nil, greeting{}, fmt.Errorf("%w: the node's /bin/sh is not a POSIX shell: it answered %q", backend.ErrPermanent, r.words)
	}
	return s, greeting{
		found: r.words[1] == "found", replaced: r.words[1] == "replaced",
		machine: r.words[2], boot: r.words[3], left: e.Clock.Until(cmd.Deadline),
	}, nil
}

// begin makes a first request about a command, in a kept session or, if that is
// nil or has died, in a new one.
func (e *Executor) begin(ctx context.Context, kept *session, cmd backend.Command, script, verb string) (*session, reply, error) {
	if kept != nil {
		r, err := kept.ask(ctx, kept.load(script)+e.keyRequest(cmd, verb))
		if err == nil {
			return kept, r, nil
		}
		kept.close(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, reply{}, err
	}
	s := e.startSession(ctx, cmd.Node)
	r, err := s.logIn(ctx, cmd.User, s.load(recordsScript)+s.load(script)+e.keyRequest(cmd, verb))
	if err == nil {
		return s, r, nil
	}
	s.close(ctx)
	if errors.Is(err, errExited) {
		err = fmt.Errorf("%w: %w", backend.ErrPermanent, err)
	}
	return nil, r, err
}

// logIn makes a new session's first request, as the given user if there is one.
func (s *session) logIn(ctx context.Context, user, request string) (reply, error) {
	request = "mark=" + s.mark + "\n" + request
	if user == "" {
		return s.ask(ctx, request)
	}
	// The shell reads ahead, so what is meant for the next one must wait for this reply.
	const switchUser = `{ exec 2>&1; printf '\n%%s switching\n' %s; [ "$(id -un)" = %s ] || exec sudo -n -H -u %[2]s -- /bin/sh; }` + "\n"
	if _, err := s.ask(ctx, fmt.Sprintf(switchUser, s.mark, quote(user))); err != nil {
		return reply{}, err
	}
	r, err := s.ask(ctx, "cd 2>/dev/null || cd /\n"+request)
	if errors.Is(err, errExited) {
		err = fmt.Errorf("cannot become %s with sudo, which must not ask for a password: %w", user, err)
	}
	return r, err
}

// directory says where a command's records are, and whether others may stand in.
func (e *Executor) directory(cmd backend.Command) (dir string, fallback bool) {
	// Another user may have no home, and must not take over the directory of the login.
	if cmd.User != "" && path.IsAbs(e.Dir) {
		return path.Clean(e.Dir) + "-" + cmd.User, true
	}
	return e.Dir, e.Fallback || cmd.User != ""
}
