package testenv

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FreeAddress returns a loopback host and port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeAddress(t.Context())
	require.NoError(t, err)
	return address
}

// freeAddress leaves the port in TIME_WAIT. For a minute the system then offers
// it to no other test, while a server that asks for it by number still gets it.
func freeAddress(ctx context.Context) (string, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer func() { _ = l.Close() }()
	client, err := new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	accepted, err := l.Accept()
	if err != nil {
		return "", err
	}
	if err := accepted.Close(); err != nil {
		return "", err
	}
	_, err = io.ReadAll(client) // The side that closes first is the one that waits.
	return l.Addr().String(), err
}

// Serve starts cmd, waits until it accepts connections at address, and kills
// it when the test ends or stop is called. A failed test logs its output.
func Serve(t testing.TB, cmd *exec.Cmd, address string) (stop func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	require.NoError(t, log.Close())
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(func() {
		stop()
		if t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("%s printed:\n%s", cmd.Path, output)
		}
	})
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	}, 2*time.Minute, 20*time.Millisecond, "%s did not listen on %s", cmd.Path, address)
	return stop
}
