package postgres_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

// unconfirmed opens the store at url, as a host that starts would.
func unconfirmed(t *testing.T, url string) string {
	t.Helper()
	pool := connect(t, url)
	defer pool.Close()
	reason, err := open(t, pool, "fleetkit").Unconfirmed(t.Context())
	require.NoError(t, err)
	return reason
}

// requireHeldUntilConfirmed checks that reopening does not confirm the store.
func requireHeldUntilConfirmed(t *testing.T, url, reason string) {
	t.Helper()
	for range 2 {
		require.Contains(t, unconfirmed(t, url), reason)
	}
	pool := connect(t, url)
	defer pool.Close()
	require.NoError(t, open(t, pool, "fleetkit").Confirm(t.Context()))
	require.Empty(t, unconfirmed(t, url))
}

func TestACopyIsUnconfirmed(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server, ctx := testenv.NewPostgres(t), t.Context()
	psql := func(script []byte) {
		cmd := server.Client(ctx, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1")
		cmd.Stdin = bytes.NewReader(script)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	dump := func(option string) []byte {
		script, err := server.Client(ctx, "pg_dump", "--schema=fleetkit", option).Output()
		require.NoError(t, err)
		return script
	}
	require.Empty(t, unconfirmed(t, server.URL))

	psql([]byte("VACUUM (FULL, FREEZE) fleetkit.fleetkit_history"))
	assert.Empty(t, unconfirmed(t, server.URL), "after a vacuum")
	require.NoError(t, server.Crash(ctx))
	require.NoError(t, server.Start(ctx))
	assert.Empty(t, unconfirmed(t, server.URL), "after a crash")

	psql(dump("--clean"))
	requireHeldUntilConfirmed(t, server.URL, "restored from a dump")

	psql(append([]byte("TRUNCATE fleetkit.fleetkit_history, fleetkit.fleetkit_format;"), dump("--data-only")...))
	requireHeldUntilConfirmed(t, server.URL, "restored from a dump")

	psql([]byte("CREATE DATABASE staging TEMPLATE postgres"))
	requireHeldUntilConfirmed(t, strings.Replace(server.URL, "/postgres?", "/staging?", 1), "a copy of another")
	assert.Empty(t, unconfirmed(t, server.URL), "the original")
}

func TestARecoveredBaseBackupIsUnconfirmedAndAFailoverIsNot(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	server := testenv.NewPostgres(t)
	store := open(t, connect(t, server.URL), "fleetkit")
	ctx, stop := context.WithCancel(t.Context())
	var heartbeat errgroup.Group
	heartbeat.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if err := store.Update(t.Context(), "p", backend.Revision{}, write([]byte("v"))); err != nil {
				return err
			}
		}
		return nil
	})
	standby, restored := server.Clone(t, 0), server.Clone(t, 6*time.Second)
	stop()
	require.NoError(t, heartbeat.Wait())

	for clone, reason := range map[*testenv.Postgres]string{standby: "", restored: "the server was recovered from a base backup"} {
		require.NoError(t, clone.Promote(t.Context()))
		assert.Equal(t, reason, unconfirmed(t, clone.URL))
		require.NoError(t, clone.Crash(t.Context()))
		require.NoError(t, clone.Start(t.Context()))
		assert.Equal(t, reason, unconfirmed(t, clone.URL), "after a restart")
	}
	requireHeldUntilConfirmed(t, restored.URL, "base backup")
}
