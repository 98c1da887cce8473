package memory_test

import (
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func TestComputeConforms(t *testing.T) {
	for name, cfg := range map[string]memory.Config{
		"instant": {},
		"slow":    {BootTime: time.Minute, Staleness: time.Minute, Zones: []string{"a"}, Types: []memory.Type{{Name: "small", Price: 1}}},
	} {
		cfg.Subnets = map[string]string{"net": "a"}
		t.Run(name, func(t *testing.T) {
			backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
				w := memory.New(cfg)
				return backendtest.ComputeFixture{
					Compute: w.Compute,
					Request: backend.LaunchRequest{Zone: "a", Subnet: "net", Types: []backend.TypeChoice{{Type: "small"}}},
					Limit:   func(n int) { w.Inject(memory.PartialLaunch(n)) },
					Sleep:   func(d time.Duration) { require.NoError(t, w.Advance(t.Context(), d)) },
				}
			})
		})
	}
}

func TestExecutorsConform(t *testing.T) {
	for name, form := range map[string]func(*memory.World) backend.Executor{
		"plain":     func(w *memory.World) backend.Executor { return w.Executor },
		"resumable": func(w *memory.World) backend.Executor { return w.Resumer },
	} {
		t.Run(name, func(t *testing.T) {
			backendtest.Executor(t, func(*testing.T) backendtest.ExecutorFixture {
				w := memory.New(memory.Config{Clock: clock.New()})
				w.Inventory.Put(target.Node{ID: "away", Offline: true})
				return backendtest.ExecutorFixture{
					Executor: form(w), Unreachable: target.Node{ID: "away"}, NewJob: jobsOf(w), Pace: 10 * time.Millisecond,
				}
			})
		})
	}
}

// jobsOf makes jobs that take an hour until they are released.
func jobsOf(w *memory.World) func(*testing.T, backend.Result) backendtest.Job {
	var released atomic.Pointer[backend.Result]
	w.Executor.Script(func(backend.Command) memory.Outcome {
		if result := released.Load(); result != nil {
			return memory.Outcome{Result: *result}
		}
		return memory.Outcome{Duration: time.Hour}
	})
	return func(_ *testing.T, want backend.Result) backendtest.Job {
		job := backendtest.Job{Document: backend.Document{Name: rand.Text()}}
		job.Counts = func() (started, finished int) {
			for _, run := range w.Executor.Runs() {
				if run.Document.Name == job.Document.Name {
					started++
					if run.Result.Output == want.Output {
						finished++
					}
				}
			}
			return started, finished
		}
		job.Release = func() {
			released.Store(&want)
			for _, run := range w.Executor.Runs() {
				if run.Document.Name == job.Document.Name {
					w.Executor.Finish(run.Key, want)
				}
			}
		}
		return job
	}
}

func TestInventoryConforms(t *testing.T) {
	backendtest.Inventory(t, func(*testing.T) backendtest.InventoryFixture {
		w := memory.New(memory.Config{})
		return backendtest.InventoryFixture{
			Inventory: w.Inventory,
			Add: func(tags map[string]string) string {
				node := target.Node{ID: rand.Text(), Tags: tags}
				w.Inventory.Put(node)
				return node.ID
			},
			Remove: func(id string) { w.Inventory.Remove(id) },
			Break:  func() { w.Inject(memory.Throttle(memory.OpInventory)) },
		}
	})
}

func TestMetricsConform(t *testing.T) {
	backendtest.Metrics(t, func(_ *testing.T, series []backendtest.Series) backend.Metrics {
		w := memory.New(memory.Config{Clock: clock.New()})
		for _, s := range series {
			w.Metrics.Add(s.Metric, s.Samples...)
		}
		return w.Metrics
	})
}

func TestCounterConforms(t *testing.T) {
	backendtest.Scalable(t, func(*testing.T) backend.Scalable {
		counter := memory.New(memory.Config{}).Resources.Put("workers", 2)
		counter.Update(func(c *backend.Capacity) { c.Bounded, c.Min, c.Max = true, 1, 10 })
		return counter
	})
}
