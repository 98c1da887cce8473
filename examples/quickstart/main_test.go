//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/examples/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

// spyScript stands in for sleep, which the instances (900) and the setup script
// (1) both run. Each logs itself in its HOME, where clitest runs the example, and
// keeps the FIFO "alive" open. Setups past the number in "allowed" are held up.
const spyScript = `#!/bin/sh
case $1 in 900 | 1)
	exec 7<>"$HOME/alive"
	echo >>"$HOME/slept-$1"
esac
if [ $1 = 1 ]; then
	n=$(wc -l <"$HOME/slept-1")
	while [ $n -gt "$(cat "$HOME/allowed")" ]; do %[1]s 0.1; done
fi 2>/dev/null
exec %[1]s "$@"
`

func spy(t *testing.T) {
	t.Helper()
	sleep, err := exec.LookPath("sleep")
	require.NoError(t, err)
	path := clitest.Write(t, t.TempDir(), "sleep", fmt.Sprintf(spyScript, sleep))
	require.NoError(t, os.Chmod(path, 0o700))
	t.Setenv("PATH", filepath.Dir(path)+":"+os.Getenv("PATH"))
}

func newHome(t *testing.T) string {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	return dir
}

func sleeps(dir, seconds string) int {
	lines, _ := os.ReadFile(filepath.Join(dir, "slept-"+seconds))
	return len(lines)
}

func instances(dir string) int { return sleeps(dir, "900") }
func setups(dir string) int    { return sleeps(dir, "1") }

func await(t *testing.T, happened func() bool) {
	t.Helper()
	require.Eventually(t, happened, time.Minute, time.Millisecond)
}

// running reports whether any instance or setup is, since a FIFO that nobody has
// open cannot be written to.
func running(dir string) bool {
	alive, err := os.OpenFile(filepath.Join(dir, "alive"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	return err == nil && alive.Close() == nil
}

func assertFinished(t *testing.T, dir string, result clitest.Result) {
	t.Helper()
	require.Zero(t, result.Code, "%+v", result)
	assert.Equal(t, 5, instances(dir), "three at first, and two to scale out")
	assert.Equal(t, 5, setups(dir))
	_, end, _ := strings.Cut(result.Stdout, "Scale in")
	assert.Equal(t, 1, strings.Count(end, "sessions: 1"), result.Stdout)
	assert.Equal(t, 2, strings.Count(end, "sessions: 0"), result.Stdout)
	assert.False(t, running(dir))
}

func TestQuickstart(t *testing.T) {
	spy(t)
	t.Run("runs to the end", func(t *testing.T) {
		dir := newHome(t)
		assertFinished(t, dir, clitest.Start(t, dir).Wait())
	})
	t.Run("cleans up after Ctrl-C", func(t *testing.T) {
		dir := newHome(t)
		allowed := clitest.Write(t, dir, "allowed", "0")
		run := clitest.Start(t, dir)
		await(t, func() bool { return setups(dir) > 0 })
		require.True(t, running(dir))
		require.NoError(t, run.Signal(os.Interrupt))
		require.NoError(t, os.Remove(allowed))
		assert.Equal(t, 1, run.Wait().Code)
		assert.False(t, running(dir))
	})
	t.Run("carries on after SIGKILL", func(t *testing.T) {
		dir := newHome(t)
		allowed := clitest.Write(t, dir, "allowed", "3") // No run can finish before it is killed.
		for _, moment := range []func() bool{
			func() bool { return instances(dir) >= 1 },
			func() bool { return setups(dir) >= 2 },
			func() bool { return instances(dir) >= 4 },
		} {
			run := clitest.Start(t, dir, "-state", "state")
			await(t, moment)
			require.NoError(t, run.Kill())
			require.Equal(t, -1, run.Wait().Code)
		}
		require.NoError(t, os.Remove(allowed))
		assertFinished(t, dir, clitest.Start(t, dir, "-state", "state").Wait())
	})
}
