package scaling_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

var errDown = errors.New("down")

func TestMetricsOutageShrinksNothingAndIsReportedOnce(t *testing.T) {
	l := newLive(t, 10)
	l.Metrics.Set(load, 48)
	l.put(specOf(trackLoad))
	l.advance(5 * time.Minute)
	l.Inject(memory.Fail(memory.OpSamples, errDown))
	l.advance(time.Hour)
	assert.Equal(t, 10, l.counter.Desired())
	assert.Equal(t, "no recent data for load: stays at 10", l.get().Latest.Reason)
	if stalls := details[fleetkit.Stalled](l); assert.Len(t, stalls, 1) {
		assert.ErrorIs(t, stalls[0].Err, errDown)
	}
}

func TestRestartedScalerSeesAFullWindowBeforeScalingIn(t *testing.T) {
	quiet := stepOn(specOf(), scaling.Utilization(), scaling.Stepped{Name: "in"}, -8)
	quiet.Alarms[0].Period = 15 * time.Minute
	for _, spec := range []scaling.Spec{quiet, specOf(scaling.Tracking{Target: 50})} {
		l := newLive(t, 10)
		l.counter.Update(func(c *backend.Capacity) { c.SlotsPerInstance, c.Sessions, c.Ready, c.InUse = 1, true, 10, 1 })
		l.put(spec)
		l.advance(13 * time.Minute)
		l.restart()
		l.advance(13 * time.Minute)
		assert.Equal(t, 10, l.counter.Desired())
		l.advance(time.Minute)
		assert.Equal(t, 2, l.counter.Desired())
	}
}

// TestEachCommitCanFail loses each commit of a scale-out, or only its reply,
// with and without a crash after it. The step must be taken exactly once, and
// its cooldown must hold.
func TestEachCommitCanFail(t *testing.T) {
	for i := range 4 * 4 {
		nth, lands, crash := int64(i/4+1), i&1 != 0, i&2 != 0
		t.Run(fmt.Sprintf("commit %d, lands %v, crash %v", nth, lands, crash), func(t *testing.T) {
			l, spec := newLive(t, 10), stepOn(specOf(), load, scaling.Stepped{Name: "p", Cooldown: time.Hour}, 2)
			l.Metrics.Set(load, 90)
			require.NoError(t, l.Put(t.Context(), spec))
			l.store.failAt, l.store.lands = l.store.commits.Load()+nth, lands
			_ = l.Settle(t.Context(), l.Scaler)
			if crash {
				l.restart()
			}
			_ = l.Advance(t.Context(), 3*time.Minute, l.Scaler)
			require.GreaterOrEqual(t, l.store.commits.Load(), l.store.failAt, "the fault never struck")
			l.restart()
			l.put(spec)
			l.advance(10 * time.Minute)
			assert.Equal(t, 12, l.counter.Desired())
			assert.Len(t, l.Calls(memory.OpSetCapacity), 1)
			assert.Contains(t, l.outcomes(), scaling.Succeeded)
		})
	}
}

func TestChangeOfUnknownOutcomeIsReadFromTheResource(t *testing.T) {
	for name, c := range map[string]struct {
		fault memory.Fault
		want  []scaling.ActivityState
	}{
		"lost reply": {memory.LoseReply(memory.OpSetCapacity), []scaling.ActivityState{scaling.NotScaled, scaling.Succeeded}},
		"lands late": {memory.LandLate(memory.OpSetCapacity, 90*time.Second), []scaling.ActivityState{scaling.NotScaled, scaling.Succeeded, scaling.Failed}},
		"throttled":  {memory.Throttle(memory.OpSetCapacity), []scaling.ActivityState{scaling.NotScaled, scaling.Succeeded, scaling.Failed}},
		"hangs":      {memory.Hang(memory.OpSetCapacity), []scaling.ActivityState{scaling.NotScaled, scaling.Succeeded, scaling.Failed}},
	} {
		l := newLive(t, 10)
		l.Metrics.Set(load, 90)
		l.Inject(c.fault.Once())
		l.put(outAndIn())
		l.advance(4 * time.Minute)
		assert.Equal(t, 12, l.counter.Desired(), name)
		assert.Equal(t, c.want, l.outcomes(), name)
	}
}

func TestBoundsPutInMidChangeStillApply(t *testing.T) {
	l, spec := newLive(t, 10), outAndIn()
	l.Metrics.Set(load, 90)
	l.Inject(memory.Delay(memory.OpSetCapacity, 5*time.Second).Once())
	l.put(spec)
	spec.Max = 4
	l.put(spec)
	l.advance(10 * time.Second)
	assert.Equal(t, 4, l.counter.Desired())
	assert.Len(t, l.Calls(memory.OpSetCapacity), 2)
}

func TestNothingIsChangedWhileTheStoreIsDown(t *testing.T) {
	l := newLive(t, 10)
	l.Metrics.Set(load, 10)
	l.put(stepOn(specOf(), load, scaling.Stepped{Name: "out"}, 2))
	l.Store.Fail(errDown)
	l.Metrics.Set(load, 90)
	require.ErrorIs(t, l.Advance(t.Context(), 4*time.Minute, l.Scaler), errDown)
	assert.Empty(t, l.Calls(memory.OpSetCapacity))
	l.Heal()
	l.advance(2 * time.Minute)
	assert.Equal(t, 12, l.counter.Desired())
}

func TestReplacedScalerCannotAct(t *testing.T) {
	l := newLive(t, 10)
	l.put(outAndIn())
	paused := l.Scaler
	l.restart()
	l.advance(0)
	l.sleep(time.Minute)
	l.Metrics.Record(load, 90)
	_, _ = paused.Reconcile(t.Context())
	assert.Empty(t, l.Calls(memory.OpSetCapacity))
}

func TestBrokenResourceBlocksNoOther(t *testing.T) {
	l, broken := newLive(t, 10), outAndIn()
	broken.Resource = "broken"
	l.Resources.Put("broken", 10)
	l.Inject(memory.Fail(memory.OpCapacity, errDown).On("broken"))
	l.Metrics.Set(load, 90)
	require.NoError(t, l.Put(t.Context(), broken))
	require.NoError(t, l.Put(t.Context(), outAndIn()))
	require.ErrorIs(t, l.Settle(t.Context(), l.Scaler), errDown)
	assert.Equal(t, 12, l.counter.Desired())
}

func TestReplicasScaleOnceAndTakeOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, store := memory.New(memory.Config{Clock: clock.New()}), memory.NewSharedStore()
		counter := w.Resources.Put("r", 10)
		w.Metrics.Set(load, 90)
		run := func() (*scaling.Scaler, context.CancelFunc) {
			scaler, err := scaling.New(scaling.Config{Resources: w.Resources, Metrics: w.Metrics, Store: store})
			require.NoError(t, err)
			ctx, stop := context.WithCancel(t.Context())
			go func() { assert.NoError(t, scaler.Run(ctx)) }()
			return scaler, stop
		}
		first, stopFirst := run()
		require.NoError(t, first.Put(t.Context(), outAndIn()))
		time.Sleep(time.Minute)
		_, stopSecond := run()
		defer stopSecond()
		time.Sleep(3 * time.Minute)
		assert.Equal(t, 12, counter.Desired())
		stopFirst()
		time.Sleep(3 * time.Minute)
		assert.Equal(t, 14, counter.Desired())
	})
}

func TestHangingMetricsDelayADecisionByOneTimeout(t *testing.T) {
	l, spec := newLive(t, 10), specOf(scaling.Tracking{Target: 50})
	for i := range 12 {
		spec = stepOn(spec, backend.Metric{Name: "hangs", Labels: map[string]string{"n": itoa(i)}}, scaling.Stepped{Name: itoa(i)}, 1)
	}
	l.counter.Update(func(c *backend.Capacity) { c.SlotsPerInstance, c.Sessions, c.Ready, c.InUse = 1, true, 10, 10 })
	l.Inject(memory.Hang(memory.OpSamples))
	l.put(spec)
	l.advance(2*time.Minute + 20*time.Second)
	assert.Equal(t, 20, l.counter.Desired())
}
