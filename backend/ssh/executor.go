package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/benbjohnson/clock"
	"golang.org/x/crypto/ssh"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/internal/shell"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/target"
)

// defaultReboot restarts a node. An ordinary user's PATH may lack the program.
const defaultReboot = `PATH=$PATH:/usr/sbin:/sbin
if [ "$(id -u)" = 0 ]; then reboot; else sudo -n reboot; fi`

// linger is ample for a caller to store a result, forget it, and send the next step.
const linger = 2 * time.Second

// Config configures an [Executor]. Every field is optional. As with ssh's
// command line, what is set here comes before the configuration file.
type Config struct {
	// ConfigFile is an OpenSSH client configuration, which New reads. The
	// default is ~/.ssh/config, if there is one, and "none" reads nothing.
	//
	// These directives are honoured: Host, Match (all, host, originalhost, user
	// and localuser), Include, HostName, User, Port, AddressFamily, ProxyJump,
	// IdentityFile, CertificateFile, IdentitiesOnly, IdentityAgent, HostKeyAlias,
	// UserKnownHostsFile and GlobalKnownHostsFile. It is an error for a node to
	// have ProxyCommand, CanonicalizeHostname, BindAddress, BindInterface,
	// RemoteCommand or RevokedHostKeys, or to depend on another kind of Match.
	// The rest are ignored.
	ConfigFile string
	// ForNode returns a node's own settings. It is called for each session, from
	// many goroutines.
	ForNode func(node target.Node) NodeConfig

	// User logs in where a node's address names nobody. The default is the
	// configuration file's, then the current user.
	User string
	// ProxyJump lists jump hosts, as [user@]host[:port] separated by commas, or
	// is "none". Nodes share one connection to each, which is made again if it drops.
	ProxyJump string

	// KeyFiles, Signers and Agent are the keys to log in with, tried in that
	// order. If all are empty, the keys are the configuration file's or those of
	// ~/.ssh/id_ed25519, id_ecdsa and id_rsa that need no passphrase, then the
	// agent at SSH_AUTH_SOCK. Files are read at each login, and a certificate in
	// FILE-cert.pub is offered before its key.
	KeyFiles []string
	// Signers holds keys that are in memory, and certificates.
	Signers []ssh.Signer
	// Agent is the path of an SSH agent's socket.
	Agent string

	// KnownHosts lists the known_hosts files that vouch for nodes. A file is
	// read again when it changes. The default is the configuration file's, or
	// ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts, of which one must exist.
	KnownHosts []string

	// Dial opens the network connection to a node, or to its first jump host.
	// The default is a plain TCP dial.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Timeout is how long a node may take to accept a login, or to answer a
	// keepalive, and is the time between keepalives. The default is 15 seconds.
	Timeout time.Duration

	// Dir is where a node records its commands, in the subdirectory "commands".
	// A relative path starts from the home of the command's user. An absolute
	// one gets "-USER" added for a command that names its user. It should survive
	// a reboot. The default is ".fleetkit" or, while that is full or read-only,
	// a private directory in /var/tmp, /tmp or /dev/shm.
	Dir string
	// MaxOutput is how many bytes to keep from the end of a command's output.
	// The default is 8 KiB, and the most is 16 MiB.
	MaxOutput int
	// StopTimeout is how long a script that is stopped has between SIGTERM and
	// SIGKILL. The default is 5 seconds.
	StopTimeout time.Duration
	// RebootCommand is the script that restarts a node. The default runs reboot,
	// through sudo unless the user is root.
	RebootCommand string
	// Clock is the clock that deadlines are given by. The default is real time.
	Clock clock.Clock
}

// NodeConfig is one node's settings. An empty field leaves that of the [Config].
type NodeConfig struct {
	// Address replaces the node's own.
	Address   string
	User      string
	ProxyJump string
	// KeyFiles are tried before the others.
	KeyFiles []string
	// HostKeyAlias is the name under which known_hosts, or the host's
	// certificate, has the node. With the node's ID here, no command can reach
	// another machine that has taken over the address.
	HostKeyAlias string
}

// Executor runs [backend.ShellScript] documents over SSH, with every
// [backend.Feature]. A script finds its node's ID in FLEETKIT_NODE_ID.
//
// A node that cannot be connected to is [backend.ErrUnreachable]. A bad address
// and an unknown or changed host key are [backend.ErrPermanent], and a refused
// login is [backend.ErrLoginRefused].
type Executor struct {
	shell.Interface
	router *router
	pool   *pool
}

// New validates cfg and reads its files. It connects to nothing.
func New(cfg Config) (*Executor, error) {
	cfg.KeyFiles, cfg.Signers, cfg.KnownHosts = slices.Clone(cfg.KeyFiles), slices.Clone(cfg.Signers), slices.Clone(cfg.KnownHosts)
	r, err := newRouter(cfg)
	d := newDialer(cfg)
	err = cmp.Or(
		check.That(cfg.Timeout >= 0, "Timeout", "must not be negative"),
		check.Under("ConfigFile", err),
		checkKeys(cfg, r.file),
		check.Under("KnownHosts", d.hosts.check(r.file)))
	if err != nil {
		return nil, err
	}
	e := &Executor{router: r, pool: newPool(d)}
	e.Interface, err = shell.New(shell.Config{
		Transport: e.runShell, Dir: cmp.Or(cfg.Dir, ".fleetkit"), Fallback: cfg.Dir == "", Linger: linger,
		MaxOutput: cfg.MaxOutput, StopTimeout: cfg.StopTimeout, Reboot: cmp.Or(cfg.RebootCommand, defaultReboot), Clock: cfg.Clock,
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
	to, err := e.router.route(node)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrPermanent, err)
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
		if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Signal() == "" {
			return nil
		}
		return err
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backend.ErrPermanent):
		return fmt.Errorf("ssh %s: %w", to, err)
	}
	return fmt.Errorf("ssh %s: %w: %w", to, backend.ErrUnreachable, err)
}
