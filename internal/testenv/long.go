package testenv

import (
	"os"
	"testing"
)

// Long skips a slow test unless FLEETKIT_LONG is set, as it is in CI.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("FLEETKIT_LONG") == "" || testing.Short() {
		t.Skip("a long test; set FLEETKIT_LONG=1 to run it")
	}
}
