package scaling_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling"
)

func TestCounterSetsOnlyFromTheCountThatWasRead(t *testing.T) {
	count := 3
	counter := scaling.Counter{
		Get: func(context.Context) (int, error) { return count, nil },
		Set: func(_ context.Context, n int) error { count = n; return nil },
	}
	assert.ErrorIs(t, counter.SetCapacity(t.Context(), 2, 9), fleetkit.ErrConflict)
	assert.NoError(t, counter.SetCapacity(t.Context(), 3, 5))
	assert.Equal(t, 5, count)
}

func TestFailingGaugeIsAbsentAndNotZero(t *testing.T) {
	gauges := scaling.Gauges{"load": func(context.Context) (float64, error) { return 0, errDown }}
	samples, err := gauges.Samples(t.Context(), load, start, start)
	assert.ErrorIs(t, err, errDown)
	assert.Empty(t, samples)
	_, err = gauges.Samples(t.Context(), other, start, start)
	assert.ErrorIs(t, err, fleetkit.ErrNotFound)
}

func TestReplicaLeavesAResourceThatItLacks(t *testing.T) {
	l := newLive(t, 1)
	l.put(specOf())
	l.config.Resources = scaling.Resources{"another": steadyPool{}}
	l.restart()
	assert.ErrorContains(t, l.Settle(t.Context(), l.Scaler), `resource "r": not found`)
}
