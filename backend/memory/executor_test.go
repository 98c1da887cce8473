package memory_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func command(w *memory.World, node string) backend.Command {
	return backend.Command{Key: "on-" + node, Node: target.Node{ID: node}, Deadline: w.Clock.Now().Add(time.Hour)}
}

func TestRunsRecordHowEachCommandWent(t *testing.T) {
	w := memory.New(memory.Config{CommandTime: time.Minute})
	w.Inject(memory.FailCommand(2).On("bad"), memory.HangCommand().On("stuck", "freed"))
	start := w.Clock.Now()
	var want []memory.Run
	for _, c := range []struct {
		node   string
		took   time.Duration
		result backend.Result
	}{
		{"good", time.Minute, backend.Result{}},
		{"bad", time.Minute, backend.Result{ExitCode: 2}},
		{"stuck", time.Hour, backend.Result{TimedOut: true}},
		{"freed", 5 * time.Minute, backend.Result{Output: "at last"}},
	} {
		cmd := command(w, c.node)
		want = append(want, memory.Run{Command: cmd, Start: start, End: start.Add(c.took), Result: c.result})
		w.Go(t.Context(), func(ctx context.Context) {
			result, err := w.Executor.Execute(ctx, cmd)
			assert.NoError(t, err)
			assert.Equal(t, c.result, result)
			assert.Equal(t, c.took, w.Clock.Since(start))
		})
	}
	advance(t, w, 5*time.Minute)
	assert.Equal(t, 2, w.Executor.Running())
	w.Executor.Finish("freed", backend.Result{Output: "at last"})
	advance(t, w, 2*time.Hour)
	assert.Equal(t, want, w.Executor.Runs())
	assert.Equal(t, 4, w.Executor.Peak())
}

func TestBackToBackCommandsDoNotOverlap(t *testing.T) {
	w := memory.New(memory.Config{CommandTime: time.Minute})
	w.Go(t.Context(), func(ctx context.Context) {
		for range 3 {
			_, err := w.Executor.Execute(ctx, command(w, "n"))
			assert.NoError(t, err)
		}
	})
	advance(t, w, 3*time.Minute)
	assert.Len(t, w.Executor.Runs(), 3, "a plain executor runs a key as often as it is sent")
	assert.Equal(t, 1, w.Executor.Peak())
}

func TestResultWaitsForACallerThatLostTouch(t *testing.T) {
	w := memory.New(memory.Config{})
	w.Executor.Script(func(cmd backend.Command) memory.Outcome {
		return memory.Outcome{Duration: time.Minute, Result: backend.Result{Output: cmd.Node.ID}}
	})
	w.Inject(memory.LoseReply(memory.OpExecute).Once())
	cmd := command(w, "n")
	_, err := w.Resumer.Resume(t.Context(), cmd)
	require.ErrorIs(t, err, memory.ErrNoReply)
	w.ClearRecord()
	assert.Len(t, w.Resumer.Runs(), 1, "a running command stays in the record")

	advance(t, w, 2*time.Hour)
	result, err := w.Resumer.Resume(t.Context(), cmd)
	require.NoError(t, err)
	assert.Equal(t, "n", result.Output)
	assert.Equal(t, 1, w.Resumer.Unforgotten())
	require.NoError(t, w.Resumer.Forget(t.Context(), cmd))
	assert.Zero(t, w.Resumer.Unforgotten())
}
