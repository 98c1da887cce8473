package state_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// settleBehind settles an update while another, from a goroutine that Settle
// knows nothing of, takes the given time. It reports whether the first ended.
func settleBehind(t *testing.T, takes time.Duration) (r *replica, ended bool) {
	w := memory.New(memory.Config{Clock: clock.New()})
	r = open(intercepted{w.Store, func(since backend.Revision, _ decideFunc, proceed func() error) error {
		if since.Seq == 0 {
			time.Sleep(takes)
		}
		return proceed()
	}})
	go func() { assert.NoError(t, r.Update(t.Context(), add("outside", 1))) }()
	synctest.Wait()

	var done atomic.Bool
	w.Go(t.Context(), func(ctx context.Context) { done.Store(assert.NoError(t, r.Update(ctx, add("settled", 1)))) })
	require.NoError(t, w.Settle(t.Context()))
	return r, done.Load()
}

func TestSettleFinishesWorkThatQueuesBehindAnOutsideCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ended := settleBehind(t, time.Second)
		assert.True(t, ended)
		r.holds(t, map[string]float64{"outside": 1, "settled": 1})
	})
}

func TestWorkThatSettleLeavesQueuedHoldsUpNoLaterCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ended := settleBehind(t, 10*time.Second)
		assert.False(t, ended)
		r.holds(t, map[string]float64{"outside": 1, "settled": 1})
	})
}
