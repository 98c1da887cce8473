package testenv

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy stands on loopback between clients and a [Postgres] server, as a
// network that is slow or down.
type Proxy struct {
	// URL connects through the proxy.
	URL string

	listener net.Listener
	server   string
	delay    atomic.Int64
	trips    atomic.Int64
	running  sync.WaitGroup

	mu    sync.Mutex
	down  bool
	conns map[net.Conn]struct{}
}

// Proxy starts a proxy that lasts until the test ends.
func (p *Postgres) Proxy(t testing.TB) *Proxy {
	t.Helper()
	proxy, err := p.StartProxy(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, proxy.Close()) })
	return proxy
}

// StartProxy starts a proxy outside a test. Close it.
func (p *Postgres) StartProxy(ctx context.Context) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	x := &Proxy{URL: postgresURL(listener.Addr().String()), listener: listener, server: "127.0.0.1:" + p.port, conns: map[net.Conn]struct{}{}}
	x.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			x.running.Go(func() { x.serve(context.WithoutCancel(ctx), client) })
		}
	})
	return x, nil
}

// SetDelay sets the time that the proxy adds to a round trip.
func (x *Proxy) SetDelay(d time.Duration) { x.delay.Store(int64(d)) }

// RoundTrips counts the times that a client has sent something after hearing
// from the server.
func (x *Proxy) RoundTrips() int64 { return x.trips.Load() }

// SetDown cuts every connection and refuses new ones, or stops doing so.
func (x *Proxy) SetDown(down bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.down = down
	if down {
		for conn := range x.conns {
			_ = conn.Close()
		}
	}
}

// Close stops the proxy.
func (x *Proxy) Close() error {
	err := x.listener.Close()
	x.SetDown(true)
	x.running.Wait()
	return err
}

func (x *Proxy) serve(ctx context.Context, client net.Conn) {
	x.mu.Lock()
	down := x.down
	x.conns[client] = struct{}{}
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.conns, client)
		_ = client.Close()
	}()
	if down {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", x.server)
	if err != nil {
		return
	}
	var answered atomic.Bool
	x.running.Go(func() {
		x.relay(server, client, func() time.Duration {
			if answered.Swap(false) {
				x.trips.Add(1)
			}
			return 0
		})
	})
	x.relay(client, server, func() time.Duration {
		answered.Store(true)
		return time.Duration(x.delay.Load())
	})
}

// relay copies until either side fails, and then closes to. It calls received
// for each piece, which it holds back for the time returned.
func (x *Proxy) relay(to, from net.Conn, received func() time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	x.running.Go(func() {
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(received())}
		}
	})
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
