package control_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
)

const crowd = 500

// distant is a store behind two connections, on which each call takes 50 ms.
type distant struct {
	*memory.Store
	connections chan struct{}
	calls       atomic.Int64
}

// crowded returns a distant store that holds many partitions.
func crowded(t *testing.T) *distant {
	store := memory.NewSharedStore()
	writer := newReplica(t, "writer", control.Options{Store: store}, nil)
	for i := range crowd {
		writer.put(t, strconv.Itoa(i), "")
	}
	return &distant{Store: store, connections: make(chan struct{}, 2)}
}

func (d *distant) travel(partition string) {
	if partition != "toy" {
		d.calls.Add(1)
	}
	d.connections <- struct{}{}
	time.Sleep(50 * time.Millisecond)
	<-d.connections
}

func (d *distant) Read(ctx context.Context, name string, since backend.Revision) (backend.Changes, error) {
	d.travel(name)
	return d.Store.Read(ctx, name, since)
}

func (d *distant) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	d.travel(name)
	return d.Store.Update(ctx, name, since, decide)
}

func TestCallsAndNewWorkDoNotWaitForAStartOnManyPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := new(alerts)
		a := start(t, "a", control.Options{Store: crowded(t), OnEvent: events.record})
		for i := range 10 {
			time.Sleep(time.Second)
			name, asked := "new"+strconv.Itoa(i), time.Now()
			a.put(t, name, "")
			assert.Less(t, time.Since(asked), 500*time.Millisecond, "a call")
			time.Sleep(2 * time.Second)
			assert.Equal(t, "a", a.signer(t, name))
		}
		require.Less(t, a.steps.Load(), int64(crowd), "the start is still going on")
		time.Sleep(time.Minute)
		assert.GreaterOrEqual(t, a.steps.Load(), int64(crowd))
		assert.Empty(t, events.take())
	})
}

func TestAnOutageIsOneAlertAndCostsIdlePartitionsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, events := crowded(t), new(alerts)
		a := start(t, "a", control.Options{Store: store, OnEvent: events.record})
		time.Sleep(2 * time.Minute)
		store.Fail(errors.New("down"))
		for i := range 20 {
			a.Wake(strconv.Itoa(i))
		}
		time.Sleep(30 * time.Second)
		store.Fail(nil)
		calls := store.calls.Load()
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"+ store", "- store"}, events.take())
		assert.LessOrEqual(t, store.calls.Load()-calls, int64(3*20), "a commit, a read and perhaps a retry under way for each that was woken")
	})
}

func TestEachReadsTheCacheOfARunningManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := crowded(t)
		count := func(r *replica) (n int) {
			require.NoError(t, r.Each(t.Context(), func(_ string, m *model, err error) {
				require.NoError(t, err)
				require.NotNil(t, m.needs.Ref())
				n++
			}))
			return n
		}
		assert.Equal(t, crowd, count(newReplica(t, "b", control.Options{Store: store}, nil)))
		a := start(t, "a", control.Options{Store: store})
		time.Sleep(2 * time.Minute)
		calls := store.calls.Load()
		assert.Equal(t, crowd, count(a))
		assert.Equal(t, calls, store.calls.Load())
	})
}

// worker is a [control.Flusher] made of functions.
type worker struct{ step, flush func(context.Context) error }

func (w worker) Step(ctx context.Context) (time.Time, error) { return time.Time{}, w.step(ctx) }
func (w worker) Flush(ctx context.Context) error             { return w.flush(ctx) }

// runWorkers runs a manager until stop is called.
func runWorkers(t *testing.T, store backend.Store, newWorker func(*control.Owner[model]) worker) (stop func()) {
	r, err := control.New(control.Config[model]{
		Options: control.Options{Store: store}, Kind: "toy", NewModel: newModel,
		NewWorker: func(o *control.Owner[model]) control.Worker { return newWorker(o) },
	})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, r.Run(ctx)) })
	return func() { cancel(); running.Wait() }
}

func TestAStopFlushesEveryWorkerHoweverLongThatTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := crowded(t)
		stop := runWorkers(t, store, func(o *control.Owner[model]) worker {
			return worker{
				step: func(context.Context) error { return nil },
				flush: func(ctx context.Context) error {
					return o.Update(ctx, func(m *model, _ *state.Tx) error { m.signed.Put("flushed"); return nil })
				},
			}
		})
		time.Sleep(2 * time.Minute)
		began := time.Now()
		stop()
		require.Greater(t, time.Since(began), 12*time.Second)
		reader := newReplica(t, "b", control.Options{Store: store.Store}, nil)
		for i := range crowd {
			require.Equal(t, "flushed", reader.signer(t, strconv.Itoa(i)))
		}
	})
}

func TestStepsThatHangDoNotStopTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int64
		stop := runWorkers(t, crowded(t).Store, func(*control.Owner[model]) worker {
			return worker{
				step:  func(ctx context.Context) error { started.Add(1); <-ctx.Done(); return nil },
				flush: func(context.Context) error { return nil },
			}
		})
		defer stop()
		time.Sleep(time.Second)
		assert.EqualValues(t, crowd, started.Load())
	})
}

func TestAKeyedWaitIsWokenOnlyByItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.NewSharedStore()
		a, b := start(t, "a", control.Options{Store: store}), start(t, "b", control.Options{Store: store})
		var (
			checks  atomic.Int64
			waiters sync.WaitGroup
		)
		a.put(t, "p", "")
		for _, key := range []string{"a", "b"} {
			waiters.Go(func() {
				assert.NoError(t, a.WaitKey(t.Context(), "p", key, func(m *model) (bool, error) {
					checks.Add(1)
					return *m.needs.Ref() == key, nil
				}))
			})
		}
		time.Sleep(time.Minute)
		b.put(t, "p", "a")
		assert.EqualValues(t, 3, checks.Load(), "each at the start, and the one concerned")

		a.stop()
		b.put(t, "p", "b")
		waiters.Wait()
	})
}

func TestOneFailedCallIsNoDisruptionButRepeatedOnesAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.NewStore()
		a := start(t, "a", control.Options{Store: refusing{store}})
		a.put(t, "p", "")
		fail := func() {
			require.Error(t, a.Update(context.WithValue(t.Context(), refusing{}, true), "p", func(*model, *state.Tx) error { return nil }))
		}
		since := a.owner("p").Since()
		for range 3 {
			time.Sleep(time.Hour)
			fail()
		}
		assert.Equal(t, since, a.owner("p").Since())
		time.Sleep(5 * time.Second)
		fail()
		assert.WithinDuration(t, time.Now(), a.owner("p").Since(), 0)
	})
}

// refusing fails the updates whose context has its zero value as a key.
type refusing struct{ backend.Store }

func (s refusing) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	if ctx.Value(refusing{}) != nil {
		return errors.New("the disk is full")
	}
	return s.Store.Update(ctx, name, since, decide)
}
