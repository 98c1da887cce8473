package scaling_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/scaling"
)

// A state that is refused is dropped, so a change of layout would silently cost
// every host what it had learned. The file was primed on three synthetic days.
func TestServiceLevelReadsAllOfAFormat1State(t *testing.T) {
	stored, err := os.ReadFile("testdata/servicelevel-format1.bin")
	require.NoError(t, err)
	decider, err := threeNines.Start(stored)
	require.NoError(t, err)
	again, err := decider.(scaling.Primer).MarshalBinary()
	require.NoError(t, err)
	require.True(t, bytes.Equal(stored, again), "the state changed by being read")
}
