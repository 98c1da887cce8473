//go:build linux

package docker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/examples/runners/service"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
)

// runPool runs a pool of single-use containers that scales from zero.
func runPool(t testing.TB, engine *client.Client, dir string) *fleet.Pool {
	t.Helper()
	store, err := bolt.Open(dir + "/state.db")
	require.NoError(t, err)
	groups, err := fleet.New(fleet.Config{Compute: newCompute(t, engine, sleeper()), Store: store})
	require.NoError(t, err)
	scaler, err := scaling.New(scaling.Config{Resources: groups, Store: store})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { _ = groups.Run(t.Context()) })
	running.Go(func() { _ = scaler.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		assert.NoError(t, store.Close())
	})
	pool, err := groups.PutPool(t.Context(), fleet.PoolSpec{Spec: fleet.Spec{Name: "jobs", Max: 8}, Sessions: fleet.Sessions{ReplaceAfter: 1}})
	require.NoError(t, err)
	require.NoError(t, scaler.Put(t.Context(), scaling.Spec{Resource: "jobs", Max: 8, Policies: []scaling.Policy{scaling.Buffer{}}}))
	return pool
}

const jobs = 200

// runJobs is the host that gets killed. It gives each job that has not had one
// a session, notes its container in a file, and waits until the pool is empty.
func runJobs(t *testing.T, socket, dir string) {
	ctx, engine := t.Context(), connect(t, socket)
	pool := runPool(t, engine, dir)
	var workers errgroup.Group
	workers.SetLimit(4)
	for job := range jobs {
		workers.Go(func() error {
			id := fmt.Sprint("job-", job)
			if container, _ := os.ReadFile(dir + "/" + id); len(container) > 0 {
				if session, err := pool.Session(ctx, id); err == nil {
					return pool.Release(ctx, session)
				}
				return nil
			}
			session, err := pool.AcquireWith(ctx, id, fleet.AcquireOptions{Wait: true})
			if err == nil {
				err = os.WriteFile(dir+"/"+id, []byte(session.Instance), 0o600)
			}
			if err != nil {
				return err
			}
			return pool.Release(ctx, session)
		})
	}
	require.NoError(t, workers.Wait())
	require.Eventually(t, func() bool { return len(allContainers(t, engine)) == 0 }, 2*patience, 10*pace)
}

func TestAHostKilledAtRandomLeaksAndDoublesNothing(t *testing.T) {
	if socket, dir, isHost := strings.Cut(os.Getenv("FLEETKIT_TEST_HOST"), " "); isHost {
		runJobs(t, socket, dir)
		return
	}
	testenv.Long(t)
	engine, dir := startEngine(t), t.TempDir()
	watching, stopWatching := context.WithCancel(t.Context())
	stream, counts := engine.Events(watching, client.EventsListOptions{}), map[string]map[string]int{"create": {}, "start": {}}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-stream.Err:
				return
			case event := <-stream.Messages:
				if byName := counts[string(event.Action)]; byName != nil && event.Type == "container" {
					byName[event.Actor.Attributes["name"]]++
				}
			}
		}
	})

	random, kills := rand.New(rand.NewPCG(1, 2)), 0
	for ; ; kills++ {
		life := time.Duration(random.Int64N(int64(5 * time.Second)))
		if done, _ := os.ReadDir(dir); len(done) > jobs || kills >= 100 { // the store is there too
			life = 5 * patience
		}
		ctx, cancel := context.WithTimeout(t.Context(), life)
		host := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		host.Env = append(os.Environ(), "FLEETKIT_TEST_HOST="+engine.DaemonHost()+" "+dir)
		output, err := host.CombinedOutput()
		killed := ctx.Err() != nil && life < patience
		cancel()
		if !killed {
			require.NoError(t, err, "%s", output)
			break
		}
	}
	stopWatching()
	watcher.Wait()

	t.Logf("%d kills; %d containers for %d jobs", kills, len(counts["create"]), jobs)
	assert.Positive(t, kills)
	assert.Empty(t, allContainers(t, engine))
	assert.GreaterOrEqual(t, len(counts["start"]), jobs)
	for name, n := range counts["create"] {
		assert.Equal(t, [2]int{1, 1}, [2]int{n, counts["start"][name]}, "creates and starts of %s", name)
	}
	served := map[string]bool{}
	for job := range jobs {
		container, err := os.ReadFile(fmt.Sprint(dir, "/job-", job))
		require.NoError(t, err)
		served[string(container)] = true
	}
	assert.Len(t, served, jobs, "each job has a container of its own")
}

func TestTheExampleRunsEachJobOnAFreshContainer(t *testing.T) {
	testenv.Long(t)
	ctx, engine, dir, address := t.Context(), startEngine(t), t.TempDir(), testenv.FreeAddress(t)
	output, err := exec.CommandContext(ctx, "go", "build", "-o", dir+"/example", "./example").CombinedOutput()
	require.NoError(t, err, "%s", output)
	example := exec.CommandContext(ctx, dir+"/example", "-image", image, "-state", dir, "-budget", "2", "-listen", address)
	example.Env = []string{"DOCKER_HOST=" + engine.DaemonHost()}
	testenv.Serve(t, example, address)
	call := func(method, path, body string) (job service.Job) {
		req, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, strings.NewReader(body))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		require.NoError(t, errors.Join(json.NewDecoder(response.Body).Decode(&job), response.Body.Close()))
		return job
	}
	await := func(job service.Job, state string) (runner string) {
		require.Eventually(t, func() bool { return call("GET", "/jobs/"+job.ID, "").State == state }, patience, pace)
		return call("GET", "/jobs/"+job.ID, "").Runner
	}

	small, large := call("POST", "/jobs", `{"pool":"small"}`), call("POST", "/jobs", `{"pool":"large"}`)
	assert.NotEqual(t, await(small, "succeeded"), await(large, "succeeded"))
	busy := await(call("POST", "/jobs", `{"pool":"small","seconds":1000}`), "running")
	_, err = engine.ContainerInspect(ctx, busy, client.ContainerInspectOptions{})
	require.NoError(t, err)
	require.NoError(t, example.Process.Signal(os.Interrupt))
	require.NoError(t, example.Wait())
	assert.Empty(t, allContainers(t, engine))
}

// BenchmarkArrivalToSession fails if a job on an empty pool waits more than 1.2
// times as long as a bare create and start. Give it -benchtime 40x.
func BenchmarkArrivalToSession(b *testing.B) {
	ctx, engine := b.Context(), startEngine(b)
	pool := runPool(b, engine, b.TempDir())
	var bare, ours []time.Duration
	for job := 0; b.Loop(); job++ {
		began := time.Now()
		created, err := engine.ContainerCreate(ctx, sleeper())
		require.NoError(b, err)
		_, err = engine.ContainerStart(ctx, created.ID, client.ContainerStartOptions{})
		require.NoError(b, err)
		bare = append(bare, time.Since(began))
		removeAll(b, engine)

		began = time.Now()
		session, err := pool.AcquireWith(ctx, fmt.Sprint("job-", job), fleet.AcquireOptions{Wait: true})
		require.NoError(b, err)
		ours = append(ours, time.Since(began))
		require.NoError(b, pool.Release(ctx, session))
		require.Eventually(b, func() bool { return len(allContainers(b, engine)) == 0 }, patience, pace)
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	ratio := median(ours) / median(bare)
	b.ReportMetric(median(bare), "bare-ms")
	b.ReportMetric(median(ours), "session-ms")
	b.ReportMetric(ratio, "ratio")
	if ratio > 1.2 {
		b.Errorf("a session takes %.0f ms, %.2f times a bare create and start; the target is 1.2", median(ours), ratio)
	}
}
