package testenv

import (
	"os"
	"testing"
)

// IsLong reports whether the slow tests are wanted: FLEETKIT_LONG is set, as it is
// in CI, and -short is not.
func IsLong() bool { return os.Getenv("FLEETKIT_LONG") != "" && !testing.Short() }

// Long skips a test unless [IsLong].
func Long(t testing.TB) {
	t.Helper()
	if !IsLong() {
		t.Skip("a long test; set FLEETKIT_LONG=1 to run it")
	}
}
