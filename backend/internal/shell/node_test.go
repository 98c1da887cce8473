//go:build unix

package shell_test

import (
	"context"
	"crypto/rand"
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
	"github.com/fleetkit/fleetkit/target"
)

// node is a shell on this machine, with a home directory of its own.
type node struct {
	*shell.Executor
	home string
}

// onEachShell runs a test with sh; with bash and no setsid, as on macOS; and
// with BusyBox's shell and utilities, as on Alpine. It fails if a process is left.
func onEachShell(t *testing.T, test func(*testing.T, node)) {
	t.Helper()
	t.Parallel()
	for _, name := range []string{"sh", "bash", "busybox"} {
		program, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			bin, home := t.TempDir(), t.TempDir()
			require.NoError(t, os.Symlink(program, filepath.Join(bin, "sh")))
			for tool := range strings.FieldsSeq("cat date head mkdir mkfifo rm setsid sleep sync tail xargs yes") {
				path, err := exec.LookPath(tool)
				if name == "busybox" {
					path = program
				} else if err != nil || name == "bash" && tool == "setsid" {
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
			test(t, node{e, home})
			require.NoError(t, w.Close())
			require.NoError(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
			_, err = io.ReadAll(r)
			require.NoError(t, err, "a process was left behind")
		})
	}
}

func localShell(bin, home string, tracer *os.File) shell.Transport {
	return func(ctx context.Context, _ target.Node, stdin io.Reader, stdout io.Writer) error {
		cmd := exec.CommandContext(ctx, filepath.Join(bin, "sh"))
		cmd.Dir, cmd.Env, cmd.Stdout = home, []string{"PATH=" + bin}, stdout
		cmd.ExtraFiles = []*os.File{6: tracer} // Descriptor 9, clear of those in node.sh.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		pipe, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go shell.Feed(pipe, stdin)
		return cmd.Run()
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
