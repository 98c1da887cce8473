package scaling_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

// stallingStore holds back its replies for a minute, from the first commit to a
// resource that follows a reading of it.
type stallingStore struct {
	backend.Store
	read  *atomic.Bool
	until atomic.Pointer[time.Time]
}

func (s *stallingStore) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	err := s.Store.Update(ctx, name, since, decide)
	if s.read.Load() && name == "scaling/r" && s.until.CompareAndSwap(nil, new(time.Now().Add(time.Minute))) {
		time.Sleep(time.Minute)
	} else if until := s.until.Load(); until != nil && time.Now().Before(*until) {
		time.Sleep(time.Until(*until) + time.Second) // News of the takeover comes last.
	}
	return err
}

func TestAReplicaThatHearsLateOfItsCommitMakesNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			w, shared = memory.New(memory.Config{Clock: clock.New()}), memory.NewSharedStore()
			counter   = w.Resources.Put("r", 1)
			read      atomic.Bool
			wg        sync.WaitGroup
		)
		ctx, stop := context.WithCancel(t.Context())
		noting := backend.ResourcesFunc(func(context.Context, string) (backend.Scalable, error) {
			read.Store(true)
			return counter, nil
		})
		stalling := &stallingStore{Store: shared, read: &read}
		other, err := scaling.New(scaling.Config{Resources: w.Resources, Store: shared, Clock: w.Clock, Seed: 1})
		require.NoError(t, err)
		slow, err := scaling.New(scaling.Config{Resources: noting, Store: stalling, Clock: w.Clock, Seed: 2})
		require.NoError(t, err)
		require.NoError(t, other.Put(ctx, scaling.Spec{Resource: "r", Min: 5, Max: 9}))
		wg.Go(func() { _ = slow.Run(ctx) })
		time.Sleep(5 * time.Second)
		require.NotNil(t, stalling.until.Load())

		require.NoError(t, other.Put(ctx, scaling.Spec{Resource: "r", Min: 1, Max: 2}))
		wg.Go(func() { _ = other.Run(ctx) })
		time.Sleep(5 * time.Minute)
		stop()
		wg.Wait()
		assert.Empty(t, w.Calls(memory.OpSetCapacity))
		assert.Equal(t, 1, counter.Desired())
	})
}
