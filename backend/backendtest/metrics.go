package backendtest

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// Series is a metric and its samples, oldest first.
type Series struct {
	Metric  backend.Metric
	Samples []backend.Sample
}

// Metrics checks the contract of [backend.Metrics]. It calls open once, for a
// backend that holds the given series. Their samples are from the last hour of
// real time, on whole seconds.
func Metrics(t *testing.T, open func(*testing.T, []Series) backend.Metrics) {
	t.Helper()
	start := time.Now().Add(-30 * time.Minute).Truncate(time.Minute).UTC()
	minute := func(m int) time.Time { return start.Add(time.Duration(m) * time.Minute) }
	metric := func(queue string) backend.Metric {
		return backend.Metric{Namespace: "backendtest", Name: "depth", Labels: map[string]string{"queue": queue}}
	}
	series := func(queue string, values ...float64) Series {
		s := Series{Metric: metric(queue)}
		for i, v := range values {
			s.Samples = append(s.Samples, backend.Sample{Time: minute(i), Value: v})
		}
		return s
	}
	const awkward = `a"} or {b=~".*\é`
	plain, odd, holed := series("plain", 4, 0, -2.5, 7), series(awkward, 9), series("holed", 1, math.NaN(), 3)
	source := open(t, []Series{plain, odd, holed})

	for _, c := range []struct {
		name     string
		metric   backend.Metric
		from, to time.Time
		want     []backend.Sample
	}{
		{"ReturnsSamplesOldestFirst", plain.Metric, minute(-1), minute(10), plain.Samples},
		{"RangeExcludesFromAndIncludesTo", plain.Metric, minute(0), minute(2), plain.Samples[1:3]},
		{"RangeIsExact", plain.Metric, minute(0).Add(-1), minute(2).Add(-1), plain.Samples[:2]},
		{"EmptyRangeHasNone", plain.Metric, minute(1), minute(1), nil},
		{"GapIsNotFilled", plain.Metric, minute(3), minute(6), nil},
		{"UnknownNameHasNone", backend.Metric{Name: "backendtest_unknown"}, minute(-1), minute(10), nil},
		{"UnknownLabelValueHasNone", metric("pl.*"), minute(-1), minute(10), nil},
		{"LabelValueIsText", odd.Metric, minute(-1), minute(10), odd.Samples},
		{"NaNIsNotZero", holed.Metric, minute(-1), minute(10), []backend.Sample{holed.Samples[0], holed.Samples[2]}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := source.Samples(t.Context(), c.metric, c.from, c.to)
			require.NoError(t, err)
			got = slices.DeleteFunc(got, func(s backend.Sample) bool { return math.IsNaN(s.Value) })
			assert.True(t, slices.EqualFunc(c.want, got, func(a, b backend.Sample) bool {
				return a.Time.Equal(b.Time) && a.Value == b.Value
			}), "want %v, got %v", c.want, got)
		})
	}
	t.Run("SeveralSeriesAreAnError", func(t *testing.T) {
		_, err := source.Samples(t.Context(), backend.Metric{Namespace: "backendtest", Name: "depth"}, minute(-1), minute(10))
		require.ErrorIs(t, err, backend.ErrPermanent)
	})
}
