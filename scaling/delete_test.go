package scaling_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

func TestStoppingJustAfterADeleteWarnsOfNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		w := memory.New(memory.Config{})
		w.Resources.Put("workers", 1)
		warnings := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		scaler, err := scaling.New(scaling.Config{Resources: w.Resources, Store: w.Store, Logger: warnings})
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		go func() { assert.NoError(t, scaler.Run(ctx)) }()
		require.NoError(t, scaler.Put(ctx, scaling.Spec{Resource: "workers", Max: 5}))
		time.Sleep(time.Second)

		require.NoError(t, scaler.Delete(ctx, "workers"))
		stop()
		synctest.Wait()
		assert.Empty(t, log.String())
	})
}

func TestADeleteThatOvertakesADecisionRaisesNoAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gone atomic.Bool
		w, store := memory.New(memory.Config{}), memory.NewSharedStore()
		w.Resources.Put("workers", 1)
		other, err := scaling.New(scaling.Config{Resources: w.Resources, Store: store})
		require.NoError(t, err)
		resources := backend.ResourcesFunc(func(ctx context.Context, name string) (backend.Scalable, error) {
			if !gone.Load() {
				return w.Resources.Scalable(ctx, name)
			}
			_ = other.Delete(ctx, name)
			return nil, backend.ErrNotFound
		})
		scaler, err := scaling.New(scaling.Config{Resources: resources, Store: store, OnEvent: func(e fleetkit.Event) {
			assert.IsNotType(t, fleetkit.Stalled{}, e.Detail, e.Message)
		}})
		require.NoError(t, err)
		go func() { assert.NoError(t, scaler.Run(t.Context())) }()
		require.NoError(t, scaler.Put(t.Context(), scaling.Spec{Resource: "workers", Max: 5}))
		time.Sleep(time.Second)

		gone.Store(true)
		time.Sleep(time.Hour)
		_, err = scaler.Get(t.Context(), "workers")
		require.ErrorIs(t, err, fleetkit.ErrNotFound)
	})
}
