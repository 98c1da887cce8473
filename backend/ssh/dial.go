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

	"github.com/fleetkit/fleetkit/backend"
)

var (
	errHungUp = errors.New("the connection broke during login")
	// errCertificate means that no known authority vouches for the host's certificate.
	errCertificate = errors.New("the host's certificate is not accepted")
)

// dialer logs in to servers.
type dialer struct {
	signers []ssh.Signer
	hosts   *knownHosts
	direct  func(ctx context.Context, network, address string) (net.Conn, error)
	timeout time.Duration
}

type connectFunc func(context.Context, *login) (net.Conn, error)

func newDialer(cfg Config) *dialer {
	d := &dialer{signers: cfg.Signers, hosts: newKnownHosts(cfg.KnownHosts), direct: cfg.Dial, timeout: cmp.Or(cfg.Timeout, 15*time.Second)}
	if d.direct == nil {
		d.direct = new(net.Dialer).DialContext
	}
	return d
}

// dial keeps trying a server that hangs up, as OpenSSH does at random while
// many clients are logging in.
func (d *dialer) dial(ctx context.Context, to *login, connect connectFunc) (*ssh.Client, error) {
	keys, err := d.hosts.load(to.knownHosts)
	if err != nil {
		return nil, err
	}
	host := keys.about(to.knownAs)
	began := time.Now()
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		client, err := d.handshake(ctx, to, connect, host)
		if errors.Is(err, errCertificate) && host.byAuthority && len(host.keyTypes) > 0 {
			host.byAuthority = false // It is also known by a key of its own.
			client, err = d.handshake(ctx, to, connect, host)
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

func (d *dialer) handshake(ctx context.Context, to *login, connect connectFunc, host knownHost) (*ssh.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	conn, err := connect(ctx, to)
	if err != nil {
		return nil, err
	}
	inTime := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var offered bool
	c, channels, requests, err := ssh.NewClientConn(conn, to.address, &ssh.ClientConfig{
		User: to.user,
		// The keys must be one method, because the client tries only the first of each kind.
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			signers, err := to.identity.signers(ctx, d.signers)
			offered = err == nil
			return signers, err
		})},
		HostKeyAlgorithms: host.algorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return host.verify(key) },
	})
	_, network := errors.AsType[net.Error](err)
	broken := network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case !inTime():
		return nil, fmt.Errorf("no login within %s", d.timeout)
	case err == nil:
		return ssh.NewClient(c, channels, requests), nil
	case broken && offered:
		// A machine that is booting does this. Quick retries would get us blocked.
		return nil, fmt.Errorf("the server hung up during authentication: %w", err)
	case broken:
		return nil, fmt.Errorf("%w: %w", errHungUp, err)
	case offered:
		return nil, fmt.Errorf("%w: %w", backend.ErrLoginRefused, err)
	}
	return nil, fmt.Errorf("%w: %w", backend.ErrPermanent, err)
}
