//go:build linux || darwin

package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/examples/internal/clitest"
	"github.com/fleetkit/fleetkit/examples/runners/service"
	"github.com/fleetkit/fleetkit/fleet"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

// client talks to a running service.
type client struct {
	*clitest.Process
	t        *testing.T
	url, dir string
}

func start(t *testing.T, args ...string) client {
	dir := t.TempDir()
	c := client{t: t, dir: filepath.Join(dir, "state")}
	require.NoError(t, os.Mkdir(c.dir, 0o700))
	c.Process = clitest.Start(t, dir, append(args, "-listen", "127.0.0.1:0", "-state", c.dir)...)
	require.Eventually(t, func() bool { return strings.HasSuffix(c.Stdout(), "\n") }, time.Minute, 10*time.Millisecond)
	c.url = strings.TrimSpace(strings.TrimPrefix(c.Stdout(), "listening on "))
	t.Cleanup(c.interrupt)
	return c
}

// interrupt presses Ctrl-C, after which no runner may be left.
func (c client) interrupt() {
	require.NoError(c.t, c.Signal(os.Interrupt))
	result := c.Wait()
	assert.Zero(c.t, result.Code, result.Stderr)
	compute, err := process.NewCompute(process.ComputeConfig{Dir: c.dir, Command: []string{"true"}})
	require.NoError(c.t, err)
	left, err := compute.List(context.Background(), backend.Filter{})
	require.NoError(c.t, err)
	assert.Empty(c.t, left)
}

func (c client) call(method, path, body string) (status int, reply string) {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	response, err := http.DefaultClient.Do(req)
	require.NoError(c.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(text)
}

func (c client) job(method, path, body string) (job service.Job) {
	_, reply := c.call(method, path, body)
	require.NoError(c.t, json.Unmarshal([]byte(reply), &job), reply)
	return job
}

func (c client) await(id, state string) (job service.Job) {
	require.Eventually(c.t, func() bool {
		job = c.job("GET", "/jobs/"+id, "")
		return job.State == state
	}, time.Minute, 10*time.Millisecond, "%s is not %s", id, state)
	return job
}

func (c client) awaitText(path, text string) {
	require.Eventually(c.t, func() bool {
		_, reply := c.call("GET", path, "")
		return strings.Contains(reply, text)
	}, time.Minute, 10*time.Millisecond, "%s does not show %s", path, text)
}

func TestJobsRunByPriorityOnFreshRunnersWithinTheBudget(t *testing.T) {
	c := start(t, "-budget", "2")
	first := c.await(c.job("POST", "/jobs", `{"pool":"large","seconds":600}`).ID, "running")
	low := c.job("POST", "/jobs", `{"pool":"large","seconds":0.05}`)
	high := c.job("POST", "/jobs", `{"pool":"large","seconds":0.05,"priority":5}`)
	small := c.job("POST", "/jobs", `{"pool":"small","seconds":0.05}`)
	c.awaitText("/fleet/api/groups", `"Waiting":2`)

	status, reply := c.call("POST", "/fleet/api/terminate?name=large&force=true&instance="+first.Runner, "")
	require.Equal(t, http.StatusOK, status, reply)
	c.await(first.ID, "failed")
	low, high, small = c.await(low.ID, "succeeded"), c.await(high.ID, "succeeded"), c.await(small.ID, "succeeded")
	assert.True(t, high.Ended.Before(low.Started))
	for _, large := range []service.Job{low, high} {
		assert.True(t, small.Ended.Before(large.Started) || large.Ended.Before(small.Started), "3 ran on a budget of 2")
	}
	assert.Len(t, map[string]bool{first.Runner: true, low.Runner: true, high.Runner: true, small.Runner: true}, 4)
	c.await(c.job("POST", "/jobs", `{"pool":"small","seconds":600}`).ID, "running")
}

func TestBadRequestsAreRefused(t *testing.T) {
	c := start(t, "-budget", "1")
	for _, body := range []string{`{`, `{"pool":"large"}`, `{"pool":"small","seconds":-1}`, `{"pool":"small","second":1}`, `{"pool":"small"}{"pool":"small"}`} {
		status, _ := c.call("POST", "/jobs", body)
		assert.Equal(t, http.StatusBadRequest, status, body)
	}
	status, _ := c.call("GET", "/jobs/none", "")
	assert.Equal(t, http.StatusNotFound, status)
	assert.Equal(t, 2, clitest.Start(t, t.TempDir(), "-budget", "0").Wait().Code)
	assert.Equal(t, 2, clitest.Start(t, t.TempDir(), "-listen", "8080").Wait().Code)
}

func TestARestartFinishesARemovalThatWasCutShort(t *testing.T) {
	ctx, world := t.Context(), memory.New(memory.Config{Clock: clock.New()})
	killed, err := service.New(ctx, world.Store, world.Compute, 2)
	require.NoError(t, err)
	small, err := killed.Groups.Pool(ctx, "small")
	require.NoError(t, err)
	_, err = small.Launch(ctx, fleet.LaunchRequest{Capacity: 1})
	require.NoError(t, err)
	require.NoError(t, killed.Scaler.Delete(ctx, "small"))
	require.NoError(t, killed.Groups.Delete(ctx, "small", fleet.DeleteOptions{Force: true}))

	restarted, err := service.New(ctx, world.Store, world.Compute, 2)
	require.NoError(t, err)
	small, err = restarted.Groups.Pool(ctx, "small")
	require.NoError(t, err)
	status, err := small.Status(ctx)
	require.NoError(t, err)
	assert.False(t, status.Deleting)
	assert.Zero(t, status.Instances)
}
