package association_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// skewedClock is a wall clock that can be set apart from the world's.
type skewedClock struct {
	clock.Clock
	skew atomic.Int64
}

func (c *skewedClock) set(skew time.Duration)          { c.skew.Store(int64(skew)) }
func (c *skewedClock) Now() time.Time                  { return c.Clock.Now().Add(time.Duration(c.skew.Load())) }
func (c *skewedClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// skewed runs a test with the manager's own loop going, on a clock that can jump.
func skewed(t *testing.T, nodes int, test func(*rig, *skewedClock)) {
	c := &skewedClock{Clock: clock.New()}
	simulate(t, nodes, func(r *rig) {
		ctx, cancel := context.WithCancel(r.ctx)
		done := make(chan error)
		go func() { done <- r.manager.Run(ctx) }()
		test(r, c)
		cancel()
		require.NoError(r, <-done)
	}, func(r *rig) { r.config.Clock = c })
}

func TestAClockThatJumpsForwardFreesNoSlot(t *testing.T) {
	skewed(t, 2, func(r *rig, c *skewedClock) {
		r.Executor.Script(func(backend.Command) memory.Outcome { return memory.Outcome{Duration: 30 * time.Minute} })
		require.NoError(r, r.manager.Put(r.ctx, spec(concurrency(1))))
		time.Sleep(time.Minute)
		c.set(day)
		time.Sleep(2 * time.Hour)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
		require.Equal(r, 1, r.Executor.Peak())
	})
}

// bracketed is a store that calls a function before and after each update.
type bracketed struct {
	backend.Store
	at func(moment string)
}

func (s bracketed) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	s.at("before " + name)
	defer s.at("after " + name)
	return s.Store.Update(ctx, name, since, decide)
}

func TestAClockThatJumpsInTheMiddleOfAStepFreesNoSlot(t *testing.T) {
	for _, moment := range []string{"before association/" + name, "after association/" + name} {
		c, armed := &skewedClock{Clock: clock.New()}, false
		simulate(t, 4, func(r *rig) {
			r.Executor.Script(func(cmd backend.Command) memory.Outcome {
				if cmd.Node.ID == id(0) {
					return memory.Outcome{Duration: 5 * time.Minute}
				}
				return memory.Outcome{Duration: time.Minute}
			})
			r.put(concurrency(2))
			r.advance(59 * time.Second)
			armed = true
			for range 60 { // Advance cannot tell when a manager with another clock is due.
				r.advance(6 * time.Second)
			}
			require.Equal(r, association.Counts{Succeeded: 4}, r.status().Nodes, moment)
			require.Equal(r, 2, r.Executor.Peak(), moment)
		}, func(r *rig) {
			r.config.Clock = c
			r.config.Store = bracketed{r.config.Store, func(now string) {
				if armed && now == moment {
					c.set(day)
				}
			}}
		})
	}
}

func TestAStepWhoseTimeWentByBeforeItCouldBeTriedStillRuns(t *testing.T) {
	var (
		b        balancer
		c, armed = &skewedClock{Clock: clock.New()}, false
	)
	simulate(t, 1, func(r *rig) {
		r.put(steps(step{Name: "drain", Call: "drain"}, script("patch"), step{Name: "undrain", Call: "undrain", When: association.Always}))
		r.advance(69 * time.Second)
		armed = true // The next commit is that of undrain.
		for range 10 {
			r.advance(6 * time.Second)
		}
		require.Equal(r, "drain succeeded, patch succeeded, undrain succeeded", stepStates(r.last(id(0))))
		require.False(r, b.drained[id(0)])
	}, b.install, func(r *rig) {
		r.config.Clock = c
		r.config.Store = bracketed{r.config.Store, func(now string) {
			if armed && now == "after association/"+name {
				c.set(day)
			}
		}}
	})
}

func TestAReplicaWhoseClockIsAheadFreesNoSlotOfAnOrphan(t *testing.T) {
	c := &skewedClock{Clock: clock.New()}
	simulate(t, 2, func(r *rig) {
		r.put(concurrency(1), func(s *association.Spec) { s.Timeout = 10 * time.Minute })
		r.advance(0)
		c.set(day)
		r.restart()
		for range 150 { // Advance cannot tell when a manager with another clock is due.
			r.advance(6 * time.Second)
		}
		r.requireLatest(association.ExecutionFailed, association.Counts{Unknown: 1, Succeeded: 1})
		require.Greater(r, r.starts()[1], 10*time.Minute)
	}, sharedStore, plainExecutor, func(r *rig) { r.config.Clock = c })
}

func TestAClockThatGoesBackRepeatsNoScheduledRun(t *testing.T) {
	skewed(t, 1, func(r *rig, c *skewedClock) {
		require.NoError(r, r.manager.Put(r.ctx, spec(onlyAt(daily))))
		time.Sleep(2*time.Hour + 5*time.Minute)
		c.set(-30 * time.Minute)
		time.Sleep(2 * time.Hour)
		require.Len(r, all(r, r.manager.Executions), 1)
	})
}

func TestAMockClockAtTheEpochWorks(t *testing.T) {
	w := memory.New(memory.Config{Clock: clock.NewMock(), CommandTime: time.Minute})
	w.Inventory.Put(prod("a"))
	m, err := association.New(association.Config{Store: w.Store, Inventory: w.Inventory, Executor: w.Executor, Clock: w.Clock})
	require.NoError(t, err)
	require.NoError(t, m.Put(t.Context(), spec()))
	require.NoError(t, w.Advance(t.Context(), time.Minute, m))
	result, err := m.LastResult(t.Context(), name, "a")
	require.NoError(t, err)
	require.Equal(t, association.NodeResult{
		Node: "a", Execution: 1, Version: 1, State: association.NodeSucceeded, Started: time.Unix(0, 0).UTC(), Finished: time.Unix(60, 0).UTC(),
	}, result)
}

func TestAReplicaThatHearsLateOfItsCommitDoesNotDrainANodeAgain(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		var (
			calls  = make(chan string, 10)
			frozen atomic.Pointer[time.Time]
			others = r.config
			wg     sync.WaitGroup
		)
		ctx, stop := context.WithCancel(r.ctx)
		others.Funcs = map[string]association.Func{"balancer": func(_ context.Context, c association.Call) error { calls <- c.Step; return nil }}
		slow := others
		slow.Seed, slow.Store = 2, bracketed{r.Store, func(moment string) {
			if result, _ := r.manager.LastResult(ctx, name, id(0)); frozen.Load() == nil && moment == "after association/"+name && result.State == association.NodeRunning {
				frozen.Store(new(time.Now().Add(time.Minute)))
			} else if frozen.Load() != nil && time.Now().Before(*frozen.Load()) {
				time.Sleep(time.Until(*frozen.Load()) + time.Second) // The late reply comes before any news of the takeover.
			}
			if until := frozen.Load(); until != nil {
				time.Sleep(time.Until(*until))
			}
		}}
		for _, config := range []association.Config{slow, others} {
			m, err := association.New(config)
			require.NoError(r, err)
			require.NoError(r, m.Put(ctx, spec(steps(step{Name: "drain", Call: "balancer"}, step{Name: "undrain", Call: "balancer"}))))
			wg.Go(func() { _ = m.Run(ctx) })
			time.Sleep(5 * time.Second)
		}
		time.Sleep(5 * time.Minute)
		stop()
		wg.Wait()
		require.NotNil(r, frozen.Load())
		require.Len(r, calls, 2)
		require.Equal(r, []string{"drain", "undrain"}, []string{<-calls, <-calls})
	}, sharedStore)
}
