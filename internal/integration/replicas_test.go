//go:build unix

package integration_test

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
)

// Three processes share a PostgreSQL, and faults strike in a random order at
// random points of a rollout. Run with -v to see how long each recovery took.
func TestReplicasKeepThePromisesThroughKillsPausesAndADatabaseCrash(t *testing.T) {
	testenv.Long(t)
	c := newCluster(t)
	w := c.witness
	stopClients := c.startClients()
	faults := []func(){c.kill, c.pause, c.crashDatabase, c.shutDown}
	stretch := int64(rolloutNodes / (len(faults) + 1))
	for i, f := range rand.Perm(len(faults)) {
		at := int64(i+1)*stretch + rand.N(stretch/2)
		w.allowed.Store(at + 2*rolloutCap)
		c.await("progress", func() bool { return w.started.Load() >= at && w.owner(poolWork) != 0 })
		faults[f]()
	}
	w.allowed.Store(math.MaxInt64)

	// The test's own managers never run: they only make calls.
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	h := mustHost(t, inWorld(w.World, openPostgres(t, c.database, "fleetkit")))
	require.NoError(t, h.scaler.Put(ctx, scaling.Spec{Resource: poolName, Generation: 2, Min: 200, Max: 200}))
	execution, err := h.assocs.Wait(ctx, rolloutName, association.Latest)
	require.NoError(t, err)
	t.Logf("the rollout ended after %.0f s", time.Since(c.config.Epoch).Seconds())
	stopClients()
	t.Logf("every call was answered after %.0f s", time.Since(c.config.Epoch).Seconds())

	assertEachRanOnce(t, w.World, rolloutNodes)
	assert.LessOrEqual(t, w.Executor.Peak(), rolloutCap)
	assert.Equal(t, association.Counts{Succeeded: rolloutNodes}, execution.Counts)
	results := allPages(t, func(cursor fleetkit.Cursor) (fleetkit.Page[association.NodeResult], error) {
		return h.assocs.History(ctx, rolloutName, cursor)
	})
	assert.Equal(t, rolloutNodes, len(results), "results in history")

	jobs, err := h.groups.Group(ctx, jobsName)
	require.NoError(t, err)
	assert.ElementsMatch(t, w.jobs, providerIDs(w.World, jobsName), "acknowledged launches against the provider")
	assert.ElementsMatch(t, w.jobs, recordedIDs(ctx, t, jobs), "acknowledged launches against the store")

	c.checkPool(ctx, h)
	for i := range c.replicas {
		c.stop(i)
	}
	t.Logf("%d commands, at most %d at once; %d sessions; %d instances in the pool and %d for jobs; %d calls repeated",
		w.started.Load(), w.Executor.Peak(), len(w.generations), len(w.poolLaunched), len(w.jobs), c.repeats.Load())
}

// checkPool compares the pool with the provider and the ledger, once it is steady.
func (c *cluster) checkPool(ctx context.Context, h *host) {
	t, w := c.t, c.witness
	pool, err := h.groups.Pool(ctx, poolName)
	require.NoError(t, err)
	eventually(t, func(t *assert.CollectT) {
		status, err := pool.Status(ctx)
		require.NoError(t, err)
		require.True(t, status.Steady && status.Desired == 200, "%+v", status)
		assert.ElementsMatch(t, providerIDs(w.World, poolName), recordedIDs(ctx, t, pool.Group))
	})
	sessions, err := pool.Sessions(ctx)
	require.NoError(t, err)
	recorded := map[string]bool{}
	for _, a := range allPages(t, func(c fleetkit.Cursor) (fleetkit.Page[fleet.Activity], error) { return pool.Activities(ctx, c) }) {
		if strings.HasPrefix(a.Description, "Launching instance") {
			assert.False(t, recorded[a.Instance], "%s joined twice", a.Instance)
			recorded[a.Instance] = true
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	assert.ElementsMatch(t, slices.Collect(maps.Values(w.held)), sessions, "acknowledged sessions against the store")
	assert.Equal(t, w.poolLaunched, recorded, "instances ever launched against the pool's history")
	assert.Equal(t, len(w.jobs)+len(recorded), w.Compute.Launched(), "instances ever launched, for jobs too")
	assert.Greater(t, len(w.generations), poolSlots, "sessions granted")
}

// cluster is three replicas and what they share.
type cluster struct {
	t        *testing.T
	witness  *witness
	database *testenv.Postgres
	config   replicaConfig
	output   *os.File
	replicas [3]atomic.Pointer[replica]
	repeats  atomic.Int64
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, database: testenv.NewPostgres(t), witness: newWitness(t)}
	c.config = replicaConfig{Database: c.database.URL, World: c.witness.url, Epoch: time.Now()}
	var err error
	c.output, err = os.Create(filepath.Join(t.TempDir(), "replicas.log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, c.output.Close())
		if output, _ := os.ReadFile(c.output.Name()); t.Failed() {
			t.Logf("the replicas' last output:\n%s", output[max(0, len(output)-32<<10):])
		}
	})
	c.start(0, 1, 2)
	return c
}

// start starts replicas together, and waits until they serve.
func (c *cluster) start(places ...int) {
	for _, i := range places {
		c.replicas[i].Store(startReplica(c.t, c.config, c.output))
	}
	for _, i := range places {
		_, err := call[none](c.t.Context(), c.replicas[i].Load().url, "ping", none{})
		require.NoError(c.t, err, "a replica did not start")
	}
}

func (c *cluster) stop(i int) {
	c.signal(syscall.SIGTERM, i)
	require.NoError(c.t, c.replicas[i].Load().Wait(), "a replica did not stop cleanly")
}

func (c *cluster) signal(s syscall.Signal, places ...int) {
	for _, i := range places {
		require.NoError(c.t, c.replicas[i].Load().Process.Signal(s))
	}
}

func (c *cluster) anyURL() string { return c.replicas[rand.N(len(c.replicas))].Load().url }

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	require.Eventually(c.t, done, patience, 5*time.Millisecond, "waiting for %s", what)
}
