package backendtest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// Job is a document that the executor suite can watch and hold up. Each run of
// it counts itself as started, waits to be released, counts itself as finished,
// and ends with the output and exit code that it was made with.
type Job struct {
	Document backend.Document
	// Counts returns how many runs have started, and how many have finished.
	Counts func() (started, finished int)
	// Release lets every run, now or later, finish.
	Release func()
}

// shellJob makes a job of an sh script and files in a temporary directory.
func shellJob(t *testing.T, want backend.Result) Job {
	dir := t.TempDir()
	hold := filepath.Join(dir, "hold")
	require.NoError(t, os.WriteFile(hold, nil, 0o600))
	count := func(name string) int {
		lines, err := os.ReadFile(filepath.Join(dir, name))
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(t, err)
		}
		return len(lines)
	}
	return Job{
		Document: backend.Shell(
			"dir="+shellQuote(dir),
			`echo >>"$dir/started"`,
			`while [ -e "$dir/hold" ]; do sleep 0.05; done`,
			`echo >>"$dir/finished"`,
			"printf %s "+shellQuote(want.Output),
			"exit "+strconv.Itoa(want.ExitCode),
		),
		Counts:  func() (int, int) { return count("started"), count("finished") },
		Release: func() { require.NoError(t, os.RemoveAll(hold)) },
	}
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
