package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Postgres is a throwaway PostgreSQL server on loopback, with default settings.
type Postgres struct {
	// URL connects as its superuser.
	URL string

	bin, dir, port string
}

const installPostgres = "apt-get install postgresql"

// NewPostgres starts a server that lasts until the test ends.
func NewPostgres(t testing.TB) *Postgres {
	t.Helper()
	Program(t, "pg_ctl", installPostgres, debianPostgres)
	p, err := StartPostgres(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

const debianPostgres = "/usr/lib/postgresql/*/bin/pg_ctl"

// StartPostgres starts a server outside a test. Close it.
func StartPostgres(ctx context.Context) (_ *Postgres, err error) {
	pgCtl, ok := find("pg_ctl", debianPostgres)
	if !ok {
		return nil, errors.New("PostgreSQL is missing; install it with: " + installPostgres)
	}
	if pgCtl, err = filepath.EvalSymlinks(pgCtl); err != nil { // initdb is beside the real one
		return nil, err
	}
	address, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	p := &Postgres{URL: postgresURL(address), bin: filepath.Dir(pgCtl)}
	_, p.port, _ = net.SplitHostPort(address)
	if p.dir, err = os.MkdirTemp("", "fleetkit-postgres"); err != nil {
		return nil, err
	}
	if err = p.run(ctx, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"); err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

func postgresURL(address string) string {
	return "postgres://postgres@" + address + "/postgres?sslmode=disable"
}

// Clone starts another server from a base backup of this one, until the test
// ends. It is a standby that follows this one. If detached is not zero it is a
// restore instead: started that long after the backup, and never connected.
func (p *Postgres) Clone(t testing.TB, detached time.Duration) *Postgres {
	t.Helper()
	address := FreeAddress(t)
	dir, err := os.MkdirTemp("", "fleetkit-postgres")
	require.NoError(t, err)
	clone := &Postgres{URL: postgresURL(address), bin: p.bin, dir: dir}
	_, clone.port, _ = net.SplitHostPort(address)
	t.Cleanup(func() { require.NoError(t, clone.Close()) })
	require.NoError(t, clone.run(t.Context(), "pg_basebackup", "--dbname="+p.URL, "--checkpoint=fast", "--no-sync", "--write-recovery-conf"))
	if detached > 0 {
		require.NoError(t, os.Truncate(filepath.Join(dir, "data", "postgresql.auto.conf"), 0))
		time.Sleep(detached)
	}
	require.NoError(t, clone.Start(t.Context()))
	return clone
}

// Promote makes a clone a primary, on a new timeline.
func (p *Postgres) Promote(ctx context.Context) error { return p.run(ctx, "pg_ctl", "promote") }

// Client returns a command that runs a program such as psql on the server.
func (p *Postgres) Client(ctx context.Context, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(p.bin, program), append([]string{"--dbname=" + p.URL}, args...)...)
}

// Start starts the server again after Crash.
func (p *Postgres) Start(ctx context.Context) error {
	return p.run(ctx, "pg_ctl", "start", "--log=log", "--options=-p "+p.port+" -c listen_addresses=127.0.0.1 -c unix_socket_directories=")
}

// Crash stops the server at once, so that it must recover when it starts.
func (p *Postgres) Crash(ctx context.Context) error {
	return p.run(ctx, "pg_ctl", "stop", "--mode=immediate")
}

// Close stops the server and deletes its files.
func (p *Postgres) Close() error {
	_ = p.Crash(context.Background()) // it may be stopped already
	return os.RemoveAll(p.dir)
}

func (p *Postgres) run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, filepath.Join(p.bin, program), append(args, "--pgdata=data")...)
	cmd.Dir = p.dir
	if err := dropRoot(cmd); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, output, log)
	}
	return nil
}
