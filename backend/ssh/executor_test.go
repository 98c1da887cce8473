//go:build unix

package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestExecutorConforms(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	backendtest.Executor(t, func(t *testing.T) backendtest.ExecutorFixture {
		return backendtest.ExecutorFixture{
			Executor:    s.executor(t),
			Pace:        time.Second / 4,
			Reopen:      func() backend.Executor { return s.executor(t) },
			Node:        target.Node{Address: s.address},
			Unreachable: target.Node{ID: "gone", Address: testenv.FreeAddress(t)},
		}
	})
}

func (s *server) awaitFile(t *testing.T, name string, size int) {
	t.Helper()
	assert.Eventually(t, func() bool {
		data, _ := os.ReadFile(s.dir + "/" + name)
		return len(data) == size
	}, 40*time.Second, 10*time.Millisecond)
}

// held is a script that counts its runs, and ends once release is called.
func (s *server) held(t *testing.T) (lines []string, release func()) {
	t.Helper()
	require.NoError(t, syscall.Mkfifo(s.dir+"/gate", 0o600))
	gate, err := os.OpenFile(s.dir+"/gate", os.O_RDWR, 0)
	require.NoError(t, err)
	return []string{"exec <gate", "echo >>runs", "read -r _", "echo done"}, func() { _ = gate.Close() }
}

func TestManyCommandsRunAtOnceOnOneServer(t *testing.T) {
	t.Parallel()
	for option, n := range map[string]int{"": 50, "MaxSessions 1": 10, "MaxStartups 2": 20} {
		t.Run(fmt.Sprint(n, " ", option), func(t *testing.T) {
			s := startServer(t, option)
			e := s.executor(t)
			script, release := s.held(t)
			var commands errgroup.Group
			for range n {
				commands.Go(func() error {
					result, err := e.Execute(t.Context(), s.command(script...))
					assert.Equal(t, "done\n", result.Output, err)
					return err
				})
			}
			s.awaitFile(t, "runs", n)
			release()
			require.NoError(t, commands.Wait())
		})
	}
}

func TestACommandSurvivesItsConnection(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*link){
		"reset":   func(l *link) { _ = l.Close() },
		"silence": func(l *link) { l.silent.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, wires := startServer(t), new(network)
			s.config.Dial, s.config.Timeout = wires.dial, 2*time.Second
			e := s.executor(t)
			succeeds := func(script ...string) {
				result, err := e.Execute(t.Context(), s.command(script...))
				// On a busy machine, a login can outlast so short a timeout.
				for tries := 1; tries < 10 && errors.Is(err, backend.ErrUnreachable) && strings.Contains(err.Error(), "no login within"); tries++ {
					result, err = e.Execute(t.Context(), s.command(script...))
				}
				assert.NoError(t, err)
				assert.Equal(t, backend.Result{Output: "done\n"}, result)
			}
			script, release := s.held(t)
			var running sync.WaitGroup
			running.Go(func() { succeeds(script...) })
			s.awaitFile(t, "runs", 1)
			wires.each(fault)
			release()
			running.Wait()
			s.awaitFile(t, "runs", 1)

			wires.each(fault)
			succeeds("echo done") // An idle connection that died is replaced.
		})
	}
}

func TestAnotherExecutorCollectsTheResult(t *testing.T) {
	s := startServer(t)
	first := s.executor(t)
	script, release := s.held(t)
	cmd := s.command(script...)
	go func() {
		s.awaitFile(t, "runs", 1)
		_ = first.Close()
	}()
	_, err := first.Resume(t.Context(), cmd)
	require.Error(t, err)
	require.NotErrorIs(t, err, backend.ErrPermanent, "the command was sent")
	require.NotErrorIs(t, err, backend.ErrUnreachable, "the command was sent")
	release()
	result, err := s.executor(t).Resume(t.Context(), cmd)
	require.NoError(t, err)
	assert.Equal(t, backend.Result{Output: "done\n"}, result)
	s.awaitFile(t, "runs", 1)
}

func TestWhatALoginPrintsIsNotOutput(t *testing.T) {
	s := startServer(t, `ForceCommand printf 'Welcome'; sh -c "$SSH_ORIGINAL_COMMAND"; echo Goodbye`)
	assert.NoError(t, s.greet(t, s.executor(t)))
}

func TestAddresses(t *testing.T) {
	s := startServer(t)
	var dialled string
	s.config.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
		dialled = address
		return nil, errors.New("no route")
	}
	e := s.executor(t)
	for address, want := range map[string]string{
		"Web.example": "web.example:22", "me@corp@web.example:2222": "web.example:2222",
		"::1": "[::1]:22", "[::1]": "[::1]:22", "me@[::1]:2222": "[::1]:2222",
		"": "", "web.example:ssh": "", "ssh://web.example": "", "@web.example": "",
	} {
		cmd := s.command("true")
		cmd.Node.Address, dialled = address, ""
		_, err := e.Resume(t.Context(), cmd)
		assert.Equal(t, want, dialled, address)
		assert.Equal(t, want == "", errors.Is(err, backend.ErrPermanent), err)
		assert.Equal(t, want != "", errors.Is(err, backend.ErrUnreachable), err)
	}
}
