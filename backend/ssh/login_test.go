//go:build unix

package ssh_test

import (
	"context"
	"encoding/pem"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ssh"
)

func TestAHostIsAcceptedByWhicheverKeyIsKnown(t *testing.T) {
	s := startServer(t)
	for kind, k := range s.hostKeys {
		s.trust(t, "", k)
		require.NoError(t, s.greet(t, s.executor(t)), kind)
	}
	s.trust(t, "@cert-authority", s.authority)
	require.NoError(t, s.greet(t, s.executor(t)))
}

func TestAnUnverifiedHostGetsNothing(t *testing.T) {
	s := startServer(t)
	e := s.executor(t)
	for want, spoil := range map[string]func(){
		"not the one at": func() { s.trust(t, "", newKey(t, "ed25519")) },
		"is revoked": func() {
			entry := knownhosts.Normalize(s.address) + " " + s.hostKeys["ed25519"].public()
			write(t, s.config.KnownHosts[0], entry+"@revoked "+entry)
		},
		"add it to": func() { write(t, s.config.KnownHosts[0], "") },
	} {
		spoil()
		err := s.greet(t, e)
		require.ErrorIs(t, err, backend.ErrPermanent)
		assert.ErrorContains(t, err, want)
	}
	assert.NoDirExists(t, s.dir+"/commands")
	s.trust(t, "", s.hostKeys["ed25519"])
	assert.NoError(t, s.greet(t, e), "a changed file is read again")
}

func TestAReplacedKeyIsNoticedThoughTheFileKeepsItsSizeAndTime(t *testing.T) {
	s := startServer(t)
	trust := func(k key) {
		s.trust(t, "", k)
		require.NoError(t, os.Chtimes(s.config.KnownHosts[0], time.Time{}, time.Unix(1, 0)))
	}
	trust(s.hostKeys["ed25519"])
	e := s.executor(t)
	trust(newKey(t, "ed25519"))
	assert.ErrorIs(t, s.greet(t, e), backend.ErrPermanent)
}

func TestARefusedLoginIsPermanent(t *testing.T) {
	s := startServer(t)
	s.config.KeyFiles = []string{newKey(t, "ed25519").file}
	assert.ErrorIs(t, s.greet(t, s.executor(t)), backend.ErrPermanent)
}

func TestALoginIsRepeatedUntilTheTimeoutWhileTheServerHangsUp(t *testing.T) {
	t.Parallel()
	s, logins := startServer(t), 0
	s.config.Dial = func(context.Context, string, string) (net.Conn, error) {
		logins++
		ours, theirs := net.Pipe()
		go func() {
			_, _ = theirs.Read(make([]byte, 255))
			_ = theirs.Close()
		}()
		return ours, nil
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		require.ErrorIs(t, s.greet(t, s.executor(t)), backend.ErrUnreachable)
		assert.WithinRange(t, time.Now(), began.Add(15*time.Second), began.Add(17*time.Second))
		assert.Greater(t, logins, 5)
	})
}

func TestAnAccountWithNoShellIsPermanent(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"ForceCommand echo go away", "MaxSessions 0"} {
		s := startServer(t, option)
		s.config.Dial = (&network{lag: 20 * time.Millisecond}).dial // The session may be over before any input is sent.
		assert.ErrorIs(t, s.greet(t, s.executor(t)), backend.ErrPermanent, option)
	}
}

func TestTheDefaultsAreTheUsersKeysAgentAndKnownHosts(t *testing.T) {
	s := startServer(t)
	t.Setenv("HOME", s.dir)
	t.Setenv("SSH_AUTH_SOCK", "")
	s.config.KnownHosts[0] = s.dir + "/.ssh/known_hosts"
	s.trust(t, "", s.hostKeys["rsa"])
	s.config = ssh.Config{Dir: s.dir}
	_, err := ssh.New(s.config)
	require.ErrorContains(t, err, "no key to log in with")

	require.NoError(t, os.Rename(s.user.file, s.dir+"/.ssh/id_ed25519"))
	require.NoError(t, s.greet(t, s.executor(t)))

	require.NoError(t, os.Rename(newKey(t, "ed25519").file, s.dir+"/.ssh/id_ed25519"))
	t.Setenv("SSH_AUTH_SOCK", startAgent(t, s.user))
	require.NoError(t, s.greet(t, s.executor(t)))
}

func TestAnAgentsOtherKeysDoNotUseUpTheServersTries(t *testing.T) {
	s := startServer(t, "MaxAuthTries 3")
	a, b := newKey(t, "ed25519"), newKey(t, "ed25519")
	for _, c := range []struct {
		files []string
		held  []key
	}{
		{[]string{write(t, s.dir+"/id.pub", s.user.public())}, []key{a, b, newKey(t, "ed25519"), s.user}},
		{[]string{a.file, b.file}, []key{a, b, s.user}},
	} {
		s.config.KeyFiles, s.config.Agent = nil, startAgent(t, c.held...)
		s.config.ConfigFile = write(t, s.dir+"/config", "IdentityFile "+strings.Join(c.files, "\nIdentityFile "))
		assert.NoError(t, s.greet(t, s.executor(t)), c.files)
	}
}

func startAgent(t *testing.T, held ...key) (socket string) {
	t.Helper()
	keys := agent.NewKeyring()
	for _, k := range held {
		require.NoError(t, keys.Add(agent.AddedKey{PrivateKey: k.private}))
	}
	t.Chdir(t.TempDir()) // A socket's path must be short.
	l, err := new(net.ListenConfig).Listen(t.Context(), "unix", "agent")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = agent.ServeAgent(keys, conn)
			_ = conn.Close()
		}
	}()
	return "agent"
}

func TestBadConfigSaysWhatIsWrong(t *testing.T) {
	k, dir := newKey(t, "ed25519"), t.TempDir()
	locked, err := gossh.MarshalPrivateKeyWithPassphrase(k.private, "", []byte("secret"))
	require.NoError(t, err)
	for want, cfg := range map[string]ssh.Config{
		"has a passphrase":  {KeyFiles: []string{write(t, dir+"/locked", string(pem.EncodeToMemory(locked)))}},
		"not a private key": {KeyFiles: []string{write(t, dir+"/id.pub", k.public())}},
		"KnownHosts":        {KeyFiles: []string{k.file}, KnownHosts: []string{dir + "/missing"}},
		"Timeout":           {Timeout: -1},
	} {
		_, err := ssh.New(cfg)
		require.ErrorIs(t, err, fleetkit.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}
