//go:build unix

package shell_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

func TestDataStaysData(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		odd := "-a 'b' \"c\" $(echo d) `echo e` \\n *;\n}é"
		require.NoError(t, os.Mkdir(filepath.Join(n.home, odd), 0o700))
		cmd := command(`printf %s "$FLEETKIT_NODE_ID"`, `printf %s "${PWD##*/}" >&2`, "cat", "exit 3")
		cmd.Node.ID, cmd.Document.Parameters["workingDirectory"] = odd, []string{odd}
		if n.system.shell == "yash" {
			_, err := n.Resume(t.Context(), cmd)
			require.ErrorIs(t, err, backend.ErrPermanent)
			require.ErrorContains(t, err, "This sh is yash")
			return
		}
		assert.Equal(t, backend.Result{ExitCode: 3, Output: odd + odd}, n.resume(t, cmd))
	})
}

func TestAMissingWorkingDirectoryRunsNothing(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := command("echo ran")
		cmd.Document.Parameters["workingDirectory"] = []string{"nowhere"}
		result := n.resume(t, cmd)
		assert.Equal(t, 126, result.ExitCode)
		assert.Contains(t, result.Output, "nowhere")
	})
}

func TestAFirstLineMayNameTheInterpreter(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		for first, want := range map[string]int{"#!/bin/sh -e": 3, "#! /bin/sh -e": 3, "#!/no/such/shell": 127, "#!": 0, "# /bin/sh -e": 0} {
			assert.Equal(t, want, n.resume(t, command(first, "(exit 3)", "true")).ExitCode, first)
		}
	})
}

func TestOnlyTheEndOfTheOutputIsKept(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.MaxOutput = 8
		result := n.resume(t, command("yes | head -c 3000000", `printf '\377end'`))
		assert.Equal(t, "[earlier output dropped]\ny\ny\n\uFFFDend", result.Output)
		for _, path := range n.records() {
			info, err := os.Stat(path)
			require.NoError(t, err)
			if strings.HasSuffix(path, ".log") {
				assert.LessOrEqual(t, info.Size(), int64(2<<20))
			} else {
				assert.Less(t, info.Size(), int64(100), path)
			}
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
	})
}

func TestAKeyStartsOnceHoweverItsCallersDie(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := command("echo x >>runs", "sleep 0.1", "echo done")
		var callers sync.WaitGroup
		for i := range 16 {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i)*time.Millisecond)
				defer cancel()
				_, _ = n.Resume(ctx, cmd)
			})
		}
		assert.Equal(t, backend.Result{Output: "done\n"}, n.resume(t, cmd))
		callers.Wait()
		assert.Equal(t, "x\n", n.read("runs"))
	})
}

func TestTheNodeKillsTheWholeGroupAtTheDeadline(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.Clock = clock.NewMock() // Decades from the node's.
		n.StopTimeout = time.Second / 4
		// On a busy machine, a short deadline can pass before the script has begun.
		var result backend.Result
		for limit := time.Second / 2; result.Output == "" && limit < time.Minute; limit *= 2 {
			cmd := command("trap '' TERM", "sleep 100 &", "echo hello", "sleep 100")
			cmd.Deadline = n.Clock.Now().Add(limit)
			result = n.resume(t, cmd)
			require.True(t, result.TimedOut, "%+v", result)
		}
		assert.Equal(t, backend.Result{ExitCode: 137, TimedOut: true, Output: "hello\n"}, result)
	})
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if strings.HasPrefix(string(p[:n]), "{ masked=") {
		time.Sleep(2100 * time.Millisecond)
	}
	return n, err
}

func TestARequestThatArrivesLateStartsNothing(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		direct := n.Transport
		n.Transport = func(ctx context.Context, to target.Node, stdin io.Reader, stdout io.Writer) error {
			return direct(ctx, to, slowReader{stdin}, stdout)
		}
		n.Clock = clock.NewMock()
		cmd := command("echo x >runs")
		cmd.Deadline = n.Clock.Now().Add(time.Second / 2)
		assert.True(t, n.resume(t, cmd).TimedOut)
		assert.Empty(t, n.read("runs"))
	})
}

func TestInterruptStopsACommandThatOutlivedItsCaller(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := command("echo hello", "echo >started", "sleep 100")
		n.abandon(t, cmd, n.Resume)
		require.NoError(t, n.Forget(t.Context(), cmd), "a running command is left alone")
		require.NoError(t, n.Interrupt(t.Context(), cmd))
		assert.Equal(t, backend.Result{ExitCode: 143, Interrupted: true, Output: "hello\n"}, n.resume(t, cmd))
	})
}

func TestExecuteStopsTheCommandWithItsContext(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.abandon(t, command("echo >started", "sleep 100"), n.Execute)
		assert.Len(t, n.records(), 1)
	})
}

func TestBackgroundJobsEndWithTheScript(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		assert.Equal(t, backend.Result{Output: "hello\n"}, n.resume(t, command("sleep 100 &", "echo hello")))
		assert.Equal(t, 143, n.resume(t, command("sleep 100 &", "kill 0")).ExitCode)
	})
}

func TestADaemonSurvivesAndDoesNotHoldUpTheResult(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		result := n.resume(t, command("command -v setsid >/dev/null || exit 99",
			`setsid sh -c 'echo >started; until [ -e finish ]; do sleep 0.05; done; echo alive >daemon' &`,
			"until [ -e started ]; do sleep 0.01; done", "echo hello"))
		if result.ExitCode == 99 {
			t.Skip("this node has no setsid")
		}
		require.NoError(t, os.WriteFile(filepath.Join(n.home, "finish"), nil, 0o600))
		assert.Equal(t, backend.Result{Output: "hello\n"}, result)
		assert.Eventually(t, func() bool { return n.read("daemon") != "" }, time.Minute, 10*time.Millisecond)
	})
}

func TestACommandLostInARebootFailsAndIsNotRepeated(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := command("echo x >>runs")
		n.resume(t, cmd)
		require.NoError(t, os.Truncate(n.records()[0], 0)) // Claimed, with no status and no process.
		result := n.resume(t, cmd)
		assert.Equal(t, -1, result.ExitCode)
		assert.Contains(t, result.Steps[0].Error, "restarted")
		assert.Equal(t, "x\n", n.read("runs"))
	})
}

func TestOldRecordsAreRemoved(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		now := clock.NewMock()
		now.Set(time.Now())
		n.Clock = now
		forgotten, uncollected := command("true"), command("echo kept")
		n.resume(t, forgotten)
		n.resume(t, uncollected)
		require.NoError(t, n.Forget(t.Context(), forgotten))
		_, err := n.Resume(t.Context(), forgotten)
		require.ErrorIs(t, err, backend.ErrNotFound)

		now.Add(3 * time.Hour)
		require.NoError(t, n.Forget(t.Context(), forgotten))
		assert.NotContains(t, strings.Join(n.records(), " "), forgotten.Key)
		assert.Equal(t, "kept\n", n.resume(t, uncollected).Output)

		now.Add(9 * 24 * time.Hour)
		require.NoError(t, n.Forget(t.Context(), forgotten))
		assert.Empty(t, n.records())
	})
}

func TestWhatCannotRunIsRefused(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		for want, spoil := range map[string]func(*backend.Command){
			"Key":           func(c *backend.Command) { c.Key = "../up" },
			"Deadline":      func(c *backend.Command) { c.Deadline = time.Time{} },
			`"patch"`:       func(c *backend.Command) { c.Document.Name = "patch" },
			`"comands"`:     func(c *backend.Command) { c.Document.Parameters["comands"] = nil },
			"is required":   func(c *backend.Command) { c.Document = backend.Shell() },
			"is over":       func(c *backend.Command) { c.Document = backend.Shell(strings.Repeat("#", 2<<20)) },
			"User":          func(c *backend.Command) { c.User = "-s root" },
			"A;B":           func(c *backend.Command) { c.Secrets = backend.Secrets{"A;B": "x"} },
			"File.Path":     func(c *backend.Command) { c.File = &backend.File{Path: "relative"} },
			"never reboots": func(c *backend.Command) { c.Reboot = true },
			"NUL":           func(c *backend.Command) { c.Node.ID = "a\x00b" },
		} {
			cmd := command("true")
			spoil(&cmd)
			_, err := n.Resume(t.Context(), cmd)
			require.ErrorIs(t, err, backend.ErrPermanent)
			assert.ErrorContains(t, err, want)
		}
		require.NoError(t, os.WriteFile(filepath.Join(n.home, "state"), nil, 0o600))
		_, err := n.Resume(t.Context(), command("true"))
		require.ErrorIs(t, err, backend.ErrPermanent)
		assert.ErrorContains(t, err, "mkdir")
		assert.ErrorContains(t, err, "set the executor's Dir")
	})
}
