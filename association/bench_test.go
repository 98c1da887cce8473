package association_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// countingStore counts commits, each of which a durable store would sync.
type countingStore struct {
	backend.Store
	commits, bytes atomic.Int64
}

func (s *countingStore) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	return s.Store.Update(ctx, name, since, func(changes backend.Changes) (*backend.Commit, error) {
		commit, err := decide(changes)
		if commit != nil {
			s.commits.Add(1)
			for _, records := range [][]backend.Record{commit.Records, commit.History} {
				for _, r := range records {
					s.bytes.Add(int64(len(r.Key) + len(r.Value)))
				}
			}
		}
		return commit, err
	})
}

// bench is a fleet whose nodes are spread over teams, and whose commands take no time.
type bench struct {
	*testing.B
	*memory.World
	store  *countingStore
	config association.Config
	ran    atomic.Int64
}

func newBench(b *testing.B, nodes, teams int) *bench {
	f := &bench{B: b, World: memory.New(memory.Config{})}
	f.store = &countingStore{Store: f.Store}
	f.config = association.Config{Store: f.store, Inventory: f.Inventory, Executor: backend.ExecutorFunc(func(context.Context, backend.Command) (backend.Result, error) {
		f.ran.Add(1)
		return backend.Result{}, nil
	})}
	fleet := make([]target.Node, nodes)
	for i := range fleet {
		fleet[i] = teamNode(i, i%teams)
	}
	f.Inventory.Put(fleet...)
	return f
}

func teamNode(i, team int) target.Node {
	return target.Node{ID: fmt.Sprintf("i-%08d", i), Tags: map[string]string{"env": "prod", "team": fmt.Sprint(team)}}
}

func (f *bench) run() (m *association.Manager, stop func()) {
	m, err := association.New(f.config)
	require.NoError(f, err)
	ctx, cancel := context.WithCancel(f.Context())
	done := make(chan error)
	go func() { done <- m.Run(ctx) }()
	return m, func() {
		cancel()
		require.NoError(f, <-done)
	}
}

func (f *bench) rollOut(m *association.Manager, s association.Spec) {
	require.NoError(f, m.Put(f.Context(), s))
	e, err := m.Wait(f.Context(), s.Name, association.Latest)
	require.NoError(f, err)
	require.Equal(f, association.ExecutionSucceeded, e.State)
}

func (f *bench) rollOutTeams(m *association.Manager, teams int) {
	for team := range teams {
		f.rollOut(m, spec(targeting(target.Tag("team", fmt.Sprint(team))), func(s *association.Spec) {
			s.Name, s.MaxErrors = fmt.Sprint("team-", team), ratecontrol.Percent(10)
		}))
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// BenchmarkRollout runs 100,000 nodes, 50 at a time. The heap includes the store.
func BenchmarkRollout(b *testing.B) {
	const nodes = 100_000
	f := newBench(b, nodes, 1)
	before := liveHeap()
	m, stop := f.run()
	defer stop()
	for i := 0; b.Loop(); i++ {
		f.rollOut(m, spec(document(fmt.Sprint("v", i))))
	}
	total := float64(b.N * nodes)
	require.EqualValues(b, total, f.ran.Load())
	b.ReportMetric(total/b.Elapsed().Seconds(), "nodes/s")
	b.ReportMetric(total/float64(f.store.commits.Load()), "nodes/commit")
	b.ReportMetric(float64(f.store.bytes.Load())/total, "written-B/node")
	b.ReportMetric(liveHeap()-before, "heap-MB")
}

// BenchmarkRestart times a new manager on 100,000 results, up to the end of its first command.
func BenchmarkRestart(b *testing.B) {
	const nodes = 100_000
	f := newBench(b, nodes, 1)
	m, stop := f.run()
	f.rollOut(m, spec())
	stop()
	for i := 0; b.Loop(); i++ {
		joiner := teamNode(nodes+i, 0)
		f.Inventory.Put(joiner)
		m, stop = f.run()
		require.NoError(b, m.Apply(b.Context(), joiner.ID, name))
		stop()
	}
	require.EqualValues(b, nodes+b.N, f.ran.Load())
}

// BenchmarkJoin times one node from joining the inventory to its stored result.
func BenchmarkJoin(b *testing.B) {
	for _, size := range []struct{ nodes, associations int }{{1000, 10}, {100_000, 1000}} {
		b.Run(fmt.Sprintf("nodes=%d/associations=%d", size.nodes, size.associations), func(b *testing.B) {
			f := newBench(b, size.nodes, size.associations)
			joined := make(chan string, 1)
			f.config.OnEvent = func(e fleetkit.Event) {
				if d, ok := e.Detail.(fleetkit.ExecutionFinished); ok && d.Trigger == string(association.TriggerJoin) {
					joined <- d.State
				}
			}
			m, stop := f.run()
			defer stop()
			f.rollOutTeams(m, size.associations)
			for i := 0; b.Loop(); i++ {
				f.Inventory.Put(teamNode(size.nodes+i, i%size.associations))
				require.EqualValues(b, association.ExecutionSucceeded, <-joined)
			}
		})
	}
}

// BenchmarkIdleMinute times one simulated minute of 1,000 associations with nothing to do.
func BenchmarkIdleMinute(b *testing.B) {
	const associations = 1000
	f := newBench(b, associations, associations)
	f.config.Clock, f.config.Inventory = f.Clock, backend.InventoryFunc(f.Inventory.Inventory)
	m, stop := f.run()
	f.rollOutTeams(m, associations)
	stop()
	require.NoError(b, f.Advance(b.Context(), time.Minute, m))
	f.store.commits.Store(0)
	f.ClearRecord()
	for b.Loop() {
		require.NoError(b, f.Advance(b.Context(), time.Minute, m))
	}
	b.ReportMetric(float64(f.store.commits.Load())/float64(b.N), "commits/op")
	b.ReportMetric(float64(len(f.Calls(memory.OpInventory)))/float64(b.N), "listings/op")
}
