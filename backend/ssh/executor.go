package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/benbjohnson/clock"
	"golang.org/x/crypto/ssh"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/internal/shell"
	"github.com/fleetkit/fleetkit/target"
)

// Config configures an [Executor]. Every field is optional.
type Config struct {
	// User logs in where a node's address names nobody. The default is the
	// current user.
	User string

	// KeyFiles, Signers and Agent are the keys to log in with, tried in that
	// order. If all are empty, the keys are those of ~/.ssh/id_ed25519, id_ecdsa
	// and id_rsa that need no passphrase, then the agent at SSH_AUTH_SOCK.
	KeyFiles []string
	// Signers holds keys that are in memory, and certificates.
	Signers []ssh.Signer
	// Agent is the path of an SSH agent's socket.
	Agent string

	// KnownHosts lists the known_hosts files that vouch for nodes. A file is
	// read again when it changes. The default is ~/.ssh/known_hosts and
	// /etc/ssh/ssh_known_hosts, of which one must exist.
	KnownHosts []string

	// Dial opens the network connection, for instance through a jump host. The
	// default is a plain TCP dial.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Timeout is how long a node may take to accept a login, or to answer a
	// keepalive, and is the time between keepalives. The default is 15 seconds.
	Timeout time.Duration

	// Dir is where a node records its commands, in the subdirectory "commands".
	// A relative path starts from the user's home. It should survive a reboot.
	// The default is ".fleetkit".
	Dir string
	// MaxOutput is how many bytes to keep from the end of a command's output.
	// The default is 8 KiB, and the most is 16 MiB.
	MaxOutput int
	// Clock is the clock that deadlines are given by. The default is real time.
	Clock clock.Clock
}

// Executor runs [backend.ShellScript] documents over SSH. A script finds its
// node's ID in FLEETKIT_NODE_ID.
//
// A node that cannot be connected to is [backend.ErrUnreachable]. A bad
// address, an unknown or changed host key and a refused login are
// [backend.ErrPermanent].
type Executor struct {
	backend.Resumer
	user string
	pool *pool
}

// New validates cfg and reads its keys. It connects to nothing.
func New(cfg Config) (*Executor, error) {
	if cfg.Timeout < 0 {
		return nil, fleetkit.Invalid("Timeout", "must not be negative")
	}
	if cfg.User == "" {
		// Without one, each address must name its user.
		if current, err := user.Current(); err == nil {
			cfg.User = current.Username
		}
	}
	d, err := newDialer(cfg)
	if err != nil {
		return nil, err
	}
	e := &Executor{user: cfg.User, pool: newPool(d)}
	e.Resumer, err = shell.New(shell.Config{
		Transport: e.runShell, Dir: cmp.Or(cfg.Dir, ".fleetkit"), MaxOutput: cfg.MaxOutput, Clock: cfg.Clock,
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Close closes every connection. Calls in progress and later calls fail;
// commands carry on, and another Executor can resume them.
func (e *Executor) Close() error {
	e.pool.close()
	return nil
}

func (e *Executor) runShell(ctx context.Context, node target.Node, stdin io.Reader, stdout io.Writer) error {
	to, err := parseAddress(node.Address, e.user)
	if err != nil {
		return fmt.Errorf("%w: Address %q of node %q: %w", backend.ErrPermanent, node.Address, node.ID, err)
	}
	err = e.pool.session(ctx, to, func(s *ssh.Session) error {
		s.Stdout = stdout
		// With s.Stdin, a shell that exits without reading would look like a lost connection.
		pipe, err := s.StdinPipe()
		if err == nil {
			// This is all that the login shell parses, so it can be any shell.
			err = s.Start("exec /bin/sh")
		}
		if err == nil {
			go shell.Feed(pipe, stdin)
			err = s.Wait()
		}
		if _, exited := errors.AsType[*ssh.ExitError](err); exited {
			return nil
		}
		return err
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backend.ErrPermanent):
		return fmt.Errorf("ssh %s@%s: %w", to.user, to.address, err)
	}
	return fmt.Errorf("ssh %s@%s: %w: %w", to.user, to.address, backend.ErrUnreachable, err)
}

// login is an account on a server.
type login struct{ user, address string }

func parseAddress(address, user string) (login, error) {
	if i := strings.LastIndex(address, "@"); i >= 0 {
		user, address = address[:i], address[i+1:]
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "22"
	}
	_, notIP := netip.ParseAddr(host)
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || n == 0 || user == "" || host == "" || notIP != nil && strings.ContainsAny(host, ":/ \t\r\n") {
		return login{}, errors.New("want [user@]host[:port]")
	}
	// known_hosts holds names in lower case.
	if notIP != nil {
		host = strings.ToLower(host)
	}
	return login{user, net.JoinHostPort(host, port)}, nil
}
