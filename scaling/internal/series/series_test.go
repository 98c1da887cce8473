package series_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

func minute(n int) units.Instant { return units.Instant(time.Duration(1000+n) * time.Minute) }

func TestADelayTakesTwoLateArrivalsAndEndsWithARecentOne(t *testing.T) {
	s := series.New(backend.Metric{Name: "queue"})
	for _, step := range []struct {
		now, taken, delay int
		present           bool
	}{
		{now: 0, taken: -5},
		{now: 1, taken: -4, delay: 5, present: true},
		{now: 2, taken: 2, present: true},
		{now: 20, taken: 3},
		{now: 21, taken: 4}, // too late to use
	} {
		s.Add(minute(step.taken), 7)
		s.Tick(minute(step.now), minute(step.now))
		assert.Equal(t, time.Duration(step.delay)*time.Minute, s.Delay(), "minute %d", step.now)
		assert.Equal(t, step.present, !math.IsNaN(s.Present(minute(step.now))), "minute %d", step.now)
	}
	assert.Equal(t, 9*time.Minute, s.Silence(minute(30)))
}

func TestOldSamplesAreDropped(t *testing.T) {
	s := series.New(series.Demand.Metric())
	s.Keep(10 * time.Minute)
	for n := range 10_000 {
		s.Add(minute(n), 1)
	}
	assert.Greater(t, len(s.Samples()), 10)
	assert.Less(t, len(s.Samples()), 100)
}
