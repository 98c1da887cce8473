package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/fleetkit/fleetkit/backend"
)

// connect opens the network connection of a login, through its jump host if it has one.
func (p *pool) connect(ctx context.Context, to *login) (net.Conn, error) {
	if to.jump == nil {
		return p.dialer.direct(ctx, to.network, to.address)
	}
	for {
		c, fresh, err := p.acquire(to.jump)
		if err != nil {
			return nil, err
		}
		p.goroutines.Done() // The caller is one of them already.
		if err := c.await(ctx); err != nil {
			p.release(c, nil)
			return nil, fmt.Errorf("jump host: %w", err)
		}
		conn, err := c.client.DialContext(ctx, "tcp", to.address)
		if err == nil {
			return &tunnel{conn, sync.OnceFunc(func() { p.release(c, nil) })}, nil
		}
		// A node that is down or slow says nothing against the jump host.
		refusal, answered := errors.AsType[*ssh.OpenChannelError](err)
		if answered || ctx.Err() != nil {
			p.release(c, nil)
		} else {
			p.release(c, err)
		}
		switch {
		case answered && refusal.Reason == ssh.Prohibited:
			return nil, fmt.Errorf("%w: the jump host does not allow forwarding: %w", backend.ErrPermanent, err)
		case answered || fresh || ctx.Err() != nil:
			return nil, err
		}
	}
}

// tunnel is a connection through a jump host, which it keeps in use.
type tunnel struct {
	net.Conn
	release func()
}

func (t *tunnel) Close() error {
	defer t.release()
	return t.Conn.Close()
}
