package otel_test

import (
	"context"
	"fmt"
	"log"

	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/otel"
	"github.com/fleetkit/fleetkit/fleet"
)

func Example() {
	ctx, world := context.Background(), memory.New(memory.Config{})
	reader := sdk.NewManualReader() // a real host has an exporter here
	provider := sdk.NewMeterProvider(sdk.WithReader(reader))

	metrics, err := otel.New(provider)
	if err != nil {
		log.Fatal(err)
	}
	groups, err := fleet.New(fleet.Config{
		Compute: world.Compute, Store: world.Store, Clock: world.Clock,
		OnEvent: metrics.Event, OnTiming: metrics.Timing,
	})
	if err != nil {
		log.Fatal(err)
	}

	if _, err := groups.Put(ctx, fleet.Spec{Name: "web", Min: 3, Max: 10}); err != nil {
		log.Fatal(err)
	}
	if err := world.Settle(ctx, groups); err != nil {
		log.Fatal(err)
	}
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Fatal(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if sum, ok := m.Data.(metricdata.Sum[int64]); ok && sum.DataPoints[0].Value > 0 {
			fmt.Println(m.Name, sum.DataPoints[0].Value)
		}
	}
	// Unordered output:
	// fleetkit.launches 1
	// fleetkit.instances.launched 3
}
