package control_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

// The toy manager's work is to sign each partition with its replica's name.
type model struct{ needs, signed state.Cell[string] }

// newModel wakes those who wait on the replica that a partition needs.
func newModel(_ string, s *state.Schema) *model {
	return &model{state.NewCell(s, "needs", func(_, needs *string) {
		if needs != nil {
			s.Wake(*needs)
		}
	}), state.NewCell[string](s, "signed", nil)}
}

type replica struct {
	*control.Runner[model]
	stop   func()
	owners sync.Map
	steps  atomic.Int64
}

type signer struct {
	*control.Owner[model]
	replica *replica
	name    string
}

func (s signer) Step(ctx context.Context) (time.Time, error) {
	s.replica.steps.Add(1)
	return time.Time{}, s.Update(ctx, func(m *model, tx *state.Tx) error {
		if s.Name == "broken" {
			panic("a bug")
		}
		m.signed.Put(s.name)
		tx.Emit("signed", nil)
		return nil
	})
}

func newReplica(t *testing.T, name string, options control.Options, shared func(context.Context, *control.Tasks) (time.Time, error)) *replica {
	r := new(replica)
	options.Logger = slog.New(slog.DiscardHandler)
	var err error
	r.Runner, err = control.New(control.Config[model]{
		Options: options, Kind: "toy", Shared: shared,
		NewModel: newModel,
		Check: func(m *model) error {
			if needs, _ := m.needs.Get(); needs != "" && needs != name {
				return errors.New("needs " + needs)
			}
			return nil
		},
		NewWorker: func(o *control.Owner[model]) control.Worker {
			r.owners.Store(o.Name, o)
			return signer{o, r, name}
		},
	})
	require.NoError(t, err)
	return r
}

func start(t *testing.T, name string, options control.Options) *replica {
	r := newReplica(t, name, options, nil)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, r.Run(ctx)) })
	r.stop = func() { cancel(); wg.Wait() }
	t.Cleanup(r.stop)
	synctest.Wait()
	return r
}

func (r *replica) put(t *testing.T, name, needs string) {
	require.NoError(t, r.Update(t.Context(), name, func(m *model, _ *state.Tx) error { m.needs.Put(needs); return nil }))
	synctest.Wait()
}

func (r *replica) signer(t *testing.T, name string) (signed string) {
	synctest.Wait()
	require.NoError(t, r.View(t.Context(), name, func(m *model) error { signed, _ = m.signed.Get(); return nil }))
	return signed
}

func (r *replica) owner(name string) *control.Owner[model] {
	o, _ := r.owners.Load(name)
	return o.(*control.Owner[model])
}

// link is one replica's connection to a store, without announcements.
type link struct {
	backend.Store
	cut atomic.Bool
}

func (l *link) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	if l.cut.Load() {
		return errors.New("cut off")
	}
	return l.Store.Update(ctx, name, since, decide)
}

type skewed struct {
	clock.Clock
	by atomic.Int64
}

func (c *skewed) Now() time.Time                  { return c.Clock.Now().Add(time.Duration(c.by.Load())) }
func (c *skewed) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

func TestARestartOnAnExclusiveStoreTakesOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := control.Options{Store: memory.NewStore()}
		old := start(t, "old", options)
		old.put(t, "p", "")
		assert.Equal(t, "old", old.signer(t, "p"))
		start(t, "new", options)
		old.put(t, "q", "")
		for range 2 {
			assert.Equal(t, "new", old.signer(t, "p"))
			assert.Equal(t, "new", old.signer(t, "q"))
			time.Sleep(time.Minute)
		}
	})
}

func TestADeadReplicaIsReplacedWithinTwentySecondsAndFencedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.NewSharedStore()
		toA, ahead := &link{Store: store}, &skewed{Clock: clock.New()}
		ahead.by.Store(int64(9 * time.Hour))
		a, b := start(t, "a", control.Options{Store: toA}), start(t, "b", control.Options{Store: store, Clock: ahead})
		a.put(t, "p", "a")
		time.Sleep(time.Minute)
		stale := a.owner("p")

		toA.cut.Store(true)
		b.put(t, "p", "b")
		time.Sleep(8 * time.Second)
		assert.Equal(t, "a", b.signer(t, "p"), "a short silence is not death")
		time.Sleep(12 * time.Second)
		assert.Equal(t, "b", b.signer(t, "p"))

		toA.cut.Store(false)
		require.ErrorIs(t, stale.Update(t.Context(), func(m *model, _ *state.Tx) error { m.signed.Put("stale"); return nil }), control.ErrLost)
	})
}

func TestReplicasShareTheWorkAndHandOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := control.Options{Store: memory.NewSharedStore()}
		a := start(t, "a", options)
		for i := range 60 {
			a.put(t, strconv.Itoa(i), "")
		}
		b := start(t, "b", options)
		shares := func() map[string]int {
			shares := map[string]int{}
			for i := range 60 {
				shares[a.signer(t, strconv.Itoa(i))]++
			}
			return shares
		}
		time.Sleep(10 * time.Second)
		assert.Positive(t, shares()["a"])
		assert.Positive(t, shares()["b"])

		steps := a.steps.Load() + b.steps.Load()
		time.Sleep(time.Hour)
		assert.Equal(t, steps, a.steps.Load()+b.steps.Load(), "idle partitions are not stepped")

		b.stop()
		assert.Equal(t, map[string]int{"a": 60}, shares())
	})
}

func TestAReplicaTakesOnlyWhatItCanResolveAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, stalls := memory.NewSharedStore(), map[string][]string{}
		a := start(t, "a", control.Options{Store: store, OnEvent: func(e fleetkit.Event) {
			if _, ok := e.Detail.(fleetkit.Stalled); ok {
				stalls[e.Name] = append(stalls[e.Name], e.Message)
			}
		}})
		a.put(t, "broken", "a")
		a.put(t, "p", "")
		a.put(t, "p", "b")
		a.put(t, "q", "a")
		time.Sleep(time.Minute)
		assert.Equal(t, "a", a.signer(t, "q"))
		assert.Equal(t, []string{"background work is stalled: needs b"}, stalls["p"])
		assert.Len(t, stalls["broken"], 1)

		start(t, "b", control.Options{Store: store})
		time.Sleep(5 * time.Second)
		assert.Equal(t, "b", a.signer(t, "p"))
	})
}

func TestOutagesAndClockJumpsStartAFreshPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, clk := memory.NewSharedStore(), &skewed{Clock: clock.New()}
		a := start(t, "a", control.Options{Store: store, Clock: clk})
		a.put(t, "p", "")
		for name, disturb := range map[string]func(){
			"outage":   func() { store.Fail(errors.New("down")); time.Sleep(time.Hour); store.Fail(nil) },
			"forward":  func() { clk.by.Add(int64(time.Hour)) },
			"backward": func() { clk.by.Add(int64(-5 * time.Hour)) },
		} {
			disturb()
			disturbed := clk.Now()
			time.Sleep(10 * time.Minute)
			assert.WithinDuration(t, disturbed, a.owner("p").Since(), 15*time.Second, name)
		}
	})
}

func TestAClockJumpDuringAReconcileIsNoticed(t *testing.T) {
	for _, justBefore := range []time.Duration{0, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			clk, jump := &skewed{Clock: clock.New()}, time.Duration(0)
			r := newReplica(t, "a", control.Options{Store: memory.NewStore(), Clock: clk}, func(context.Context, *control.Tasks) (time.Time, error) {
				clk.by.Add(int64(jump))
				return clk.Now().Add(time.Minute), nil
			})
			reconcile := func() {
				time.Sleep(time.Minute)
				_, err := r.Reconcile(t.Context())
				require.NoError(t, err)
			}
			r.put(t, "p", "")
			reconcile()
			reconcile()
			clk.by.Add(int64(justBefore))
			jump = 3 * time.Hour
			reconcile()
			assert.WithinDuration(t, clk.Now(), r.owner("p").Since(), 0)
		})
	}
}

func TestABadCallbackCannotStallOrCrashTheManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := start(t, "a", control.Options{
			Store:    memory.NewStore(),
			OnEvent:  func(fleetkit.Event) { <-t.Context().Done() },
			OnTiming: func(fleetkit.Timing) { panic("a bug in the host") },
		})
		for _, name := range []string{"p", "q"} {
			a.put(t, name, "")
			assert.Equal(t, "a", a.signer(t, name))
		}
		a.stop()
	})
}

func TestAWaitSeesAnotherReplicasCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.NewSharedStore()
		a, b := start(t, "a", control.Options{Store: &link{Store: store}}), start(t, "b", control.Options{Store: store})
		for _, name := range []string{"while running", "after running"} {
			var waiter sync.WaitGroup
			waiter.Go(func() {
				assert.NoError(t, a.Wait(t.Context(), name, func(m *model) (bool, error) { return m.signed.Ref() != nil, nil }))
			})
			synctest.Wait()
			b.put(t, name, "b")
			waiter.Wait()
			a.stop()
		}
	})
}

func TestWorkResumesAsSoonAsTheStoreIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &link{Store: memory.NewSharedStore()}
		a := start(t, "a", control.Options{Store: store})
		a.put(t, "p", "")
		for range 5 {
			store.cut.Store(true)
			a.Wake("p")
			time.Sleep(time.Minute)
			store.cut.Store(false)
			steps := a.steps.Load()
			time.Sleep(1100 * time.Millisecond)
			assert.Greater(t, a.steps.Load(), steps)
		}
	})
}

func TestBackoffGrowsWithinItsBoundsAndIsJittered(t *testing.T) {
	env, err := control.New(control.Config[model]{Options: control.Options{Store: memory.NewStore(), Seed: 1, Clock: clock.NewMock()}})
	require.NoError(t, err)
	backoff := times.Backoff{Min: 10 * time.Second, Max: 5 * time.Minute}
	for failures, want := range map[int][2]float64{1: {10, 15}, 3: {40, 60}, 1000: {200, 300}} {
		delays := map[time.Duration]bool{}
		for range 20 {
			delay := backoff.Delay(failures, env)
			delays[delay] = true
			assert.True(t, want[0] <= delay.Seconds() && delay.Seconds() <= want[1], "%v after %d", delay, failures)
		}
		assert.Len(t, delays, 20)
	}
}
