package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestJobsGetCleanRunnersThroughFaults(t *testing.T) {
	ctx := t.Context()
	w := memory.New(memory.Config{BootTime: time.Minute})
	groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock})
	require.NoError(t, err)
	runners, err := declareRunners(ctx, groups)
	require.NoError(t, err)

	w.Inject(memory.NoCapacity().In("north"), memory.LoseReply(memory.OpLaunch).In("south").Once())
	require.NoError(t, w.Advance(ctx, 10*time.Minute, groups))
	assert.Len(t, w.Compute.Instances(backend.Running), 4)
	assert.Equal(t, 4, w.Compute.Launched(), "the lost reply launched nothing twice")

	job, err := runners.Acquire(ctx, "build")
	require.NoError(t, err)
	require.NoError(t, runners.Release(ctx, job))
	require.NoError(t, w.Advance(ctx, 10*time.Minute, groups))
	used, _ := w.Compute.Instance(job.Instance)
	assert.Equal(t, backend.Terminated, used.State)
	assert.Len(t, w.Compute.Instances(backend.Running), 4)
}

func TestRunGivesEachJobItsOwnServerAndCleansUp(t *testing.T) {
	c := newCloud(10)
	var out strings.Builder
	require.NoError(t, run(t.Context(), c, &out))

	servers := map[string]bool{}
	for line := range strings.Lines(out.String()) {
		_, address, _ := strings.Cut(line, " runs on ")
		servers[address] = true
	}
	assert.Len(t, servers, 3, out.String())
	assert.Empty(t, c.listServers())
}
