package integration_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
)

// A rush fills every history to its limit, and what the rush left behind has
// time to expire. The thirty days that are measured follow.
const rushDays, calmDays, soakDays = 2, 2, 30

func TestThirtyDaysOfChurnLeaveMemoryGoroutinesAndTheStoreFlat(t *testing.T) {
	testenv.Long(t)
	synctest.Test(t, func(t *testing.T) {
		store := &scales{memory.NewStore()}
		s := newSoak(t, store)
		before := store.pruned(t)
		var heap, goroutines, records, history []int
		for range soakDays {
			s.day(30 * time.Minute)
			f := store.footprint(t)
			heap, goroutines = append(heap, f.heap), append(goroutines, f.goroutines)
			records, history = append(records, f.records), append(history, f.history)
		}
		for log, after := range store.pruned(t) {
			assert.Greater(t, before[log], int64(1), "%s had not reached its limit", log)
			assert.Greater(t, after, before[log], "%s was not pruned again", log)
		}
		assertFlat(t, "bytes of heap", heap, 0.1)
		assertFlat(t, "goroutines", goroutines, 0)
		assertFlat(t, "bytes of records", records, 0.15)
		assertFlat(t, "bytes of history", history, 0.05)
		t.Logf("%d instances, %d sessions, %d commands", s.world.Compute.Launched(), s.sessions, s.commands.Load())
		assert.Zero(t, s.stalls.Load(), "stalls")
	})
}

var soakBolt = flag.Bool("soak-bolt", false, "run the thirty days on a bolt file too")

func TestThirtyDaysOfChurnLeaveABoltFileFlat(t *testing.T) {
	testenv.Long(t)
	if !*soakBolt {
		t.Skip("it syncs five weeks of commits; run with -soak-bolt")
	}
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "fleetkit.db")
		s := newSoak(t, openBolt(t, path))
		var sizes []int
		for range soakDays {
			s.day(30 * time.Minute)
			file, err := os.Stat(path)
			require.NoError(t, err)
			sizes = append(sizes, int(file.Size()))
		}
		assertFlat(t, "bytes of file", sizes, 0.05)
	})
}

// assertFlat compares the means of a series' halves, because pruning makes a sawtooth.
func assertFlat(t *testing.T, what string, daily []int, tolerance float64) {
	t.Helper()
	var mean [2]float64
	for i, n := range daily {
		mean[2*i/len(daily)] += 2 * float64(n) / float64(len(daily))
	}
	t.Logf("%s: %.0f, then %.0f (from %d to %d)", what, mean[0], mean[1], slices.Min(daily), slices.Max(daily))
	assert.LessOrEqual(t, mean[1], mean[0]*(1+tolerance), "%s, by day: %v", what, daily)
}

// soak is a pool of machines that are configured at launch, patched on a
// schedule, scaled with the working day, used up by sessions, and killed.
type soak struct {
	*host
	t      *testing.T
	world  *memory.World
	random *rand.Rand
	pool   *fleet.Pool

	days, sessions   int
	held             []fleet.Session
	commands, stalls atomic.Int64
}

var soakRetention = association.Retention{Executions: 200, Results: 2000, Versions: 10, Nodes: 24 * time.Hour}

// newSoak returns once the rush and the calm are over.
func newSoak(t *testing.T, store backend.Store) *soak {
	s := &soak{t: t, random: rand.New(rand.NewPCG(1, 2))}
	s.world = memory.New(memory.Config{Clock: clock.New(), BootTime: 20 * time.Second})
	s.world.Executor.Script(func(backend.Command) memory.Outcome {
		outcome := memory.Outcome{Duration: 10 * time.Second, Result: backend.Result{Output: "done"}}
		if s.commands.Add(1)%50 == 0 {
			outcome.Result.ExitCode = 1
		}
		return outcome
	})
	c := inWorld(s.world, store)
	c.inventory, c.retention, c.poll = nil, soakRetention, 5*time.Minute
	c.onEvent = func(e fleetkit.Event) {
		if _, ok := e.Detail.(fleetkit.Stalled); ok {
			s.stalls.Add(1)
			t.Log(e.Name, e.Message)
		}
	}
	s.host = mustHost(t, c)
	s.start(t)

	require.NoError(t, s.assocs.Put(t.Context(), association.Spec{Name: "configure", Document: backend.Shell("configure"), Target: prodTarget()}))
	var err error
	s.pool, err = s.groups.PutPool(t.Context(), fleet.PoolSpec{
		Spec: fleet.Spec{
			Name: "desktops", Max: 40, Zones: []string{"a", "b"}, Tags: map[string]string{"env": "prod"},
			Hooks: []fleet.Hook{{Name: "configure", Func: "configure", Args: []string{"configure"}}},
		},
		Sessions: fleet.Sessions{ReplaceAfter: 1},
	})
	require.NoError(t, err)
	for range rushDays {
		s.day(time.Minute)
	}
	for range calmDays {
		s.day(30 * time.Minute)
	}
	return s
}

// busyScaling is a spec whose schedules write 50 entries of history at each interval.
func busyScaling(every time.Duration) scaling.Spec {
	spec := scaling.Spec{
		Resource: "desktops", Min: 2, Max: 40, Policies: []scaling.Policy{scaling.Buffer{Spare: 2}},
		Schedules: []scaling.ScheduledAction{
			{Name: "morning", Schedule: "0 8 * * *", Min: scaling.At(10)},
			{Name: "evening", Schedule: "0 18 * * *", Min: scaling.At(2)},
		},
	}
	for i := range 50 {
		spec.Schedules = append(spec.Schedules, scaling.ScheduledAction{
			Name: fmt.Sprint("ceiling-", i), Schedule: fmt.Sprintf("*/%.0f * * * *", every.Minutes()), Max: scaling.At(30 + i%10),
		})
	}
	return spec
}

// day makes and deletes one of everything under a new name. Users come and go
// at each interval, and now and then an instance dies and an association is
// edited. It ends with an hour without users.
func (s *soak) day(every time.Duration) {
	t, ctx := s.t, s.t.Context()
	s.days++
	name := fmt.Sprint("day-", s.days)
	require.NoError(t, s.scaler.Put(ctx, busyScaling(every)))
	group, err := s.groups.Put(ctx, fleet.Spec{Name: name, Max: 5})
	require.NoError(t, err)
	_, err = group.Launch(ctx, fleet.LaunchRequest{Capacity: 2})
	require.NoError(t, err)
	require.NoError(t, s.scaler.Put(ctx, scaling.Spec{Resource: name, Min: 3, Max: 5}))
	require.NoError(t, s.assocs.Put(ctx, association.Spec{Name: name, Document: backend.Shell(name), Target: prodTarget()}))

	for i := range int(23 * time.Hour / every) {
		s.visit()
		if i%12 == 6 {
			instances := providerIDs(s.world, "desktops")
			s.world.Compute.Kill(instances[s.random.IntN(len(instances))])
			require.NoError(t, s.assocs.Put(ctx, association.Spec{
				Name: "patch", Document: backend.Shell(fmt.Sprintf("patch %06d", s.random.IntN(1e6))), Target: prodTarget(),
				Schedule: "rate(4 hours)", MaxConcurrency: ratecontrol.Count(3),
			}))
		}
		if i == 1 {
			require.NoError(t, errors.Join(s.assocs.Delete(ctx, name), s.scaler.Delete(ctx, name), s.groups.Delete(ctx, name, fleet.DeleteOptions{Force: true})))
		}
		time.Sleep(every)
	}
	time.Sleep(time.Hour)
	s.world.ClearRecord()
}

// visit releases the last users' sessions, and brings new users. Some are
// refused, and some go away without a word.
func (s *soak) visit() {
	t, ctx := s.t, s.t.Context()
	for _, session := range s.held {
		require.NoError(t, s.pool.Release(ctx, session))
	}
	s.held = s.held[:0]
	for range 1 + s.random.IntN(5) {
		session, err := s.pool.AcquireWith(ctx, fmt.Sprint("user-", s.random.Uint64()), fleet.AcquireOptions{TTL: 40 * time.Minute})
		if errors.Is(err, backend.ErrNoCapacity) {
			continue
		}
		require.NoError(t, err)
		if s.sessions++; s.sessions%10 != 0 {
			s.held = append(s.held, session)
		}
	}
}
