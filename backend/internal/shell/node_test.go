//go:build unix

package shell_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/internal/shell"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

// node is a shell on this machine, with a home directory of its own.
type node struct {
	*shell.Executor
	home   string
	system system
}

// system is a node's shell, and the program that provides its utilities, if one does.
type system struct {
	name, shell, utilities, install string
	// long leaves it to the long suite, for all but a few tests.
	long bool
}

var systems = []system{
	{name: "sh", shell: "sh"},
	{name: "bash without setsid", shell: "bash", install: "bash", long: true},
	{name: "busybox", shell: "busybox", utilities: "busybox", install: "busybox", long: true},
	{name: "uutils", shell: "sh", utilities: "coreutils", install: "rust-coreutils", long: true},
	{name: "mksh", shell: "mksh", install: "mksh", long: true},
	{name: "ksh93", shell: "ksh93", install: "ksh93u+m", long: true},
	{name: "yash", shell: "yash", install: "yash", long: true},
	{name: "zsh", shell: "zsh", install: "zsh", long: true},
}

const (
	coreUtilities  = "cat chmod chown date echo false head id mkdir mkfifo mv printf rm sha256sum sleep stat sync tail tee test [ true yes"
	otherUtilities = "grep setsid xargs"
)

// onEachShell runs a test with sh and, in the long suite, on every other system.
// It fails if a process is left.
func onEachShell(t *testing.T, test func(*testing.T, node)) {
	t.Helper()
	t.Parallel()
	for _, s := range systems {
		t.Run(s.name, func(t *testing.T) {
			if s.long {
				testenv.Long(t)
			}
			s.run(t, test)
		})
	}
}

func (s system) run(t *testing.T, test func(*testing.T, node)) {
	t.Parallel()
	bin, home := t.TempDir(), t.TempDir()
	find := func(name string) string { return testenv.Program(t, name, "apt-get install "+s.install) }
	require.NoError(t, os.Symlink(find(s.shell), filepath.Join(bin, "sh")))
	for tool := range strings.FieldsSeq(coreUtilities + " " + otherUtilities) {
		path, err := exec.LookPath(tool)
		if s.utilities == "busybox" || s.utilities != "" && !strings.Contains(otherUtilities, tool) {
			path = find(s.utilities)
		} else if err != nil || s.shell == "bash" && tool == "setsid" {
			continue
		}
		require.NoError(t, os.Symlink(path, filepath.Join(bin, tool)))
	}
	// Every process inherits this pipe, so it ends when the last is gone.
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _ = r.Close() }()
	e, err := shell.New(shell.Config{Dir: "state", Transport: localShell(bin, home, w)})
	require.NoError(t, err)
	test(t, node{e, home, s})
	require.NoError(t, w.Close())
	require.NoError(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(r)
	require.NoError(t, err, "a process was left behind")
}

func localShell(bin, home string, tracer *os.File) shell.Transport {
	return func(ctx context.Context, _ target.Node, stdin io.Reader, stdout io.Writer) error {
		cmd := exec.CommandContext(ctx, filepath.Join(bin, "sh"))
		cmd.Dir, cmd.Env, cmd.Stdout = home, []string{"PATH=" + bin}, stdout
		cmd.ExtraFiles = []*os.File{6: tracer} // Descriptor 9, clear of those of the node's scripts.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		pipe, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go shell.Feed(pipe, stdin)
		if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Exited()) {
			return fmt.Errorf("%w: %w", backend.ErrUnreachable, err)
		}
		return nil
	}
}

func command(lines ...string) backend.Command {
	return backend.Command{
		Key: strings.ToLower(rand.Text()), Node: target.Node{ID: "n1"},
		Document: backend.Shell(lines...), Deadline: time.Now().Add(time.Minute),
	}
}

func (n node) resume(t *testing.T, cmd backend.Command) backend.Result {
	t.Helper()
	result, err := n.Resume(t.Context(), cmd)
	require.NoError(t, err)
	return result
}

// abandon starts a command that creates the file "started", and leaves it running.
func (n node) abandon(t *testing.T, cmd backend.Command, call func(context.Context, backend.Command) (backend.Result, error)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil && n.read("started") == "" {
			time.Sleep(5 * time.Millisecond)
		}
		cancel()
	}()
	_, err := call(ctx, cmd)
	require.ErrorIs(t, err, context.Canceled)
}

func (n node) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(n.home, name))
	return string(data)
}

func (n node) records() []string {
	paths, _ := filepath.Glob(filepath.Join(n.home, "state/commands/key-*"))
	return paths
}
