package association_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
)

func TestEventsCountTheNodesThatAreRunning(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.put(concurrency(1))
		r.advance(time.Minute)
		require.Equal(r, fleetkit.Progress{Total: 3, Pending: 2, Running: 1}, details[fleetkit.ExecutionStarted](r)[0].Progress)
		require.Equal(r, fleetkit.Progress{Total: 3, Pending: 1, Running: 1, Succeeded: 1}, details[fleetkit.NodeFinished](r)[0].Progress)
	})
}

func TestWaitDeletedOutlastsTheRunningCommands(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		r.advance(0)
		require.NoError(r, r.manager.Delete(r.ctx, name))
		wait := r.call(func(ctx context.Context) error { return r.manager.WaitDeleted(ctx, name) })
		require.False(r, wait.done)
		r.advance(time.Minute)
		wait.requireSuccess(r)
	})
}
