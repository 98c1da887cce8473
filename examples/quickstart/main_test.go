//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/examples/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

// spy puts a sleep on PATH that logs each use to its HOME, where clitest runs the
// example. The instances and the setup script both run it.
func spy(t *testing.T) {
	t.Helper()
	sleep, err := exec.LookPath("sleep")
	require.NoError(t, err)
	script := fmt.Sprintf("#!/bin/sh\necho $$ >>\"$HOME/slept-$1\"\nexec %s \"$@\"\n", sleep)
	path := clitest.Write(t, t.TempDir(), "sleep", script)
	require.NoError(t, os.Chmod(path, 0o700))
	t.Setenv("PATH", filepath.Dir(path)+":"+os.Getenv("PATH"))
}

func pids(dir, seconds string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, "slept-"+seconds))
	return strings.Fields(string(data))
}

func instances(dir string) []string { return pids(dir, "900") }
func setups(dir string) []string    { return pids(dir, "1") }

func await(t *testing.T, happened func() bool) {
	t.Helper()
	require.Eventually(t, happened, time.Minute, time.Millisecond)
}

func assertNothingLeft(t *testing.T, dir string) {
	t.Helper()
	for _, text := range append(instances(dir), setups(dir)...) {
		pid, err := strconv.Atoi(text)
		require.NoError(t, err)
		// An orphan stays a zombie until init reaps it.
		assert.Eventually(t, func() bool {
			stat, _ := os.ReadFile("/proc/" + text + "/stat")
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		}, 200*time.Millisecond, time.Millisecond, "process %d is still running", pid)
	}
}

func assertFinished(t *testing.T, dir string, result clitest.Result) {
	t.Helper()
	require.Zero(t, result.Code, "%+v", result)
	assert.Len(t, instances(dir), 5, "three at first, and two to scale out")
	assert.Len(t, setups(dir), 5)
	_, end, _ := strings.Cut(result.Stdout, "Scale in")
	assert.Equal(t, 1, strings.Count(end, "sessions: 1"), result.Stdout)
	assert.Equal(t, 2, strings.Count(end, "sessions: 0"), result.Stdout)
	assertNothingLeft(t, dir)
}

func TestQuickstart(t *testing.T) {
	spy(t)
	t.Run("runs to the end", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		assertFinished(t, dir, clitest.Start(t, dir).Wait())
	})
	t.Run("cleans up after Ctrl-C", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		run := clitest.Start(t, dir)
		await(t, func() bool { return len(setups(dir)) > 0 })
		require.NoError(t, run.Signal(os.Interrupt))
		assert.Equal(t, 1, run.Wait().Code)
		assertNothingLeft(t, dir)
	})
	t.Run("carries on after SIGKILL", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		for _, moment := range []func() bool{
			func() bool { return len(instances(dir)) >= 1 },
			func() bool { return len(setups(dir)) >= 2 },
			func() bool { return len(instances(dir)) >= 4 },
		} {
			run := clitest.Start(t, dir, "-state", "state")
			await(t, moment)
			require.NoError(t, run.Kill())
			require.Equal(t, -1, run.Wait().Code)
		}
		assertFinished(t, dir, clitest.Start(t, dir, "-state", "state").Wait())
	})
}
