//go:build unix

package bolt_test

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A limit on the size of files stands in for a full disk.
func TestAFullDiskFailsWritesLosesNothingAndHeals(t *testing.T) {
	store := open(t, newPath(t))
	var roomy syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: roomy.Max}))
	acknowledged, err := 0, error(nil)
	for ; acknowledged < 100; acknowledged++ {
		if err = put(t, store, strconv.Itoa(acknowledged), make([]byte, 100_000)); err != nil {
			break
		}
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	require.ErrorContains(t, err, "file too large")

	listed, err := store.Partitions(t.Context(), "")
	require.NoError(t, err)
	assert.Len(t, listed, acknowledged)
	require.NoError(t, put(t, store, strconv.Itoa(acknowledged), make([]byte, 100_000)))
	for i := range acknowledged + 1 {
		value, err := get(t, store, strconv.Itoa(i))
		require.NoError(t, err)
		assert.Len(t, value, 100_000)
	}
}
