package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// maxSessions and maxLogins are under OpenSSH's defaults for MaxSessions
	// and MaxStartups, which are both 10.
	maxSessions = 8
	maxLogins   = 4
	// maxIdle keeps a rollout over many nodes from holding a socket for each.
	maxIdle = 64
)

var errClosed = fmt.Errorf("%w: the executor is closed", backend.ErrPermanent)

// pool shares connections between sessions.
type pool struct {
	dialer     *dialer
	goroutines sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	servers map[string]*server
	// idle holds the connections that have no session, oldest first.
	idle []*connection
}

// server is the connections to one address.
type server struct {
	name        string
	connections []*connection
	// room is how many sessions a connection is given.
	room   int
	logins chan struct{}
}

func newPool(d *dialer) *pool { return &pool{dialer: d, servers: map[string]*server{}} }

// session calls use with a new session. It returns when ctx ends, even if the
// connection is silently dead.
func (p *pool) session(ctx context.Context, to *login, use func(*ssh.Session) error) error {
	for {
		c, fresh, err := p.acquire(to)
		if err != nil {
			return err
		}
		var opened bool
		done := make(chan error, 1)
		go func() {
			defer p.goroutines.Done()
			s, err := c.open(ctx)
			opened = err == nil
			if opened {
				stop := context.AfterFunc(ctx, func() { _ = s.Close() })
				err = use(s)
				stop()
				_ = s.Close()
			}
			done <- err
		}()
		select {
		case <-ctx.Done():
			// The server counts the session until its command ends.
			p.release(c, ctx.Err())
			return ctx.Err()
		case err = <-done:
			p.release(c, err)
		}
		if opened || ctx.Err() != nil || c.err != nil {
			return err
		}
		// The connection was full, or had died unnoticed. That is worth another
		// try, unless it was made for this session and got no other.
		if fresh && c.opened.Load() == 0 {
			if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
				return fmt.Errorf("%w: the server allows no session: %w", backend.ErrPermanent, refusal)
			}
			return err
		}
	}
}

// acquire reserves a session on a connection, and says whether that is new.
// The caller must mark one of the pool's goroutines as done.
func (p *pool) acquire(to *login) (c *connection, fresh bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false, errClosed
	}
	p.goroutines.Add(1)
	// Behind different jump hosts, one address may be different servers.
	name, key := to.address+" "+to.jump.key(), to.key()
	s := p.servers[name]
	if s == nil {
		s = &server{name: name, room: maxSessions, logins: make(chan struct{}, maxLogins)}
		p.servers[name] = s
	}
	for _, c := range s.connections {
		if c.key == key && !c.retired && (to.tunnel || c.sessions < s.room) {
			c.sessions++
			p.idle = without(p.idle, c)
			return c, false, nil
		}
	}
	ctx, hangUp := context.WithCancel(context.Background())
	c = &connection{to: to, key: key, server: s, hangUp: hangUp, ready: make(chan struct{}), sessions: 1}
	s.connections = append(s.connections, c)
	p.goroutines.Go(func() { p.maintain(ctx, c) })
	return c, true, nil
}

// release gives back a reservation, and retires the connection if it failed.
func (p *pool) release(c *connection, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.sessions--
	c.retired = c.retired || failure != nil
	if _, full := errors.AsType[*ssh.OpenChannelError](failure); full {
		c.server.room = max(1, min(c.server.room, int(c.opened.Load())))
	}
	switch {
	case c.sessions > 0:
	case c.retired:
		p.drop(c)
	default:
		p.idle = append(p.idle, c)
		if len(p.idle) > maxIdle {
			p.drop(p.idle[0])
		}
	}
}

// drop ends a connection. The caller holds the mutex.
func (p *pool) drop(c *connection) {
	c.retired = true
	c.hangUp()
	p.idle = without(p.idle, c)
	c.server.connections = without(c.server.connections, c)
	if len(c.server.connections) == 0 && p.servers[c.server.name] == c.server {
		delete(p.servers, c.server.name)
	}
}

// retire takes a connection out of use if it is idle or broken, and says whether it did.
func (p *pool) retire(c *connection, broken bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !broken && c.sessions > 0 {
		return false
	}
	p.drop(c)
	return true
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	for _, s := range p.servers {
		for _, c := range s.connections {
			c.hangUp()
		}
	}
	p.mu.Unlock()
	p.goroutines.Wait()
}

func without(list []*connection, c *connection) []*connection {
	return slices.DeleteFunc(list, func(other *connection) bool { return other == c })
}
