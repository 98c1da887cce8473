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

func TestAReimagedNodeDoesNotRunABoundCommandAgain(t *testing.T) {
	for _, onNodes := range []bool{false, true} {
		w := memory.New(memory.Config{})
		if onNodes {
			w.Resumer.KeepRecordsOnNodes()
		}
		cmd := backend.Command{Key: "k", Node: target.Node{ID: "n1"}, Deadline: w.Clock.Now().Add(time.Hour)}
		cmd.Bind = func(_ context.Context, machine string) error {
			cmd.Machine = machine
			return nil
		}
		_, err := w.Resumer.Resume(t.Context(), cmd)
		require.NoError(t, err)
		assert.Equal(t, onNodes, cmd.Machine != "")

		w.Resumer.Reimage("n1")
		_, err = w.Resumer.Resume(t.Context(), cmd)
		require.ErrorIs(t, err, backend.ErrReplaced)
		assert.Len(t, w.Executor.Runs(), 1)
	}
}
