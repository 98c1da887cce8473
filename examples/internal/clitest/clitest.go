// Package clitest runs an example as a process of its own, from its tests.
package clitest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const marker = "FLEETKIT_TEST_RUN_MAIN"

// Main is an example's TestMain. It makes the test binary act as the example
// when [Start] runs it.
func Main(m *testing.M, main func()) {
	if os.Getenv(marker) != "" {
		main()
	}
	os.Exit(m.Run())
}

// Process is a run of the example.
type Process struct {
	*os.Process
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
}

// output is a buffer that may be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Stdout returns what it has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Result is how a run ended. Code is -1 if a signal ended it.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Start runs the example in dir, which is also its HOME and TMPDIR, and without
// an SSH agent. It is killed if it takes two minutes.
func Start(t *testing.T, dir string, args ...string) *Process {
	t.Helper()
	program, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	p := &Process{t: t, cmd: exec.CommandContext(ctx, program, args...)}
	p.cmd.Env = append(os.Environ(), marker+"=1", "HOME="+dir, "TMPDIR="+dir, "SSH_AUTH_SOCK=", "GORACE=atexit_sleep_ms=0")
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, &p.stdout, &p.stderr
	require.NoError(t, p.cmd.Start())
	p.Process = p.cmd.Process
	return p
}

// Wait waits for the example to exit.
func (p *Process) Wait() Result {
	p.t.Helper()
	_ = p.cmd.Wait()
	require.NotContains(p.t, p.stderr.String(), "DATA RACE")
	return Result{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// Write makes a file in dir, and returns its path.
func Write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
