//go:build unix

package shell_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

func TestAScriptRunsAsMeantHoweverItWasSaved(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		for _, lines := range [][]string{
			{"#!/bin/sh\r\necho a\r\necho \\\r\nb\r\n"},
			{"echo a\r", "echo b\r"},
			{"\uFEFF#!/bin/sh", "echo a", "echo b"},
			{"# old Mac\recho a\recho b\r"},
		} {
			assert.Equal(t, backend.Result{Output: "a\nb\n"}, n.resume(t, command(lines...)), "%q", lines)
		}
	})
}

func TestACommandStartsOnlyOnTheMachineThatItIsBoundTo(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.resume(t, command("true"))
		state, image := filepath.Join(n.home, "state"), filepath.Join(n.home, "image")
		require.NoError(t, exec.CommandContext(t.Context(), "cp", "-Rp", state, image).Run())
		var stored string
		cmd := command("echo x >>runs")
		cmd.Bind = func(_ context.Context, machine string) error {
			stored = machine
			return errors.New("the commit landed, and its answer was lost")
		}
		_, err := n.Resume(t.Context(), cmd)
		require.ErrorIs(t, err, backend.ErrThrottled)
		require.Empty(t, n.read("runs"))

		cmd.Machine = stored
		n.resume(t, cmd)
		require.NoError(t, errors.Join(os.RemoveAll(state), os.Rename(image, state)))
		require.NoError(t, n.Interrupt(t.Context(), cmd))
		_, err = n.Resume(t.Context(), cmd)
		require.ErrorIs(t, err, backend.ErrReplaced)
		assert.Equal(t, "x\n", n.read("runs"))
	})
}

func TestAReconnectionDoesNotStartACommandOnAnotherMachine(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		direct, first := n.Transport, true
		n.Transport = func(ctx context.Context, to target.Node, stdin io.Reader, stdout io.Writer) error {
			if !first {
				return direct(ctx, to, stdin, stdout)
			}
			first = false
			n.abandon(t, backend.Command{}, func(ctx context.Context, _ backend.Command) (backend.Result, error) {
				_ = direct(ctx, to, stdin, stdout)
				return backend.Result{}, ctx.Err()
			})
			assert.NoError(t, os.Rename(filepath.Join(n.home, "state"), filepath.Join(n.home, "old disk")))
			return backend.ErrUnreachable
		}
		_, err := n.Resume(t.Context(), command("echo x >>started", "until [ -e finish ]; do sleep 0.05; done"))
		require.NoError(t, os.WriteFile(filepath.Join(n.home, "finish"), nil, 0o600))
		require.ErrorIs(t, err, backend.ErrReplaced)
		assert.Equal(t, "x\n", n.read("started"))
	})
}

func TestSecretsReachTheScriptAndNoFile(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := command("set -x", `test "$TOKEN" = "$file"`, `echo $TOKEN "$PEM"`, `printf %s "$TOKEN" | sha256sum`, `printf %s "$PIN"`)
		token := `hunter2's "pass\nword" *$x`
		cmd.Secrets = backend.Secrets{"TOKEN": token, "file": token, "PEM": "line-one\nline-two\n", "PIN": "@!", "EMPTY": ""}
		result, err := n.Resume(t.Context(), cmd)
		if n.system.shell == "yash" {
			require.ErrorContains(t, err, "is yash")
			return
		}
		require.NoError(t, err)
		sum, err := source(token).Copy(t.Context(), io.Discard)
		require.NoError(t, err)
		assert.Contains(t, result.Output, sum)
		assert.True(t, strings.HasSuffix(result.Output, "***"), result.Output)
		texts := []string{result.Output}
		for _, path := range n.records() {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				texts = append(texts, n.read(strings.TrimPrefix(path, n.home)))
			}
		}
		for _, part := range []string{"hunter2", "pass", "word", "line-", "@!"} {
			assert.NotContains(t, strings.Join(texts, "\n"), part)
		}
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestOutputCanBeFollowed(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := command("echo one", "echo >started", "until [ -e finish ]; do sleep 0.05; done", "printf two")
		require.ErrorIs(t, n.Follow(t.Context(), cmd, io.Discard), backend.ErrNotFound)
		n.abandon(t, cmd, n.Resume)
		var seen string
		require.NoError(t, n.Follow(t.Context(), cmd, writerFunc(func(p []byte) {
			seen += string(p)
			if seen == "one\n" {
				assert.NoError(t, os.WriteFile(filepath.Join(n.home, "finish"), nil, 0o600))
			}
		})))
		assert.Equal(t, "one\ntwo", seen)
		require.NoError(t, n.Forget(t.Context(), cmd))
		require.ErrorIs(t, n.Follow(t.Context(), cmd, io.Discard), backend.ErrNotFound)
	})
}

func source(content string) *backend.File {
	return &backend.File{Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }}
}

func (n node) fileCommand(name string, file *backend.File) backend.Command {
	cmd := command()
	cmd.File, file.Path = file, filepath.Join(n.home, name)
	return cmd
}

func TestAFileIsWrittenOnceAndKeepsItsMode(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		const name = "new dir/it's *"
		put := func(content string, mode fs.FileMode, wantOutput string, wantMode fs.FileMode) {
			t.Helper()
			cmd := n.fileCommand(name, source(content))
			cmd.File.Mode = mode
			require.Equal(t, backend.Result{Output: wantOutput}, n.resume(t, cmd))
			assert.True(t, content == n.read(name), "the content differs")
			info, err := os.Stat(cmd.File.Path)
			require.NoError(t, err)
			assert.Equal(t, wantMode, info.Mode())
		}
		binary := strings.Repeat("\x00\xff\r\nexit\n", 100_000)
		put(binary, 0, "written\n", 0o644)
		put(binary, 0o750, "unchanged\n", 0o750)
		put("", 0, "written\n", 0o750)
		entries, err := os.ReadDir(filepath.Join(n.home, "new dir"))
		require.NoError(t, err)
		assert.Len(t, entries, 1)
	})
}

func TestAFileThatCannotBeSentLeavesTheOldOne(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		n.resume(t, n.fileCommand("etc/app", source("old")))
		wrongSum, broken := source("echo ran >ran\n"), source("")
		wrongSum.SHA256, broken.SHA256 = strings.Repeat("a", 64), strings.Repeat("a", 64)
		broken.Open = func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("disk error")))), nil
		}
		for want, file := range map[string]*backend.File{"has SHA-256": wrongSum, "disk error": broken} {
			_, err := n.Resume(t.Context(), n.fileCommand("etc/app", file))
			require.ErrorIs(t, err, backend.ErrPermanent)
			assert.ErrorContains(t, err, want)
		}
		stranger := source("new")
		stranger.Owner = "no-such-user"
		assert.Equal(t, 1, n.resume(t, n.fileCommand("etc/app", stranger)).ExitCode)
		assert.Contains(t, n.resume(t, n.fileCommand("etc", source("new"))).Output, "not a regular file")
		late := n.fileCommand("etc/app", source("new"))
		late.Deadline = time.Now()
		assert.True(t, n.resume(t, late).TimedOut)

		assert.Equal(t, "old", n.read("etc/app"))
		assert.Empty(t, n.read("ran"))
		entries, err := os.ReadDir(filepath.Join(n.home, "etc"))
		require.NoError(t, err)
		assert.Len(t, entries, 1)
	})
}

func TestInterruptStopsAFileThatIsBeingSent(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		cmd := n.fileCommand("etc/app", &backend.File{SHA256: strings.Repeat("a", 64)})
		cmd.File.Open = func(ctx context.Context) (io.ReadCloser, error) {
			assert.NoError(t, n.Interrupt(t.Context(), cmd))
			<-ctx.Done()
			return nil, ctx.Err()
		}
		assert.True(t, n.resume(t, cmd).Interrupted)
		assert.NoFileExists(t, cmd.File.Path)
	})
}

func TestCommandsAndForgetsTakeTurnsInOneShell(t *testing.T) {
	onEachShell(t, func(t *testing.T, n node) {
		var shells atomic.Int32
		direct := n.Transport
		n.Linger = 2 * time.Second
		n.Transport = func(ctx context.Context, to target.Node, stdin io.Reader, stdout io.Writer) error {
			shells.Add(1)
			return direct(ctx, to, stdin, stdout)
		}
		for i, secret := range []string{"first", ""} {
			cmd := command(`echo "first$TOKEN $(umask) $PWD"`)
			if secret != "" && n.system.shell != "yash" {
				cmd.Secrets = backend.Secrets{"TOKEN": secret}
			}
			result, err := n.Execute(t.Context(), cmd)
			require.NoError(t, err)
			assert.Regexp(t, `^\S+ 0+[02]2 `+regexp.QuoteMeta(n.home), result.Output)
			assert.True(t, i == 0 || strings.HasPrefix(result.Output, "first "), "a secret outlasted its command: %s", result.Output)
		}
		assert.EqualValues(t, 1, shells.Load())
		assert.Len(t, n.records(), 2)
	})
}

func TestARebootNeedsANewBootID(t *testing.T) {
	systems[0].run(t, func(t *testing.T, n node) {
		cmd := command()
		cmd.Reboot = true
		require.ErrorContains(t, backend.CheckCommand(n, cmd), "does not support reboots")

		n.Reboot = "echo not allowed; exit 1"
		assert.Equal(t, backend.Result{ExitCode: 1, Output: "not allowed\n"}, n.resume(t, cmd))

		n.Reboot = "echo x >>started"
		cmd.Key = "ignored-by-the-node"
		n.abandon(t, cmd, n.Resume)
		cmd.Deadline = time.Now()
		assert.Equal(t, backend.Result{ExitCode: -1, TimedOut: true, Output: "the node has not restarted\n"}, n.resume(t, cmd))

		record := filepath.Join(n.home, "state/commands/key-"+cmd.Key)
		text, err := os.ReadFile(record)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(record, bytes.Replace(text, []byte("boot="), []byte("boot=earlier"), 1), 0o600))
		assert.Zero(t, n.resume(t, cmd))
		assert.Equal(t, "x\n", n.read("started"))
	})
}
