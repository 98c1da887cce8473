package scaling_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

// playLate shares a total load among the capacity, and reports each minute's
// share some minutes late. It returns the most capacity that there was.
func (r *rig) playLate(delay int, totals ...float64) (peak int) {
	var samples []backend.Sample
	for _, total := range totals {
		for range 120 {
			samples = append(samples, backend.Sample{Time: r.now, Value: total / float64(r.Desired)})
			if i := len(samples) - 1 - delay; i >= 0 {
				r.Record(load, samples[i])
			}
			peak = max(peak, r.minute().To)
		}
	}
	return peak
}

func TestALateMetricScalesBothWaysWithoutOvershooting(t *testing.T) {
	stepped := stepOn(specOf(), load, scaling.Stepped{Name: "out", Cooldown: scaling.NoCooldown}, 2)
	stepped = stepOn(stepped, load, scaling.Stepped{Name: "in", Cooldown: time.Minute}, -1)
	stepped.Alarms[0].Threshold, stepped.Alarms[1].Threshold = 51, 45
	for name, spec := range map[string]scaling.Spec{"tracking": specOf(scaling.Tracking{Metric: load, Target: 50}), "steps": stepped} {
		for _, delay := range []int{0, 3, 5, 10} {
			t.Run(fmt.Sprint(name, delay), func(t *testing.T) {
				r := onCounter(t, spec, 4)
				assert.Equal(t, 8, r.playLate(delay, 400, 200))
				assert.Equal(t, 4, r.Desired)
			})
		}
	}
}

func TestALateMetricThatStopsScalesNothingIn(t *testing.T) {
	r := onCounter(t, stepOn(specOf(), load, scaling.Stepped{Name: "in"}, -1), 100)
	r.playLate(5, 100)
	r.minutes(2)
	before := r.Desired
	assert.Less(t, before, 100)
	assert.Equal(t, scaling.HoldNoData, r.minutes(60).Hold)
	assert.Equal(t, before, r.Desired)
}

func TestAMetricThatStaysAbsentIsAProblemUntilItComes(t *testing.T) {
	l := newLive(t, 3)
	spec := stepOn(specOf(scaling.Tracking{Metric: load, Target: 50}), other, scaling.Stepped{Name: "errors"}, 1)
	spec.Alarms[0].Missing = scaling.MissingGood
	l.put(spec)
	l.advance(14 * time.Minute)
	assert.Empty(t, l.get().Problems)
	l.advance(10 * time.Minute)
	require.Len(t, details[fleetkit.Stalled](l), 1, "the other metric is published only on errors")
	assert.Equal(t, `reading the metric "load": it has had no sample for 15 min`, l.get().Problems[0].Message)

	l.Metrics.Set(load, 50)
	l.advance(2 * time.Minute)
	assert.Empty(t, l.get().Problems)
}

func TestTrackingKeepsItsCapacityWhenEveryInstanceDies(t *testing.T) {
	r := onPool(t, specOf(scaling.Tracking{Target: 80}), 25, 20)
	r.minutes(30)
	r.Ready, r.InUse, r.Pending, r.Demand = 0, 0, 25, 20
	assert.Equal(t, 25, r.minutes(5).To)
	r.Ready, r.Pending, r.Demand = 25, 0, 0
	assert.Equal(t, 25, r.minutes(14).To, "their users have a whole window in which to return")
}
