package shell

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// forgetPatience is how long Forget waits for a shell that runs the next
	// command, and commandPatience how long a command waits for a Forget.
	forgetPatience  = 5 * time.Second
	commandPatience = time.Second
)

// account is a user on a node. Its calls can take turns in one shell, which
// saves a session, several processes and, for another user, a call of sudo.
type account struct{ node, address, user string }

func accountOf(cmd backend.Command) account { return account{cmd.Node.ID, cmd.Node.Address, cmd.User} }

// keptSession is a session that stays open between calls.
type keptSession struct {
	*session
	// idle holds the time of the last release, while nobody uses the session.
	idle chan time.Time
	// forgetting means that it is in use, but only for a moment.
	forgetting atomic.Bool
}

// take returns an account's kept session, or nil if it is not free in time.
func (e *Executor) take(ctx context.Context, a account, patience time.Duration, forgetting bool) *session {
	value, ok := e.kept.Load(a)
	if !ok {
		return nil
	}
	k := value.(*keptSession)
	if k.forgetting.Load() {
		patience = max(patience, commandPatience)
	}
	select {
	case <-k.idle:
	default:
		select {
		case <-k.idle:
		case <-k.done:
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(patience):
			return nil
		}
	}
	k.forgetting.Store(forgetting)
	return k.session
}

// release keeps a session that is fit for another request, or closes it if the
// account has one already.
func (e *Executor) release(ctx context.Context, a account, s *session) {
	if e.Linger == 0 {
		s.close(ctx)
		return
	}
	value, present := e.kept.LoadOrStore(a, &keptSession{session: s, idle: make(chan time.Time, 1)})
	k := value.(*keptSession)
	if k.session != s {
		s.close(ctx)
		return
	}
	k.idle <- time.Now()
	if !present {
		go e.expire(a, k)
	}
}

// expire closes a kept session once it has been idle for Linger.
func (e *Executor) expire(a account, k *keptSession) {
	defer e.kept.CompareAndDelete(a, k)
	for expired := false; !expired; {
		select {
		case <-k.done:
			return
		case <-time.After(e.Linger / 2):
		}
		select {
		case released := <-k.idle:
			expired = time.Since(released) >= e.Linger
			if !expired {
				k.idle <- released
			}
		default:
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	k.close(ctx)
}
