package backendtest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

func (s *executorSuite) resumer(t *testing.T) backend.Resumer {
	t.Helper()
	return extra[backend.Resumer](t, s.Executor)
}

func (s *executorSuite) restarted(t *testing.T) backend.Resumer {
	t.Helper()
	return extra[backend.Resumer](t, s.Reopen())
}

// finished returns a trial whose command has run to its end.
func (s *executorSuite) finished(t *testing.T) *trial {
	t.Helper()
	resumer, r := s.resumer(t), s.trial(t, 3)
	r.Release()
	r.requireRanOnce(t, r.begin(t.Context(), t, resumer.Resume))
	return r
}

func keyStartsOnce(t *testing.T, s *executorSuite) {
	first, second, r := s.resumer(t), s.restarted(t), s.trial(t, 3)
	var answers []func() (backend.Result, error)
	for _, resumer := range []backend.Resumer{first, first, second, second} {
		answers = append(answers, r.begin(t.Context(), t, resumer.Resume))
	}
	r.awaitStart(t)
	r.Release()
	for _, answer := range answers {
		r.requireRanOnce(t, answer)
	}
	r.requireRanOnce(t, r.begin(t.Context(), t, s.restarted(t).Resume))
}

func outlivesCaller(t *testing.T, s *executorSuite) {
	resumer, r := s.resumer(t), s.trial(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	answer := r.begin(ctx, t, resumer.Resume)
	r.awaitStart(t)
	cancel()
	_, err := answer()
	require.ErrorIs(t, err, context.Canceled)

	r.Release()
	eventually(t, patience, nil, "the command to finish with no caller", func() bool { _, n := r.Counts(); return n > 0 })
	r.requireRanOnce(t, r.begin(t.Context(), t, s.restarted(t).Resume))
}

func neverStartsLate(t *testing.T, s *executorSuite) {
	resumer, r := s.resumer(t), s.trial(t, 0)
	r.cmd.Deadline = time.Now().Add(-time.Minute)
	result, err := r.begin(t.Context(), t, resumer.Resume)()
	require.NoError(t, err)
	require.True(t, result.TimedOut, "%+v", result)
	require.Zero(t, r.requireStopped(t), "runs started")
}

func nodeEnforcesDeadline(t *testing.T, s *executorSuite) {
	resumer, r := s.resumer(t), s.trial(t, 0)
	r.cmd.Deadline = time.Now().Add(2 * s.Pace)
	for range 2 {
		result, err := r.begin(t.Context(), t, resumer.Resume)()
		require.NoError(t, err)
		require.True(t, result.TimedOut, "%+v", result)
	}
	require.LessOrEqual(t, r.requireStopped(t), 1, "runs started")
}

func interruptStops(t *testing.T, s *executorSuite) {
	resumer, r := s.resumer(t), s.trial(t, 0)
	answer := r.begin(t.Context(), t, resumer.Resume)
	r.awaitStart(t)
	for range 2 {
		require.NoError(t, s.restarted(t).Interrupt(t.Context(), r.cmd))
		result, err := answer()
		require.NoError(t, err)
		require.True(t, result.Interrupted, "%+v", result)
		answer = r.begin(t.Context(), t, resumer.Resume)
	}
	_, err := answer()
	require.NoError(t, err)
	require.Equal(t, 1, r.requireStopped(t), "runs started")
}

func interruptBars(t *testing.T, s *executorSuite) {
	resumer, r := s.resumer(t), s.trial(t, 0)
	require.NoError(t, resumer.Interrupt(t.Context(), r.cmd))
	result, err := r.begin(t.Context(), t, s.restarted(t).Resume)()
	require.NoError(t, err)
	require.True(t, result.Interrupted, "%+v", result)
	require.Zero(t, r.requireStopped(t), "runs started")
}

func lateInterrupt(t *testing.T, s *executorSuite) {
	r := s.finished(t)
	require.NoError(t, s.resumer(t).Interrupt(t.Context(), r.cmd))
	r.requireRanOnce(t, r.begin(t.Context(), t, s.resumer(t).Resume))
}

func forgottenKey(t *testing.T, s *executorSuite) {
	r := s.finished(t)
	for range 2 {
		require.NoError(t, s.resumer(t).Forget(t.Context(), r.cmd))
		_, err := r.begin(t.Context(), t, s.restarted(t).Resume)()
		require.ErrorIs(t, err, backend.ErrNotFound)
	}
	started, _ := r.Counts()
	require.Equal(t, 1, started, "runs started")
}

// startsOnceBound also passes a resumer that never calls Bind.
func startsOnceBound(t *testing.T, s *executorSuite) {
	resumer, r := s.resumer(t), s.trial(t, 3)
	r.Release()
	var machine string
	r.cmd.Bind = func(_ context.Context, name string) error {
		machine = name
		return errors.New("the store's answer was lost")
	}
	if _, err := r.begin(t.Context(), t, resumer.Resume)(); machine != "" {
		require.Error(t, err)
		require.Zero(t, r.requireStopped(t), "runs started")
	}
	r.cmd.Machine = machine
	r.requireRanOnce(t, r.begin(t.Context(), t, s.restarted(t).Resume))
	require.NoError(t, resumer.Forget(t.Context(), r.cmd))

	next := s.trial(t, 0)
	next.Release()
	next.cmd.Machine = machine
	next.requireRanOnce(t, next.begin(t.Context(), t, resumer.Resume))
}

func followsOutput(t *testing.T, s *executorSuite) {
	resumer, follower, r := s.resumer(t), extra[backend.OutputFollower](t, s.Reopen()), s.trial(t, 3)
	var output strings.Builder
	require.ErrorIs(t, follower.Follow(t.Context(), r.cmd, &output), backend.ErrNotFound)
	answer := r.begin(t.Context(), t, resumer.Resume)
	r.awaitStart(t)
	followed := r.begin(t.Context(), t, func(ctx context.Context, cmd backend.Command) (backend.Result, error) {
		return backend.Result{}, follower.Follow(ctx, cmd, &output)
	})
	r.Release()
	r.requireRanOnce(t, answer)
	_, err := followed()
	require.NoError(t, err)
	require.Contains(t, output.String(), r.want.Output)
}
