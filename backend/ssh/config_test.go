//go:build unix

package ssh_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

const sampleConfig = `# Comment
Include conf.d/*
Host web?	"db"  # Comment
  HostName=%h.Example
  User "deploy"
Match host *.example user deploy
	Port 2222
Match originalhost old,older !user root
	HostName legacy
Match exec "on-vpn" host vpn
	User remote
Match final all
	Compression yes
Host proxied
	ProxyCommand nc %h %p
Host bound
	BindAddress 10.0.0.1
Host token
	IdentityFile ~/%C
Host loop
	ProxyJump loop
Host far
	ProxyJump me@first:1,second
Host 'quoted' web#1
	User 'a b'\ c#d # Comment
Match originalhost UPPER
	User upper
Host inner
	ProxyJump %r@gate.%h
	UserKnownHostsFile ~/%k
Host direct
	ProxyJump None
Host * !nobody
	User fallback
	CanonicalizeHostname no
`

func TestTheConfigurationFileSaysWhereAndAsWhom(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	write(t, home+"/.ssh/conf.d/a", "Host included\nHostName ::1\nUser a")
	write(t, home+"/.ssh/conf.d/.a.old", "User stale")
	for _, text := range []string{sampleConfig, "\uFEFF" + strings.ReplaceAll(sampleConfig, "\n", "\r\n")} {
		write(t, home+"/.ssh/config", text)
		s := &server{config: ssh.Config{
			KeyFiles: []string{newKey(t, "ed25519").file}, KnownHosts: []string{write(t, home+"/known", "")},
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				return nil, errors.New("dialled " + address)
			},
			ForNode: func(node target.Node) ssh.NodeConfig {
				return map[string]ssh.NodeConfig{"own": {Address: "proxied", User: "own", ProxyJump: "none"}}[node.Address]
			},
		}}
		e := s.executor(t)
		for address, want := range map[string]string{
			"web1":     "ssh deploy@web1.example:2222:",
			"db":       "ssh deploy@db.example:2222:",
			"web":      "ssh fallback@web:22:",
			"me@web1":  "ssh me@web1.example:22:",
			"web1:3":   "ssh deploy@web1.example:3:",
			"me@older": "ssh me@legacy:22:",
			"root@old": "ssh root@old:22:",
			"included": "ssh a@[::1]:22:",
			"own":      "ssh own@proxied:22:",
			"far":      "through fallback@second:22 through me@first:1: unreachable: jump host: jump host: dialled first:1",
			"quoted":   "ssh a b c#d@quoted:22:",
			"Upper":    "ssh upper@upper:22:",
			"me@inner": "ssh me@inner:22 through me@gate.inner:22:",
			"direct":   "ssh fallback@direct:22:",
			"vpn":      "config:11: User depends on Match exec, which is not supported",
			"proxied":  "ProxyCommand, which is not supported",
			"bound":    "config:17: BindAddress is not supported",
			"token":    "%C",
			"loop":     "leads to itself",
		} {
			s.address = address
			assert.ErrorContains(t, s.greet(t, e), want)
		}
	}
}

func TestAPanicInForNodeFailsOnlyTheCall(t *testing.T) {
	s := &server{config: ssh.Config{
		ConfigFile: "none", KnownHosts: []string{write(t, t.TempDir()+"/known", "")},
		ForNode: func(target.Node) ssh.NodeConfig { panic("no such node") },
	}}
	assert.ErrorContains(t, s.greet(t, s.executor(t)), "panic: no such node")
}

func TestABadConfigurationFileIsRefused(t *testing.T) {
	name := t.TempDir() + "/config"
	for text, want := range map[string]string{"Host a\nUser\n": "config:2", "Include " + name: "nested"} {
		_, err := ssh.New(ssh.Config{ConfigFile: write(t, name, text)})
		require.ErrorIs(t, err, fleetkit.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestALoginByAliasWithACertificateBesideItsKey(t *testing.T) {
	t.Parallel()
	authority, user := newKey(t, "ed25519"), newKey(t, "ed25519")
	s := startServer(t, "TrustedUserCAKeys "+write(t, t.TempDir()+"/ca", authority.public()), "AuthorizedPrincipalsFile "+write(t, t.TempDir()+"/names", "ops\n"))
	host, port, err := net.SplitHostPort(s.address)
	require.NoError(t, err)
	s.address, s.config = "web", ssh.Config{Dir: s.dir, ConfigFile: write(t, s.dir+"/config", fmt.Sprintf(
		"Host web\nHostName %s\nPort %s\nIdentityFile %s\nIdentityAgent none\nHostKeyAlias i-1\nUserKnownHostsFile %q\n",
		host, port, user.file, write(t, s.dir+"/my hosts", "i-1 "+s.hostKeys["rsa"].public())))}
	e := s.executor(t)
	require.ErrorIs(t, s.greet(t, e), backend.ErrLoginRefused)

	cert := &gossh.Certificate{Key: user.PublicKey(), CertType: gossh.UserCert, ValidPrincipals: []string{"ops"}, ValidBefore: gossh.CertTimeInfinity}
	require.NoError(t, cert.SignCert(rand.Reader, authority))
	write(t, user.file+"-cert.pub", string(gossh.MarshalAuthorizedKey(cert)))
	assert.NoError(t, s.greet(t, e), "a new certificate is picked up")
}

func TestAJumpHostIsSharedAndDialledAgainWhenItDrops(t *testing.T) {
	t.Parallel()
	s, jump, wires := startServer(t), startServer(t), new(network)
	s.config.ProxyJump, s.config.Dial = jump.address, wires.dial
	s.config.KeyFiles = append(s.config.KeyFiles, jump.user.file)
	s.config.KnownHosts = append(s.config.KnownHosts, jump.config.KnownHosts...)
	e := s.executor(t)
	script, release := s.held(t)
	go func() {
		defer release()
		s.awaitFile(t, "runs", 1)
		down := s.command("true")
		down.Node.Address = testenv.FreeAddress(t)
		_, err := e.Resume(t.Context(), down)
		assert.ErrorIs(t, err, backend.ErrUnreachable)
		wires.each(func(l *link) { _ = l.Close() })
	}()
	result, err := e.Execute(t.Context(), s.command(script...))
	require.NoError(t, err)
	assert.Equal(t, backend.Result{Output: "done\n"}, result)
	s.awaitFile(t, "runs", 1)
	require.Len(t, wires.links, 2)
	assert.Equal(t, jump.address, wires.links[1].RemoteAddr().String())
}

func TestAHostKnownByAnAuthorityTakesOneHandshake(t *testing.T) {
	t.Parallel()
	s, wires := startServer(t), new(network)
	s.config.Dial = wires.dial
	write(t, s.config.KnownHosts[0], "# ours\n@cert-authority * "+s.authority.public())
	require.NoError(t, s.greet(t, s.executor(t)))
	assert.Len(t, wires.links, 1)

	require.NoError(t, os.Truncate(s.dir+"/authorized", 0))
	require.ErrorIs(t, s.greet(t, s.executor(t)), backend.ErrLoginRefused)
	assert.Len(t, wires.links, 2)
}

func TestAKnownKeyWillDoWhenTheCertificateIsAnotherAuthoritys(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	stranger := "@cert-authority * " + newKey(t, "ed25519").public()
	write(t, s.config.KnownHosts[0], stranger)
	require.ErrorContains(t, s.greet(t, s.executor(t)), "certificate is not accepted")
	write(t, s.config.KnownHosts[0], stranger+"127.0.0.1 "+s.hostKeys["rsa"].public())
	assert.NoError(t, s.greet(t, s.executor(t)))
}
