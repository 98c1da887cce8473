package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend/memory"
)

func TestTheModelAgreesWithAPoolThatHasNoFault(t *testing.T) {
	f, err := measure(t.Context(), scenario{}, 1)
	require.NoError(t, err)
	assert.InDelta(t, 100, f.goodput, 0.5)
	assert.Zero(t, f.wasted)
	assert.Zero(t, f.recovery)
}

func TestAFaultThatTheModelDoesNotAllowForMissesTheTargets(t *testing.T) {
	f, err := measure(t.Context(), scenario{faults: []memory.Fault{memory.NoCapacity()}}, 1)
	require.NoError(t, err)
	assert.Less(t, f.goodput, 20.0)
	assert.False(t, f.meetsTargets())
}
