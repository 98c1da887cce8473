package ratecontrol_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

var errBroken = errors.New("broken")

func upTo(n int) []int {
	items := make([]int, n)
	for i := range items {
		items[i] = i
	}
	return items
}

func summary(t *testing.T, err error) ratecontrol.Error {
	t.Helper()
	e, ok := errors.AsType[*ratecontrol.Error](err)
	require.True(t, ok, "got %v", err)
	return *e
}

// startTimes runs a task for each duration, in seconds, and returns when each
// began. The clock is synctest's.
func startTimes(t *testing.T, opts ratecontrol.Options, seconds ...int) (starts []int) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		results, err := ratecontrol.Run(t.Context(), seconds, opts, func(_ context.Context, s int) (int, error) {
			defer time.Sleep(time.Duration(s) * time.Second)
			return int(time.Since(start).Seconds()), nil
		})
		require.NoError(t, err)
		for _, r := range results {
			starts = append(starts, r.Value)
		}
	})
	return starts
}

func TestRunSlidesItsWindow(t *testing.T) {
	got := startTimes(t, ratecontrol.Options{MaxConcurrency: count(2)}, 10, 1, 2, 20, 1)
	assert.Equal(t, []int{0, 0, 1, 3, 10}, got)
}

func TestRunRampsUp(t *testing.T) {
	got := startTimes(t, ratecontrol.Options{MaxConcurrency: count(3), Ramp: true}, 1, 1, 1, 1, 1, 1, 1)
	assert.Equal(t, []int{0, 1, 1, 2, 2, 2, 3}, got)
}

func TestRunOfNothingSucceeds(t *testing.T) {
	assert.Empty(t, startTimes(t, ratecontrol.Options{MaxConcurrency: percent(10)}))
}

func TestRunCallsEachTaskOnceUnderTheCap(t *testing.T) {
	var running, calls atomic.Int64
	results, err := ratecontrol.Run(t.Context(), upTo(20_000), ratecontrol.Options{MaxConcurrency: count(7)},
		func(_ context.Context, i int) (int, error) {
			calls.Add(1)
			defer running.Add(-1)
			if running.Add(1) > 7 {
				return 0, errors.New("too many at once")
			}
			runtime.Gosched()
			return i, nil
		})
	require.NoError(t, err)
	assert.EqualValues(t, 20_000, calls.Load())
	for i, r := range results {
		require.Equal(t, i, r.Value)
	}
}

func TestRunLetsRunningTasksFinishAfterItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := ratecontrol.Options{MaxConcurrency: count(5), MaxErrors: count(3)}
		results, err := ratecontrol.Run(t.Context(), upTo(20), opts, func(ctx context.Context, _ int) (error, error) {
			time.Sleep(time.Second)
			return ctx.Err(), errBroken
		})
		require.ErrorIs(t, err, ratecontrol.ErrBudgetExceeded)
		require.ErrorIs(t, err, errBroken)
		require.EqualError(t, err, "8 of 20 tasks failed, 12 not started (error budget exceeded): broken")
		assert.Equal(t, ratecontrol.Result[error]{Err: errBroken}, results[7], "its context was not cancelled")
		assert.Equal(t, ratecontrol.ErrNotStarted, results[8].Err)
	})
}

func TestRunAccountsForEveryTaskWhenFailuresRaceSuccesses(t *testing.T) {
	for round := range 200 {
		opts := ratecontrol.Options{MaxConcurrency: count(8), MaxErrors: count(5), Ramp: round%2 == 0}
		var calls, failures atomic.Int64
		results, err := ratecontrol.Run(t.Context(), upTo(1000), opts, func(_ context.Context, i int) (bool, error) {
			calls.Add(1)
			runtime.Gosched()
			if i >= round && i%3 == 0 {
				failures.Add(1)
				return true, errBroken
			}
			return true, nil
		})
		ran, failed := int(calls.Load()), int(failures.Load())
		require.Equal(t, ratecontrol.Error{
			Succeeded: ran - failed, Failed: failed, NotStarted: 1000 - ran, First: errBroken, Stopped: ratecontrol.ErrBudgetExceeded,
		}, summary(t, err))
		require.LessOrEqual(t, failed, 5+8)
		for i, r := range results {
			require.Equal(t, i < ran, r.Value)
			require.Equal(t, i >= ran, errors.Is(r.Err, ratecontrol.ErrNotStarted))
		}
	}
}

func TestRunReportsFailuresWithinTheBudget(t *testing.T) {
	_, err := ratecontrol.Run(t.Context(), upTo(200), ratecontrol.Options{}, func(context.Context, int) (int, error) {
		return 0, errBroken
	})
	assert.Equal(t, ratecontrol.Error{Failed: 200, First: errBroken}, summary(t, err))
}

func TestRunCountsPanicsAndExitsAsErrors(t *testing.T) {
	opts := ratecontrol.Options{MaxConcurrency: count(1), MaxErrors: count(2)}
	results, err := ratecontrol.Run(t.Context(), upTo(6), opts, func(_ context.Context, i int) (int, error) {
		switch i {
		case 1:
			runtime.Goexit()
		case 2:
			return i, nil
		}
		panic(i)
	})
	require.EqualError(t, err, "3 of 6 tasks failed, 2 not started (error budget exceeded): task panicked: 0")
	require.EqualError(t, results[1].Err, "task exited its goroutine")
	var p *ratecontrol.PanicError
	require.ErrorAs(t, results[3].Err, &p)
	assert.Equal(t, 3, p.Value)
	assert.Contains(t, string(p.Stack), t.Name())
}

func TestALateTaskFailsAndHoldsItsSlotUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		opts := ratecontrol.Options{MaxConcurrency: count(1), Timeout: time.Minute}
		results, err := ratecontrol.Run(t.Context(), upTo(3), opts, func(ctx context.Context, i int) (time.Duration, error) {
			switch i {
			case 0:
				<-ctx.Done()
			case 1:
				time.Sleep(time.Hour)
			}
			return time.Since(start), nil
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, []ratecontrol.Result[time.Duration]{
			{Value: time.Minute, Err: context.DeadlineExceeded},
			{Value: 61 * time.Minute, Err: context.DeadlineExceeded},
			{Value: 61 * time.Minute},
		}, results)
	})
}

func TestRunStartsNothingOnceCancelled(t *testing.T) {
	for last, want := range map[int]error{
		2: &ratecontrol.Error{Succeeded: 3, NotStarted: 2, Stopped: context.Canceled},
		4: nil, // the work was done
	} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := ratecontrol.Run(ctx, upTo(5), ratecontrol.Options{MaxConcurrency: count(1)}, func(_ context.Context, i int) (int, error) {
			if i == last {
				cancel()
			}
			return i, nil
		})
		cancel()
		assert.Equal(t, want, err)
	}
}

func TestRunBlamesCancellationForTheFailuresThatItCauses(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := ratecontrol.Options{MaxConcurrency: count(1), MaxErrors: count(0)}
	_, err := ratecontrol.Run(ctx, upTo(5), opts, func(context.Context, int) (int, error) {
		cancel()
		return 0, errBroken
	})
	assert.Equal(t, context.Canceled, summary(t, err).Stopped)
}

func TestRunRefusesBadOptions(t *testing.T) {
	for field, opts := range map[string]ratecontrol.Options{
		"MaxConcurrency": {MaxConcurrency: count(0)},
		"MaxErrors":      {MaxErrors: percent(101)},
		"Timeout":        {Timeout: -1},
	} {
		_, err := ratecontrol.Run(t.Context(), upTo(1), opts, func(context.Context, int) (int, error) {
			t.Error("a task ran")
			return 0, nil
		})
		var bad *fleetkit.FieldError
		require.ErrorAs(t, err, &bad)
		assert.Equal(t, field, bad.Field)
	}
}

func BenchmarkRun(b *testing.B) {
	items := upTo(100_000)
	for name, opts := range map[string]ratecontrol.Options{"plain": {}, "timeout": {Timeout: time.Hour}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := ratecontrol.Run(b.Context(), items, opts, func(_ context.Context, i int) (int, error) { return i, nil })
				require.NoError(b, err)
			}
		})
	}
}
