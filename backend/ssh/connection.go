package ssh

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// connection is a login, which may be in progress.
type connection struct {
	to     *login
	key    string
	server *server
	hangUp context.CancelFunc
	// ready is closed once client or err is set.
	ready  chan struct{}
	client *ssh.Client
	err    error
	// opened counts the sessions that it has ever had.
	opened  atomic.Int64
	opening sync.Mutex

	// These are guarded by the pool's mutex. A retired connection takes no
	// more sessions, and ends with its last.
	sessions int
	retired  bool
}

// await waits for the login.
func (c *connection) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.ready:
		return c.err
	}
}

func (c *connection) open(ctx context.Context) (*ssh.Session, error) {
	if err := c.await(ctx); err != nil {
		return nil, err
	}
	// One at a time, so that a refusal says how many the server allows.
	c.opening.Lock()
	defer c.opening.Unlock()
	s, err := c.client.NewSession()
	if err == nil {
		c.opened.Add(1)
	}
	return s, err
}

// maintain logs in, then watches the connection until it is hung up, idle or dead.
func (p *pool) maintain(ctx context.Context, c *connection) {
	select {
	case <-ctx.Done():
		c.err = ctx.Err()
	case c.server.logins <- struct{}{}:
		c.client, c.err = p.dialer.dial(ctx, c.to, p.connect)
		<-c.server.logins
	}
	close(c.ready)
	defer p.retire(c, true)
	if c.err != nil {
		return
	}
	p.goroutines.Go(func() {
		<-ctx.Done()
		_ = c.client.Close()
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(p.dialer.timeout):
		}
		if p.retire(c, false) {
			return
		}
		silence := time.AfterFunc(p.dialer.timeout, c.hangUp)
		_, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
		if err != nil {
			return
		}
	}
}
