//go:build unix

package shell_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// These run on every system even in the short suite: each hung or misreported on one.
func TestEverySystemRunsAndStopsCommands(t *testing.T) {
	t.Parallel()
	for _, s := range systems {
		t.Run(s.name, func(t *testing.T) {
			s.run(t, func(t *testing.T, n node) {
				for range 5 {
					require.Equal(t, backend.Result{Output: "hello\n"}, n.resume(t, command("echo hello")))
				}
				result := n.timeOut(t, "echo started", "exec sleep 100")
				assert.Equal(t, backend.Result{ExitCode: 143, TimedOut: true, Output: "started\n"}, result)
			})
		})
	}
}

// timeOut runs a script that prints something and then outlasts its deadline. On
// a busy machine, a short deadline can pass before the script has begun.
func (n node) timeOut(t *testing.T, lines ...string) (result backend.Result) {
	t.Helper()
	for limit := time.Second / 3; !strings.Contains(result.Output, "started") && limit < time.Minute; limit *= 2 {
		cmd := command(lines...)
		cmd.Deadline = n.Clock.Now().Add(limit)
		result = n.resume(t, cmd)
		require.True(t, result.TimedOut, "%+v", result)
	}
	return result
}

func TestAStoppedScriptRunsItsTrapAndIsStillReportedAsStopped(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.StopTimeout = time.Minute
		result := n.timeOut(t, "trap 'sleep 0.2; echo cleaned; exit 0' TERM", "sleep 100 &", "echo started", "while :; do sleep 0.05; done")
		assert.Zero(t, result.ExitCode)
		assert.Contains(t, result.Output, "cleaned\n")
	})
}

func TestAStopWaitsForChildrenThatOutliveTheScript(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.StopTimeout = time.Minute
		cmd := command(`/bin/sh -c 'trap "sleep 0.3; echo done >cleaned; exit" TERM; echo >started; while :; do sleep 0.05; done'`, "true")
		n.abandon(t, cmd, n.Resume)
		require.NoError(t, n.Interrupt(t.Context(), cmd))
		assert.Equal(t, "done\n", n.read("cleaned"))
	})
}

func TestAStopReachesOtherGroupsOfTheSession(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		if _, err := os.Stat("/proc/1/stat"); err != nil || n.system.shell == "bash" {
			t.Skip("this needs /proc and setsid")
		}
		// timeout makes a process group. The harness notices a process that is left.
		cmd := command(`/usr/bin/timeout 100 /bin/sh -c 'echo >started; exec sleep 100'`, "true")
		n.abandon(t, cmd, n.Resume)
		require.NoError(t, n.Interrupt(t.Context(), cmd))
		assert.False(t, n.resume(t, cmd).StillRunning)
	})
}

func TestAScriptThatOutlivesItsSupervisorIsStillRunning(t *testing.T) {
	systems[0].run(t, func(t *testing.T, n node) {
		cmd := command("echo $PPID >supervisor", "echo >started", "until [ -e finish ]; do sleep 0.05; done")
		n.abandon(t, cmd, n.Resume)
		require.Eventually(t, func() bool { return strings.Contains(n.read("state/commands/key-"+cmd.Key), "job=") }, time.Minute, time.Millisecond)
		supervisor, err := strconv.Atoi(strings.TrimSpace(n.read("supervisor")))
		require.NoError(t, err)
		group, err := syscall.Getpgid(supervisor)
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(-group, syscall.SIGKILL))

		assert.True(t, n.resume(t, cmd).StillRunning)
		require.NoError(t, n.Forget(t.Context(), cmd), "it is left alone")
		require.NoError(t, os.WriteFile(filepath.Join(n.home, "finish"), nil, 0o600))
		require.Eventually(t, func() bool { return !n.resume(t, cmd).StillRunning }, time.Minute, 20*time.Millisecond)
		assert.Equal(t, -1, n.resume(t, cmd).ExitCode)
	})
}

func TestCommandsOfFormat1AreResumed(t *testing.T) {
	t.Parallel()
	released, err := os.ReadFile("testdata/format1.sh")
	require.NoError(t, err)
	for name, want := range map[string]backend.Result{
		"finishes":    {ExitCode: 3, Output: "hello\n"},
		"interrupted": {ExitCode: 137, Interrupted: true, Output: "hello\n"},
	} {
		t.Run(name, func(t *testing.T) {
			systems[0].run(t, func(t *testing.T, n node) {
				cmd := command("echo again >started")
				cmd.Machine = "unknown"
				request := "{ dir=./state/commands key=key-" + cmd.Key + " left=6000 today=1 stale=999999 spent=999999 node=n1 workdir=./ limit=99 " +
					"script='echo hello; echo >started; until [ -e finish ]; do sleep 0.05; done; exit 3'; resume; }\n"
				n.abandon(t, cmd, func(ctx context.Context, cmd backend.Command) (backend.Result, error) {
					_ = n.Transport(ctx, cmd.Node, strings.NewReader("mark=M\n"+string(released)+request), nil)
					return backend.Result{}, ctx.Err()
				})
				if want.Interrupted {
					require.NoError(t, n.Interrupt(t.Context(), cmd))
				}
				require.NoError(t, os.WriteFile(filepath.Join(n.home, "finish"), nil, 0o600))
				assert.Equal(t, want, n.resume(t, cmd))
				assert.Equal(t, "\n", n.read("started"))
				require.NoError(t, n.Forget(t.Context(), cmd))
				assert.Len(t, n.records(), 1)
			})
		})
	}
}
