//go:build unix

package integration_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
)

func TestStoreOutageFailsCallsClearlyLosesNothingAndHeals(t *testing.T) {
	// A limit on the size of files stands in for a full disk. It applies to the
	// whole process, the go command's logs included, so it gets one of its own.
	t.Run("bolt", func(t *testing.T) {
		const alone = "FLEETKIT_TEST_ALONE"
		if os.Getenv(alone) == "" {
			binary, err := os.Executable()
			require.NoError(t, err)
			cmd := exec.CommandContext(t.Context(), binary, "-test.v", "-test.run="+t.Name())
			cmd.Env = append(os.Environ(), alone+"=1")
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			assert.Contains(t, string(output), "--- PASS: "+t.Name())
			return
		}
		var roomy syscall.Rlimit
		require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
		checkOutage(t, openBolt(t, filepath.Join(t.TempDir(), "fleetkit.db")), "file too large", func(during func()) {
			require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: roomy.Max}))
			defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy)) }()
			during()
		})
	})
	t.Run("postgres", func(t *testing.T) {
		server := testenv.NewPostgres(t)
		checkOutage(t, openPostgres(t, server, "fleetkit"), "", func(during func()) {
			require.NoError(t, server.Crash(t.Context()))
			during()
			require.NoError(t, server.Start(t.Context()))
		})
	})
}

func checkOutage(t *testing.T, store backend.Store, cause string, outage func(during func())) {
	ctx := t.Context()
	c, w := onOwnInstances(store)
	h := mustHost(t, c)
	h.start(t)
	require.NoError(t, errors.Join(declareTrio(ctx, h, "before")...))
	pool, err := h.groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "desktops", Min: 2, Max: 3}})
	require.NoError(t, err)
	session, err := pool.AcquireWith(ctx, "kept", fleet.AcquireOptions{Wait: true})
	require.NoError(t, err)
	require.NoError(t, pool.WaitSteady(ctx))
	awaitTrio(t, h, w, "before")

	launch := fleet.LaunchRequest{Capacity: 1, Token: "job"}
	errs := map[string]error{}
	outage(func() {
		_, errs["acquire"] = pool.Acquire(ctx, "refused")
		errs["release"] = pool.Release(ctx, session)
		_, errs["launch"] = pool.Launch(ctx, launch)
		_, errs["put a group"] = h.groups.Put(ctx, fleet.Spec{Name: "during", Max: 1})
		errs["put a scaler"] = h.scaler.Put(ctx, scaling.Spec{Resource: "before", Min: 4, Max: 5})
		errs["put an association"] = h.assocs.Put(ctx, association.Spec{Name: "during", Document: backend.Shell("true"), Target: prodTarget()})
		_, errs["start"] = h.assocs.Start(ctx, "before")
	})
	for name, err := range errs {
		assert.ErrorContains(t, err, "store: ", name)
		assert.ErrorContains(t, err, cause, name)
		for _, misleading := range []error{fleetkit.ErrNotFound, fleetkit.ErrInvalid, fleetkit.ErrUnreadable, backend.ErrNoCapacity} {
			assert.NotErrorIs(t, err, misleading, name)
		}
	}
	assert.Equal(t, 4, w.Compute.Launched(), "nothing is launched that could not be stored")

	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, errors.Join(declareTrio(ctx, h, "after")...))
		_, err := pool.Launch(ctx, launch)
		require.NoError(c, err)
		sessions, err := pool.Sessions(ctx)
		require.NoError(c, err)
		assert.Equal(c, []fleet.Session{session}, sessions)
	})
	awaitTrio(t, h, w, "after")
	awaitTrio(t, h, w, "before")
	assert.Len(t, providerIDs(w, "desktops"), 3)
	assertEachRanOnce(t, w, 4)
}
