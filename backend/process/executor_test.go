//go:build linux || darwin

package process_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/process"
)

func TestExecutorConforms(t *testing.T) {
	backendtest.Executor(t, func(t *testing.T) backendtest.ExecutorFixture {
		cfg := process.ExecutorConfig{Dir: t.TempDir()}
		open := func() backend.Executor { return must(process.NewExecutor(cfg)) }
		return backendtest.ExecutorFixture{Executor: open(), Reopen: open, Pace: time.Second / 4}
	})
}

func BenchmarkExecute(b *testing.B) {
	executor, err := process.NewExecutor(process.ExecutorConfig{Dir: b.TempDir()})
	require.NoError(b, err)
	for i := 0; b.Loop(); i++ {
		_, err := executor.Execute(b.Context(), backend.Command{
			Key: fmt.Sprint(i), Document: backend.Shell("true"), Deadline: time.Now().Add(time.Minute),
		})
		require.NoError(b, err)
	}
}
