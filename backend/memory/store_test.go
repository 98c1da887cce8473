package memory_test

import (
	"testing"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func TestStoreConforms(t *testing.T) {
	backendtest.Store(t, func(*testing.T) backend.Store { return memory.NewStore() })
}
