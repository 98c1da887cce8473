package main

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

func TestBaselinesFollowTheirDocumentedRules(t *testing.T) {
	for name, c := range map[string]struct {
		policy          scaling.Policy
		demand, desired []int
	}{
		"HPA ignores a tenth, and at most doubles": {HPA{1}, []int{20, 21, 100, 100, 100}, []int{20, 20, 40, 80, 100}},
		"HPA waits five minutes to scale in":       {HPA{1}, []int{20, 5, 5, 5, 5, 5}, []int{20, 20, 20, 20, 20, 5}},
		"Knative at most halves":                   {Knative{1, 1}, []int{40, 4, 4, 4, 4}, []int{40, 20, 10, 5, 4}},
		"Knative averages until it panics":         {Knative{1, 6}, []int{10, 14, 60, 10}, []int{10, 12, 60, 60}},
		"Agones adds to what is in use":            {Agones{Size: 3}, []int{10, 50, 50}, []int{13, 16, 19}},
		"Agones keeps a share of the fleet idle":   {Agones{Share: 0.2}, []int{40}, []int{50}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := scaling.Spec{Max: 1000, Policies: []scaling.Policy{c.policy}}
			result, err := replay.Run(spec, replay.Trace{Start: time.Unix(1e9, 0), Demand: c.demand}, replay.Options{})
			require.NoError(t, err)
			for i, minute := range result.Minutes {
				assert.Equal(t, c.desired[i], minute.Desired, "minute %d", i)
			}
		})
	}
}

func TestFrontierInterpolatesBetweenUndominatedOutcomes(t *testing.T) {
	f := frontierOf([]point{{unserved: 10, waste: 20}, {unserved: 2, waste: 70}, {unserved: 0.1, waste: 60}})
	assert.InDelta(t, 40, f.at(1).waste, 0.01)
	assert.InDelta(t, 20, f.at(50).waste, 0.01)
	assert.True(t, math.IsInf(f.at(0.01).waste, 1))
}
