package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

var errHungUp = errors.New("the connection broke during login")

// dialer logs in to servers.
type dialer struct {
	keys    keyring
	hosts   *hostKeys
	connect func(ctx context.Context, network, address string) (net.Conn, error)
	timeout time.Duration
}

func newDialer(cfg Config) (*dialer, error) {
	keys, err := newKeyring(cfg)
	if err != nil {
		return nil, err
	}
	d := &dialer{keys: keys, hosts: newHostKeys(cfg.KnownHosts), connect: cfg.Dial, timeout: cmp.Or(cfg.Timeout, 15*time.Second)}
	if d.connect == nil {
		d.connect = new(net.Dialer).DialContext
	}
	if _, err := d.hosts.load(); err != nil {
		return nil, &fleetkit.FieldError{Field: "KnownHosts", Err: err}
	}
	return d, nil
}

// dial keeps trying a server that hangs up, as OpenSSH does at random while
// many clients are logging in.
func (d *dialer) dial(ctx context.Context, to login) (*ssh.Client, error) {
	check, err := d.hosts.load()
	if err != nil {
		return nil, err
	}
	byKey, byCertificate := algorithms(check, to.address)
	began := time.Now()
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		client, err := d.handshake(ctx, to, check, byKey)
		if refusal, ok := errors.AsType[*knownhosts.KeyError](err); ok && len(refusal.Want) > 0 {
			if client, err := d.handshake(ctx, to, check, byCertificate); err == nil {
				return client, nil
			}
		}
		if !errors.Is(err, errHungUp) || time.Since(began) >= d.timeout {
			return client, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(rand.N(pause)):
		}
	}
}

func (d *dialer) handshake(ctx context.Context, to login, check ssh.HostKeyCallback, algorithms []string) (*ssh.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	conn, err := d.connect(ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	inTime := context.AfterFunc(ctx, func() { _ = conn.Close() })
	c, channels, requests, err := ssh.NewClientConn(conn, to.address, &ssh.ClientConfig{
		User:              to.user,
		Auth:              []ssh.AuthMethod{d.keys.method(ctx)},
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(address string, _ net.Addr, key ssh.PublicKey) error {
			// The peer's address is not used, and a tunnel may have none.
			return d.hosts.explain(check(address, &net.TCPAddr{}, key), key)
		},
	})
	_, network := errors.AsType[net.Error](err)
	switch {
	case !inTime():
		return nil, fmt.Errorf("no login within %s", d.timeout)
	case err == nil:
		return ssh.NewClient(c, channels, requests), nil
	case network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("%w: %w", errHungUp, err)
	}
	return nil, fmt.Errorf("%w: %w", backend.ErrPermanent, err)
}
