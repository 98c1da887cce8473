//go:build unix

package ssh_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

type key struct {
	gossh.Signer
	private crypto.PrivateKey
	file    string
}

// rsaKey is slow to make, so servers share one.
var rsaKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func newKey(t testing.TB, kind string) key {
	t.Helper()
	k := key{file: filepath.Join(t.TempDir(), "id_"+kind)}
	var err error
	switch kind {
	case "rsa":
		k.private, err = rsaKey()
	case "ecdsa":
		k.private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	default:
		_, k.private, err = ed25519.GenerateKey(nil)
	}
	require.NoError(t, err)
	k.Signer, err = gossh.NewSignerFromKey(k.private)
	require.NoError(t, err)
	block, err := gossh.MarshalPrivateKey(k.private, "")
	require.NoError(t, err)
	write(t, k.file, string(pem.EncodeToMemory(block)))
	return k
}

func (k key) public() string { return string(gossh.MarshalAuthorizedKey(k.PublicKey())) }

func write(t testing.TB, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// server is OpenSSH on loopback, with a host key of each type and a certificate.
type server struct {
	dir, address    string
	hostKeys        map[string]key
	user, authority key
	// config logs in to it.
	config ssh.Config
}

func startServer(t testing.TB, options ...string) *server {
	t.Helper()
	s := &server{
		dir: t.TempDir(), hostKeys: map[string]key{},
		user: newKey(t, "ed25519"), authority: newKey(t, "ed25519"),
	}
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		s.hostKeys[kind] = newKey(t, kind)
		options = append(options, "HostKey "+s.hostKeys[kind].file)
	}
	cert := &gossh.Certificate{
		Key: s.hostKeys["ecdsa"].PublicKey(), CertType: gossh.HostCert,
		ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: gossh.CertTimeInfinity,
	}
	require.NoError(t, cert.SignCert(rand.Reader, s.authority))
	options = append(options,
		"HostCertificate "+write(t, s.dir+"/cert", string(gossh.MarshalAuthorizedKey(cert))),
		"AuthorizedKeysFile "+write(t, s.dir+"/authorized", s.user.public()))
	s.address = testenv.SSHD(t, s.dir, options...)
	s.config = ssh.Config{ConfigFile: "none", Dir: s.dir, KeyFiles: []string{s.user.file}, KnownHosts: []string{s.dir + "/known_hosts"}}
	s.trust(t, "", s.hostKeys["ed25519"])
	return s
}

// trust makes k the only entry in known_hosts.
func (s *server) trust(t testing.TB, marker string, k key) {
	t.Helper()
	write(t, s.config.KnownHosts[0], fmt.Sprintf("%s %s %s", marker, knownhosts.Normalize(s.address), k.public()))
}

func (s *server) executor(t testing.TB) *ssh.Executor {
	t.Helper()
	e, err := ssh.New(s.config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func (s *server) command(lines ...string) backend.Command {
	doc := backend.Shell(lines...)
	doc.Parameters["workingDirectory"] = []string{s.dir}
	return backend.Command{
		Key: strings.ToLower(rand.Text()), Node: target.Node{ID: "n1", Address: s.address},
		Document: doc, Deadline: time.Now().Add(time.Minute),
	}
}

// greet runs a command, and checks its output if it ran.
func (s *server) greet(t *testing.T, e *ssh.Executor) error {
	t.Helper()
	result, err := e.Execute(t.Context(), s.command(`echo "$FLEETKIT_NODE_ID"`))
	if err == nil {
		require.Equal(t, backend.Result{Output: "n1\n"}, result)
	}
	return err
}

// network makes connections that a test can break.
type network struct {
	// lag holds up each read, so that what a server sends arrives in bursts.
	lag   time.Duration
	mu    sync.Mutex
	links []*link
}

type link struct {
	net.Conn
	lag    time.Duration
	silent atomic.Bool
}

func (l *link) Read(p []byte) (int, error) {
	time.Sleep(l.lag)
	for {
		if n, err := l.Conn.Read(p); err != nil || !l.silent.Load() {
			return n, err
		}
	}
}

func (n *network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links = append(n.links, &link{Conn: conn, lag: n.lag})
	return n.links[len(n.links)-1], nil
}

func (n *network) each(do func(*link)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		do(l)
	}
}
