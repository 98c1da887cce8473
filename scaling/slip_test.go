package scaling_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

func TestASpecThatCouldNeverWorkIsRefused(t *testing.T) {
	get := func(context.Context) (int, error) { return 1, nil }
	scaler, err := scaling.New(scaling.Config{
		Store:     memory.NewStore(),
		Resources: scaling.Resources{"r": scaling.Counter{Get: get}},
		Metrics:   scaling.Gauges{"queue": func(context.Context) (float64, error) { return 0, nil }},
	})
	require.NoError(t, err)
	track := func(metric string) error {
		return scaler.Put(t.Context(), specOf(scaling.Tracking{Metric: backend.Metric{Name: metric}, Total: true, Target: 100}))
	}
	assertInvalid(t, track(""), "Policies[0].Metric", "required with Total")
	assertInvalid(t, track("qeueu"), "Policies[0]", "Config.Metrics")
	assertInvalid(t, track("queue"), "Resource", "Get and Set")
}

func TestAScalerThatIsNotOnTheWorldsClockSaysSo(t *testing.T) {
	w := memory.New(memory.Config{})
	scaler, err := scaling.New(scaling.Config{Store: w.Store, Resources: w.Resources})
	require.NoError(t, err)
	assertInvalid(t, w.Settle(t.Context(), scaler), "Clock", "real time")
}
