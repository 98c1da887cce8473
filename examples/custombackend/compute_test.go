package main

import (
	"testing"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
)

func TestComputeConforms(t *testing.T) {
	backendtest.Compute(t, func(*testing.T) backendtest.ComputeFixture {
		c := newCloud(10)
		return backendtest.ComputeFixture{
			Compute: newCompute(c),
			Request: backend.LaunchRequest{Zone: "north", Types: []backend.TypeChoice{{Type: "small"}}},
			Limit:   func(n int) { c.quota = n },
		}
	})
}
