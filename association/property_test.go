package association_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

var seeds = flag.Int("seeds", 60, "how many seeds the random test runs")

// TestRandomOperationsKeepThePromises mixes edits, churn, crashes and faults,
// and checks the outcome against what the simulated nodes saw.
func TestRandomOperationsKeepThePromises(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, faulty := rand.New(rand.NewPCG(seed, 0)), true
			simulate(t, 12, func(r *rig) {
				r.Executor.Script(func(backend.Command) memory.Outcome {
					return memory.Outcome{Duration: time.Duration(random.IntN(130)) * time.Second, Result: backend.Result{ExitCode: random.IntN(10) / 9}}
				})
				declare := func(version int) error {
					return r.manager.Put(r.ctx, spec(concurrency(3), document(fmt.Sprint("v", version)), func(s *association.Spec) {
						s.Timeout, s.Ramp, s.WaveTag = 2*time.Minute, seed%3 == 0, []string{"", "env"}[seed%5/4]
					}))
				}
				for step := range 40 {
					disturb(r, random, func() error { return declare(step) })
					_ = r.Advance(r.ctx, time.Duration(random.IntN(90))*time.Second, r.manager)
				}

				faulty = false
				r.Heal()
				for declare(99) != nil { // as it may be being deleted
					_ = r.Advance(r.ctx, 10*time.Second, r.manager)
				}
				for i := range 16 {
					r.Inventory.Put(prod(id(i)))
				}
				_ = r.Advance(r.ctx, 2*time.Hour, r.manager)
				requireConverged(r)
			}, func(r *rig) {
				r.config.Store = &flakyStore{Store: r.Store, fault: func() (bool, bool) { return faulty && random.IntN(12) == 0, random.IntN(2) == 0 }}
				if seed%2 == 0 {
					polled(r)
				}
				if seed%4 < 2 {
					plainExecutor(r)
				}
			})
		})
	}
}

// disturb does one random thing. Calls may fail, as the store does.
func disturb(r *rig, random *rand.Rand, update func() error) {
	node := id(random.IntN(16))
	switch random.IntN(13) {
	case 0, 1:
		_ = update()
	case 2:
		r.restart()
	case 3:
		r.Inventory.Put(offline(node))
	case 4:
		r.Inventory.Remove(node)
	case 5:
		r.Inventory.Put(target.Node{ID: node})
	case 6:
		_ = r.manager.Cancel(r.ctx, name, association.Latest)
	case 7, 8:
		manager := r.manager
		r.Go(r.ctx, func(ctx context.Context) { _ = manager.Apply(ctx, node, name) })
	case 9:
		faults := []memory.Fault{
			memory.Throttle(memory.OpExecute), memory.Fail(memory.OpExecute, backend.ErrUnreachable),
			memory.EmptyListing(memory.OpInventory), memory.Fail(memory.OpInterrupt, errors.New("down")),
		}
		r.Inject(faults[random.IntN(len(faults))].For(time.Minute))
	case 10:
		_ = r.manager.Delete(r.ctx, name)
	default:
		r.Inventory.Put(prod(node))
	}
}

func requireConverged(r *rig) {
	require.LessOrEqual(r, r.Executor.Peak(), 3)
	times := map[string]int{}
	runs := r.Executor.Runs()
	for i, line := range r.lines() {
		if !runs[i].Result.Interrupted {
			times[line]++
			require.Equal(r, 1, times[line], "%s ran twice", line)
		}
		for _, before := range runs[:i] {
			if before.Node.ID == runs[i].Node.ID || !slices.Equal(before.Document.Parameters["commands"], runs[i].Document.Parameters["commands"]) {
				require.False(r, before.End.After(runs[i].Start), "%s overlapped a run on its node, or an older version", line)
			}
		}
	}
	for i := range 16 {
		require.Equal(r, 1, times["v99 "+id(i)], id(i))
	}
	s := r.status()
	require.Nil(r, s.Running)
	require.Empty(r, s.Stuck)
	for _, e := range all(r, r.manager.Executions) {
		reported := all(r, func(ctx context.Context, name string, c fleetkit.Cursor) (fleetkit.Page[association.NodeResult], error) {
			return r.manager.Results(ctx, name, e.ID, c)
		})
		require.Zero(r, e.Counts.Pending)
		require.Zero(r, e.Counts.Running)
		require.Len(r, reported, e.Counts.Progress().Total, "execution %d", e.ID)
	}

	before, err := r.Store.Partitions(r.ctx, "association/")
	require.NoError(r, err)
	r.advance(time.Hour)
	after, err := r.Store.Partitions(r.ctx, "association/")
	require.NoError(r, err)
	require.Equal(r, before, after, "it went quiet")
}
