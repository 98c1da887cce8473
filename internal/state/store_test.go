package state_test

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/state"
)

// failing is a store whose every call goes wrong in one way.
type failing struct {
	backend.Store
	fail func(context.Context) error
}

func (s failing) Read(ctx context.Context, _ string, _ backend.Revision) (backend.Changes, error) {
	return backend.Changes{}, s.fail(ctx)
}

func (s failing) Update(ctx context.Context, _ string, _ backend.Revision, _ decideFunc) error {
	return s.fail(ctx)
}

func (s failing) Partitions(ctx context.Context, _ string) (map[string]backend.Revision, error) {
	return nil, s.fail(ctx)
}

func (s failing) History(ctx context.Context, _ string, _ backend.KeyRange, _ int) ([]backend.Record, error) {
	return nil, s.fail(ctx)
}

func TestAStoreThatHangsOrPanicsFailsEveryKindOfCall(t *testing.T) {
	for cause, fail := range map[string]func(context.Context) error{
		"deadline exceeded": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"panic: oops":       func(context.Context) error { panic("oops") },
	} {
		synctest.Test(t, func(t *testing.T) {
			store := &struct{ backend.Store }{memory.NewStore()}
			r, ctx := open(store), t.Context()
			var history state.Reader[int]
			require.NoError(t, r.Update(ctx, func(m *model, tx *state.Tx) error {
				m.log.Append(tx.Now, 1)
				history = m.log.Reader(tx.Now)
				return nil
			}))

			store.Store = failing{fail: fail}
			for name, call := range map[string]func() error{
				"update":  func() error { return r.Update(ctx, add("a", 1)) },
				"view":    func() error { return r.View(ctx, func(*model) error { return nil }) },
				"list":    func() error { _, err := state.List(ctx, store, ""); return err },
				"history": func() error { _, err := history.Page(ctx, "", nil); return err },
			} {
				began := time.Now()
				assert.Regexp(t, "^store: .*"+cause, call(), name)
				assert.LessOrEqual(t, time.Since(began), 30*time.Second, name)
			}
		})
	}
}

// slow is a store whose reads take five seconds to arrive.
type slow struct{ backend.Store }

func (s slow) Read(ctx context.Context, name string, since backend.Revision) (backend.Changes, error) {
	changes, err := s.Store.Read(ctx, name, since)
	time.Sleep(5 * time.Second)
	return changes, cmp.Or(ctx.Err(), err)
}

func TestASlowRefreshHoldsUpNoCallAndUndoesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, ctx := memory.NewStore(), t.Context()
		r := open(slow{store})
		require.NoError(t, open(store).Update(ctx, add("a", 1)))
		require.NoError(t, r.Refresh(ctx))
		require.NoError(t, open(store).Update(ctx, add("a", 10)))

		var refreshing sync.WaitGroup
		refreshing.Go(func() { assert.NoError(t, r.Refresh(ctx)) })
		synctest.Wait()
		began := time.Now()
		require.NoError(t, r.Update(ctx, add("a", 100)))
		assert.Zero(t, time.Since(began))
		refreshing.Wait()
		require.NoError(t, r.Peek(ctx, func(m *model) error { assert.InDelta(t, 111, m.sum, 0); return nil }))
	})
}
