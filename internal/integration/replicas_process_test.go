//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/fleet"
)

// replicaVariable holds a replicaConfig, and turns the test binary into a replica.
const replicaVariable = "FLEETKIT_TEST_REPLICA"

type replicaConfig struct {
	Database, World string
	Epoch           time.Time
}

func TestMain(m *testing.M) {
	config, ok := os.LookupEnv(replicaVariable)
	if !ok {
		os.Exit(m.Run())
	}
	go func() { // never outlive the test
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	if err := runReplica(config); err != nil {
		log.Fatal(err)
	}
}

// runReplica is a host as one is meant to be written: it declares everything
// at each start, serves calls, and shuts down on SIGTERM.
func runReplica(config string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var c replicaConfig
	if err := json.Unmarshal([]byte(config), &c); err != nil {
		return err
	}
	db, err := pgxpool.New(ctx, c.Database)
	if err != nil {
		return err
	}
	store, err := postgres.Open(ctx, db, "fleetkit")
	if err != nil {
		return err
	}
	world := remoteWorld(c.World)
	h, err := newHost(hostConfig{
		store: store, compute: world, inventory: world, executor: world, poll: time.Second,
		logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})).With("pid", os.Getpid()),
	})
	if err != nil {
		return err
	}
	pool, jobs, err := declareWorkload(ctx, h, c.Epoch)
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	serveCall(mux, "ping", func(context.Context, int, none) (none, error) { return none{}, nil })
	serveCall(mux, "acquire", func(ctx context.Context, _ int, id string) (fleet.Session, error) { return pool.Acquire(ctx, id) })
	serveCall(mux, "session", func(ctx context.Context, _ int, id string) (fleet.Session, error) { return pool.Session(ctx, id) })
	serveCall(mux, "release", func(ctx context.Context, _ int, s fleet.Session) (none, error) { return none{}, pool.Release(ctx, s) })
	serveCall(mux, "launch", func(ctx context.Context, _ int, req fleet.LaunchRequest) ([]string, error) {
		result, err := jobs.Launch(ctx, req)
		return result.IDs(), err
	})
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, mux)) }()
	return h.run(ctx)
}

// replica is a child process, as the test sees it.
type replica struct {
	*exec.Cmd
	url string
}

// startReplica returns before the replica is ready. Calls to it wait.
func startReplica(t *testing.T, c replicaConfig, output *os.File) *replica {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	socket, err := listener.File()
	require.NoError(t, err)
	defer func() { _, _ = listener.Close(), socket.Close() }()
	config, err := json.Marshal(c)
	require.NoError(t, err)
	binary, err := os.Executable()
	require.NoError(t, err)

	r := &replica{exec.Command(binary), "http://" + listener.Addr().String()}
	r.Env = append(os.Environ(), replicaVariable+"="+string(config))
	r.Stdout, r.Stderr, r.ExtraFiles = output, output, []*os.File{socket}
	_, err = r.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, r.Start())
	t.Cleanup(func() { _, _ = r.Process.Kill(), r.Wait() })
	return r
}
