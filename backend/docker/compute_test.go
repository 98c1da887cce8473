//go:build linux

package docker_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/docker"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

func newCompute(t testing.TB, engine *client.Client, options client.ContainerCreateOptions) *docker.Compute {
	t.Helper()
	compute, err := docker.NewCompute(docker.ComputeConfig{Client: engine, Container: always(options)})
	require.NoError(t, err)
	return compute
}

func request(zone string) backend.LaunchRequest {
	return backend.LaunchRequest{
		Token: strings.ToLower(rand.Text()), Zone: zone, Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}, Capacity: 1,
	}
}

func launch(t testing.TB, compute backend.Compute, req backend.LaunchRequest) backend.Instance {
	t.Helper()
	result, err := compute.Launch(t.Context(), req)
	require.NoError(t, err)
	require.Len(t, result.Instances, 1, "%v", result.Failures)
	return result.Instances[0]
}

func await(t *testing.T, compute backend.Compute, id string, state backend.InstanceState) (in backend.Instance) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		listed, err := compute.List(t.Context(), backend.Filter{IDs: []string{id}})
		require.NoError(c, err)
		require.Len(c, listed, 1)
		in = listed[0]
		require.Equal(c, state, in.State)
	}, patience, pace)
	return in
}

func run(t *testing.T, compute *docker.Compute, id, command string) (backend.Result, error) {
	t.Helper()
	executor, err := docker.NewExecutor(docker.ExecutorConfig{Compute: compute})
	require.NoError(t, err)
	return executor.Execute(t.Context(), backend.Command{
		Key: strings.ToLower(rand.Text()), Node: target.Node{ID: id}, Document: backend.Shell(command), Deadline: time.Now().Add(patience),
	})
}

func TestConfigErrorsNameTheField(t *testing.T) {
	engine, ok := new(client.Client), always(sleeper())
	for field, cfg := range map[string]docker.ComputeConfig{
		"Client":       {Container: ok},
		"Container":    {Client: engine},
		"MaxInstances": {Client: engine, Container: ok, MaxInstances: -1},
		`Zones["a"]`:   {Container: ok, Zones: map[string]*client.Client{"a": nil}},
	} {
		_, err := docker.NewCompute(cfg)
		assert.ErrorContains(t, err, field+": ")
	}
}

func TestComputeConforms(t *testing.T) {
	testenv.Long(t)
	engine := startEngine(t)
	backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
		compute := newCompute(t, engine, sleeper())
		return backendtest.ComputeFixture{
			Compute: compute, UnknownID: strings.Repeat("0", 64),
			Request: backend.LaunchRequest{Zone: "a", Types: []backend.TypeChoice{{Type: "small"}}},
			Limit: func(n int) {
				launch(t, compute, request("a"))
				compute.SetMaxInstances(len(allContainers(t, engine)) + n)
				t.Cleanup(func() { removeAll(t, engine) })
			},
		}
	})
}

func TestExecutorConforms(t *testing.T) {
	testenv.Long(t)
	engine := startEngine(t)
	shared := t.TempDir()
	t.Setenv("GOTMPDIR", shared) // the suite's jobs keep their files in each subtest's directory
	options := sleeper()
	options.HostConfig.Binds = []string{shared + ":" + shared}
	compute := newCompute(t, engine, options)
	node := target.Node{ID: launch(t, compute, request("")).ID}
	backendtest.Executor(t, func(t *testing.T) backendtest.ExecutorFixture {
		open := func() backend.Executor {
			executor, err := docker.NewExecutor(docker.ExecutorConfig{Compute: compute})
			require.NoError(t, err)
			return executor
		}
		return backendtest.ExecutorFixture{
			Executor: open(), Reopen: open, Node: node, Unreachable: target.Node{ID: strings.Repeat("0", 64)}, Pace: 2 * time.Second,
		}
	})
}

func TestOnOneEngine(t *testing.T) {
	engine := startEngine(t)
	for name, test := range map[string]func(*testing.T, *client.Client){
		"AnExitIsAnnouncedWithItsStatus":            exitIsAnnounced,
		"HealthFollowsTheContainersCheck":           healthFollowsTheCheck,
		"ACrashBetweenCreateAndStartIsRepaired":     crashIsRepaired,
		"AContainerThatCannotStartIsNotLeftBehind":  failedStartLeavesNothing,
		"OthersContainersAreNeitherSeenNorAffected": othersAreLeftAlone,
	} {
		t.Run(name, func(t *testing.T) {
			defer removeAll(t, engine)
			test(t, engine)
		})
	}
}

func exitIsAnnounced(t *testing.T, engine *client.Client) {
	options := sleeper()
	options.Config.Env = []string{"TOKEN=secret"}
	compute, announced := newCompute(t, engine, options), make(chan string, 100)
	go func() { _ = compute.WatchInstances(t.Context(), func(id string) { announced <- id }) }()
	req := request("a")
	req.Tags = map[string]string{"a=b %3D": "d,é=*"}
	in := launch(t, compute, req)
	listed, err := compute.List(t.Context(), backend.Filter{Tags: req.Tags})
	require.NoError(t, err)
	assert.Equal(t, []backend.Instance{in}, listed)

	result, err := run(t, compute, in.ID, `echo "$TOKEN $FLEETKIT_ZONE"`)
	require.NoError(t, err)
	assert.Equal(t, "secret a\n", result.Output)
	for len(announced) > 0 {
		<-announced
	}
	_, err = engine.ContainerKill(t.Context(), in.ID, client.ContainerKillOptions{})
	require.NoError(t, err)
	select {
	case id := <-announced:
		assert.Equal(t, in.ID, id)
	case <-time.After(patience):
		t.Fatal("the exit was not announced")
	}
	assert.Equal(t, "exit status 137", await(t, compute, in.ID, backend.Stopped).Reason)
}

func healthFollowsTheCheck(t *testing.T, engine *client.Client) {
	if podmanPrefix != "" {
		t.Skip("Podman runs health checks from systemd timers")
	}
	options := sleeper()
	options.Config.Healthcheck = &container.HealthConfig{
		Test: []string{"CMD", "test", "-e", "/tmp/healthy"}, Interval: 200 * time.Millisecond, Retries: 1,
	}
	compute := newCompute(t, engine, options)
	in := launch(t, compute, request(""))
	assert.Equal(t, backend.Booting, in.State)
	require.Eventually(t, func() bool { return strings.HasSuffix(allContainers(t, engine)[0].Status, "(unhealthy)") }, patience, pace)
	await(t, compute, in.ID, backend.Booting)
	_, err := run(t, compute, in.ID, "touch /tmp/healthy")
	require.NoError(t, err)
	await(t, compute, in.ID, backend.Running)
	impaired, err := compute.Impaired(t.Context(), []string{in.ID})
	require.NoError(t, err)
	assert.Empty(t, impaired)

	_, err = run(t, compute, in.ID, "rm /tmp/healthy")
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		impaired, _ := compute.Impaired(t.Context(), []string{in.ID})
		return len(impaired) == 1
	}, patience, pace)
	await(t, compute, in.ID, backend.Running)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through returns a client of the engine whose requests fail if lost says so.
func through(t *testing.T, engine *client.Client, lost func(*http.Request) bool) *client.Client {
	t.Helper()
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return engine.Dialer()(ctx) }}
	t.Cleanup(transport.CloseIdleConnections)
	faulty, err := client.New(client.WithHost(engine.DaemonHost()), client.WithHTTPClient(&http.Client{
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			if lost(r) {
				return nil, errors.New("connection lost")
			}
			return transport.RoundTrip(r)
		}),
	}))
	require.NoError(t, err)
	return faulty
}

func crashIsRepaired(t *testing.T, engine *client.Client) {
	crashing := newCompute(t, through(t, engine, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/start") }), sleeper())
	restarted := newCompute(t, engine, sleeper())
	for name, repair := range map[string]func(backend.LaunchRequest){
		"repeating the launch": func(req backend.LaunchRequest) { launch(t, restarted, req) },
		"listing": func(backend.LaunchRequest) {
			_, err := restarted.List(t.Context(), backend.Filter{})
			require.NoError(t, err)
		},
	} {
		req := request("")
		_, err := crashing.Launch(t.Context(), req)
		require.Error(t, err)
		require.NotErrorIs(t, err, backend.ErrUnreachable, "the outcome is unknown")
		require.Equal(t, container.StateCreated, allContainers(t, engine)[0].State)
		repair(req)
		all := allContainers(t, engine)
		require.Len(t, all, 1)
		assert.Equal(t, container.StateRunning, all[0].State, name)
		removeAll(t, engine)
	}
}

func failedStartLeavesNothing(t *testing.T, engine *client.Client) {
	noImage, noProgram := sleeper(), sleeper()
	noImage.Config.Image, noProgram.Config.Cmd = "localhost/missing", []string{"/missing"}
	for _, options := range []client.ContainerCreateOptions{noImage, noProgram} {
		result, err := newCompute(t, engine, options).Launch(t.Context(), request(""))
		require.NoError(t, err)
		require.Len(t, result.Failures, 1)
		require.ErrorIs(t, result.Failures[0].Err, backend.ErrPermanent)
		require.ErrorContains(t, result.Failures[0].Err, "missing")
		assert.Empty(t, allContainers(t, engine))
	}
}

func othersAreLeftAlone(t *testing.T, engine *client.Client) {
	compute := newCompute(t, engine, sleeper())
	for _, labels := range []map[string]string{nil, {"fleetkit.key": "inherited-from-an-image"}} {
		options := sleeper()
		options.Config.Labels = labels
		other, err := engine.ContainerCreate(t.Context(), options)
		require.NoError(t, err)
		listed, err := compute.List(t.Context(), backend.Filter{})
		require.NoError(t, err)
		assert.Empty(t, listed)
		require.NoError(t, compute.Start(t.Context(), []string{other.ID}))
		require.NoError(t, compute.Terminate(t.Context(), []string{other.ID}))
		_, err = run(t, compute, other.ID, "true")
		require.ErrorContains(t, err, "no such container")
		now, err := engine.ContainerInspect(t.Context(), other.ID, client.ContainerInspectOptions{})
		require.NoError(t, err)
		assert.Equal(t, container.StateCreated, now.Container.State.Status)
	}
}

func TestAZoneKeepsServingWhileAnothersEngineIsDown(t *testing.T) {
	a, b, down := startEngine(t), startEngine(t), false
	open := func(zones map[string]*client.Client) (*docker.Compute, string) {
		compute, err := docker.NewCompute(docker.ComputeConfig{Container: always(sleeper()), Zones: zones, MaxInstances: 2})
		require.NoError(t, err)
		identity, err := compute.Identity(t.Context())
		require.NoError(t, err)
		return compute, identity
	}
	compute, identity := open(map[string]*client.Client{"a.1": a, "b": through(t, b, func(*http.Request) bool { return down })})
	_, same := open(map[string]*client.Client{"a.1": a, "b": b})
	_, swapped := open(map[string]*client.Client{"a.1": b, "b": a})
	assert.Equal(t, identity, same)
	assert.NotEqual(t, identity, swapped)

	inB := launch(t, compute, request("b"))
	assert.Equal(t, "b."+allContainers(t, b)[0].ID, inB.ID)
	_, err := compute.Launch(t.Context(), request("c"))
	require.ErrorIs(t, err, backend.ErrPermanent)

	down = true
	inA := launch(t, compute, request("a.1"))
	await(t, compute, inA.ID, backend.Running)
	_, err = compute.Launch(t.Context(), request("b"))
	require.ErrorIs(t, err, backend.ErrUnreachable)
	_, err = compute.List(t.Context(), backend.Filter{})
	require.ErrorContains(t, err, "zone b", "a listing is whole, or an error")
	require.Error(t, compute.Terminate(t.Context(), []string{inB.ID, inA.ID}))
	assert.Empty(t, allContainers(t, a))
}
