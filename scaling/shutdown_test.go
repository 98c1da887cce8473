package scaling_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
