package backendtest

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// ExecutorFixture is a [backend.Executor], on the real clock, and what the
// suite must know to use it.
type ExecutorFixture struct {
	Executor backend.Executor
	// Node can run commands. An empty ID defaults to "node".
	Node target.Node
	// Unreachable, if it has an ID, is a node that cannot be reached.
	Unreachable target.Node
	// NewJob makes a job that ends with want's output and exit code. The
	// default is a [backend.ShellScript], for a node that shares the test's
	// files.
	NewJob func(t *testing.T, want backend.Result) Job
	// Reopen returns a second executor for the same node, as a restart would.
	// The default returns Executor. Only a [backend.Resumer] needs it.
	Reopen func() backend.Executor
	// Pace is ample time for a released job to finish. The suite waits that
	// long to see that something does not happen, and sets deadlines of twice
	// that. The default is half a second.
	Pace time.Duration
}

// Executor checks the contract of [backend.Executor] and, if the backend is
// one, of [backend.Resumer] and [backend.OutputFollower]. It calls open for each subtest.
func Executor(t *testing.T, open func(*testing.T) ExecutorFixture) {
	t.Helper()
	runChecks(t, func(t *testing.T) *executorSuite { return newExecutorSuite(open(t)) }, []check[*executorSuite]{
		{"ReportsSuccess", func(t *testing.T, s *executorSuite) { reportsResult(t, s, s.Executor.Execute, 0) }},
		{"FailureIsAResult", func(t *testing.T, s *executorSuite) { reportsResult(t, s, s.Executor.Execute, 3) }},
		{"RunsCommandsSideBySide", runsSideBySide},
		{"CancelStopsTheCommand", cancelStops},
		{"DeadlineStopsTheCommand", deadlineStops},
		{"ReportsUnreachableNode", reportsUnreachable},
		{"Resumer/ReportsResult", func(t *testing.T, s *executorSuite) { reportsResult(t, s, s.resumer(t).Resume, 3) }},
		{"Resumer/KeyStartsOnce", keyStartsOnce},
		{"Resumer/CommandOutlivesItsCaller", outlivesCaller},
		{"Resumer/NeverStartsAfterDeadline", neverStartsLate},
		{"Resumer/NodeEnforcesDeadline", nodeEnforcesDeadline},
		{"Resumer/InterruptStopsTheCommand", interruptStops},
		{"Resumer/InterruptBarsTheStart", interruptBars},
		{"Resumer/LateInterruptKeepsTheResult", lateInterrupt},
		{"Resumer/ForgottenKeyCannotStart", forgottenKey},
		{"Resumer/StartsOnlyOnceBound", startsOnceBound},
		{"OutputFollower/ShowsOutputAndStartsNothing", followsOutput},
	})
}

type executorSuite struct{ ExecutorFixture }

func newExecutorSuite(f ExecutorFixture) *executorSuite {
	f.Node.ID = cmp.Or(f.Node.ID, "node")
	f.Pace = cmp.Or(f.Pace, 500*time.Millisecond)
	if f.NewJob == nil {
		f.NewJob = shellJob
	}
	if f.Reopen == nil {
		f.Reopen = func() backend.Executor { return f.Executor }
	}
	return &executorSuite{f}
}

// trial is a command of a job of its own.
type trial struct {
	Job
	cmd  backend.Command
	want backend.Result
	pace time.Duration
}

func (s *executorSuite) trial(t *testing.T, exitCode int) *trial {
	want := backend.Result{ExitCode: exitCode, Output: `it's "$said" ` + unique()}
	job := s.NewJob(t, want)
	cmd := backend.Command{Key: unique(), Node: s.Node, Document: job.Document, Deadline: time.Now().Add(patience)}
	return &trial{job, cmd, want, s.Pace}
}

type runFunc func(context.Context, backend.Command) (backend.Result, error)

// begin makes the call in the background, and returns a wait for its answer.
func (r *trial) begin(ctx context.Context, t *testing.T, run runFunc) func() (backend.Result, error) {
	var (
		result backend.Result
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		result, err = run(ctx, r.cmd)
	}()
	return func() (backend.Result, error) {
		t.Helper()
		select {
		case <-done:
		case <-time.After(patience):
			t.Fatalf("waited %v for the call to return", patience)
		}
		return result, err
	}
}

func (r *trial) awaitStart(t *testing.T) {
	t.Helper()
	eventually(t, patience, nil, "the command to start", func() bool { started, _ := r.Counts(); return started > 0 })
}

// requireRanOnce checks the answer to a call, and that the job ran just once.
func (r *trial) requireRanOnce(t *testing.T, answer func() (backend.Result, error)) {
	t.Helper()
	result, err := answer()
	require.NoError(t, err)
	require.Equal(t, r.want.ExitCode, result.ExitCode)
	require.Contains(t, result.Output, r.want.Output)
	require.False(t, result.TimedOut || result.Interrupted, "%+v", result)
	started, finished := r.Counts()
	require.Equal(t, 1, started, "runs started")
	require.Equal(t, 1, finished, "runs finished")
}

// requireStopped checks that no run is left to finish, and returns how many started.
func (r *trial) requireStopped(t *testing.T) (started int) {
	t.Helper()
	r.Release()
	time.Sleep(r.pace)
	started, finished := r.Counts()
	require.Zero(t, finished, "the command went on running")
	return started
}

func reportsResult(t *testing.T, s *executorSuite, run runFunc, exitCode int) {
	r := s.trial(t, exitCode)
	answer := r.begin(t.Context(), t, run)
	r.awaitStart(t)
	r.Release()
	r.requireRanOnce(t, answer)
}

func runsSideBySide(t *testing.T, s *executorSuite) {
	a, b := s.trial(t, 1), s.trial(t, 2)
	answerA, answerB := a.begin(t.Context(), t, s.Executor.Execute), b.begin(t.Context(), t, s.Executor.Execute)
	a.awaitStart(t)
	b.awaitStart(t)
	b.Release()
	b.requireRanOnce(t, answerB)
	a.Release()
	a.requireRanOnce(t, answerA)
}

func cancelStops(t *testing.T, s *executorSuite) {
	r := s.trial(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	answer := r.begin(ctx, t, s.Executor.Execute)
	r.awaitStart(t)
	cancel()
	_, err := answer()
	require.ErrorIs(t, err, context.Canceled)
	r.requireStopped(t)
}

func deadlineStops(t *testing.T, s *executorSuite) {
	r := s.trial(t, 0)
	r.cmd.Deadline = time.Now().Add(2 * s.Pace)
	ctx, cancel := context.WithDeadline(t.Context(), r.cmd.Deadline)
	defer cancel()
	if result, err := r.begin(ctx, t, s.Executor.Execute)(); err != nil || !result.TimedOut {
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	r.requireStopped(t)
}

func reportsUnreachable(t *testing.T, s *executorSuite) {
	if s.Unreachable.ID == "" {
		t.Skip("the fixture has no unreachable node")
	}
	r := s.trial(t, 0)
	r.cmd.Node = s.Unreachable
	_, err := r.begin(t.Context(), t, s.Executor.Execute)()
	require.ErrorIs(t, err, backend.ErrUnreachable)
	if resumer, ok := s.Executor.(backend.Resumer); ok {
		_, err = r.begin(t.Context(), t, resumer.Resume)()
		require.ErrorIs(t, err, backend.ErrUnreachable)
	}
	started, _ := r.Counts()
	require.Zero(t, started)
}
