package ssh_test

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

// machine is a node with several users, and an executor that logs in as deploy.
type machine struct {
	*testenv.Machine
	*ssh.Executor
	t *testing.T
}

func startMachine(t *testing.T, cfg ssh.Config) machine {
	t.Parallel()
	m := testenv.StartMachine(t)
	cfg.User, cfg.ConfigFile, cfg.RebootCommand = "deploy", "none", testenv.RebootMachine
	cfg.KeyFiles, cfg.KnownHosts = []string{m.KeyFile}, []string{m.KnownHosts}
	return machine{m, (&server{config: cfg}).executor(t), t}
}

func (m machine) command(user string, lines ...string) backend.Command {
	return backend.Command{
		Key: strings.ToLower(rand.Text()), Node: target.Node{ID: "n1", Address: m.Address}, User: user,
		Document: backend.Shell(lines...), Deadline: time.Now().Add(2 * time.Minute),
	}
}

func (m machine) resume(cmd backend.Command) backend.Result {
	m.t.Helper()
	result, err := m.Resume(m.t.Context(), cmd)
	require.NoError(m.t, err)
	return result
}

// interruptOnceStarted stops a script when it has written to /home/deploy/started.
func (m machine) interruptOnceStarted(cmd backend.Command) backend.Result {
	go func() {
		assert.Eventually(m.t, func() bool { return m.Read("deploy/started") != "" }, time.Minute, 10*time.Millisecond)
		_ = m.Interrupt(m.t.Context(), cmd)
	}()
	return m.resume(cmd)
}

func TestACommandRunsAsAnotherUser(t *testing.T) {
	m := startMachine(t, ssh.Config{})
	for user, want := range map[string]string{"": "deploy /home/deploy", "deploy": "deploy /home/deploy", "root": "root /home/root", "app": "app /"} {
		assert.Equal(t, backend.Result{Output: want + "\n"}, m.resume(m.command(user, `echo $(id -un) $PWD`)))
	}
	cmd := m.command("root", "true")
	cmd.Node.Address = "app@" + m.Address
	_, err := m.Resume(t.Context(), cmd)
	require.ErrorIs(t, err, backend.ErrPermanent)
	assert.ErrorContains(t, err, "cannot become root with sudo")
	assert.ErrorContains(t, err, "a password is required")
}

const stubborn = `trap "" TERM; echo >/home/deploy/started; until [ -e /home/finish ]; do sleep 0.05; done`

func TestRootsScriptIsReallyStopped(t *testing.T) {
	m := startMachine(t, ssh.Config{StopTimeout: time.Second / 4})
	assert.Equal(t, backend.Result{ExitCode: 137, Interrupted: true}, m.interruptOnceStarted(m.command("root", stubborn)))
}

func TestAStopReachesTheSessionThatSuMakes(t *testing.T) {
	m := startMachine(t, ssh.Config{StopTimeout: time.Second / 4})
	assert.False(t, m.interruptOnceStarted(m.command("root", "su deploy -c '"+stubborn+"'")).StillRunning)
	assert.NotContains(t, m.resume(m.command("root", "cat /proc/[0-9]*/cmdline")).Output, "/home/finish")
}

func TestSudoPassesTheStopOn(t *testing.T) {
	m := startMachine(t, ssh.Config{StopTimeout: time.Minute})
	result := m.interruptOnceStarted(m.command("", `sudo sh -c 'echo >started; exec sleep 100'`, "true"))
	assert.True(t, result.Interrupted)
	assert.False(t, result.StillRunning)
	assert.NotContains(t, m.resume(m.command("root", "cat /proc/[0-9]*/cmdline")).Output, "sleep\x00100")
}

func TestWhatSurvivesUnderSudoIsReported(t *testing.T) {
	m := startMachine(t, ssh.Config{StopTimeout: time.Second / 4})
	cmd := m.command("", "exec sudo sh -c '"+stubborn+"'")
	assert.True(t, m.interruptOnceStarted(cmd).StillRunning)
	require.NoError(t, m.Forget(t.Context(), cmd))
	assert.True(t, m.resume(cmd).StillRunning)
	write(t, m.Dir+"/finish", "")
	require.Eventually(t, func() bool { return !m.resume(cmd).StillRunning }, time.Minute, 50*time.Millisecond)
	assert.True(t, m.resume(cmd).Interrupted)
}

func TestAFullOrReadOnlyHomeDoesNotLockUsOut(t *testing.T) {
	m := startMachine(t, ssh.Config{})
	require.Zero(t, m.resume(m.command("root", "mount -t tmpfs -o size=256k,uid=61001 tmpfs /home/deploy")))
	fill := m.command("", "cat /dev/zero >big")
	require.Equal(t, 1, m.resume(fill).ExitCode)
	m.resume(m.command("root", "cat /dev/zero >>/home/deploy/big"))
	remove := m.command("", "rm big && echo removed")
	assert.Equal(t, backend.Result{Output: "removed\n"}, m.resume(remove))
	assert.Equal(t, backend.Result{Output: "removed\n"}, m.resume(remove), "its record is found though the home has room again")

	require.Zero(t, m.resume(m.command("root", "mount -t tmpfs -o ro tmpfs /home/deploy")))
	assert.Equal(t, backend.Result{Output: "hello\n"}, m.resume(m.command("", "echo hello")))
}

func TestAFileGetsItsOwner(t *testing.T) {
	m := startMachine(t, ssh.Config{})
	put := func(file backend.File, content string) {
		file.Path = "/home/app.conf"
		file.Open = func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
		cmd := m.command("root")
		cmd.File = &file
		require.Equal(t, backend.Result{Output: "written\n"}, m.resume(cmd))
		assert.Equal(t, "app deploy 640\n"+content, m.resume(m.command("app", "stat -c '%U %G %a' /home/app.conf; cat /home/app.conf")).Output)
	}
	put(backend.File{Owner: "app", Group: "deploy", Mode: 0o640}, "one")
	put(backend.File{}, "two")
}

func TestTheLargestFileIsStreamed(t *testing.T) {
	testenv.Long(t)
	m := startMachine(t, ssh.Config{})
	source := write(t, t.TempDir()+"/sparse", "start")
	require.NoError(t, os.Truncate(source, backend.MaxFileSize))
	cmd := m.command("root")
	cmd.Deadline = time.Now().Add(10 * time.Minute)
	cmd.File = &backend.File{Path: "/home/large", Open: func(context.Context) (io.ReadCloser, error) { return os.Open(source) }}
	require.Equal(t, backend.Result{Output: "written\n"}, m.resume(cmd))
	assert.Equal(t, "1073741824\n", m.resume(m.command("", "stat -c %s /home/large")).Output)
}

func TestARebootIsWaitedForAndHappensOnce(t *testing.T) {
	m := startMachine(t, ssh.Config{})
	born := func() string { return m.resume(m.command("", "cut -d' ' -f22 /proc/1/stat")).Output }
	before := born()
	cmd := m.command("root")
	next := m.command("root", "echo same machine")
	cmd.Reboot, cmd.Bind = true, func(_ context.Context, machine string) error {
		next.Machine = machine
		return nil
	}
	require.Zero(t, m.resume(cmd))
	after := born()
	assert.NotEqual(t, before, after)
	require.Zero(t, m.resume(cmd))
	assert.Equal(t, after, born())
	require.NoError(t, m.Forget(t.Context(), cmd))
	assert.Equal(t, "same machine\n", m.resume(next).Output)

	result := m.resume(m.command("root", "echo going; sleep 0.2", testenv.RebootMachine))
	assert.False(t, result.StillRunning)
	assert.Equal(t, -1, result.ExitCode, "a script that the restart cut short has no status")
}
