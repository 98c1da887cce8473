package scaling

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// fetch is a query for new samples, and what came of it.
type fetch struct {
	engine.Query
	samples []backend.Sample
	err     error
}

// fetchMetrics records the samples that are new. The metrics are read together,
// so that a source that hangs costs one timeout. One that fails leaves a hole,
// which the policies treat as absent data.
func (w *worker) fetchMetrics(ctx context.Context, now time.Time) (fetches []*fetch) {
	for _, query := range w.engine.core.Queries(now) {
		fetches = append(fetches, &fetch{Query: query})
	}
	idle.Each(ctx, fetches, func(ctx context.Context, f *fetch) error {
		f.samples, f.err = control.Call(ctx, w.runner.Env, callTimeout, func(ctx context.Context) ([]backend.Sample, error) {
			return w.metrics.Samples(ctx, f.Metric, f.After, now)
		})
		return nil
	})
	for _, f := range fetches {
		for _, sample := range f.samples {
			if f.err == nil && sample.Time.After(f.After) && !sample.Time.After(now) {
				w.engine.Record(f.Metric, sample)
			}
		}
	}
	return fetches
}

// reportMetrics reports the metrics that cannot be read, or stay absent.
func (w *worker) reportMetrics(fetches []*fetch) {
	for _, f := range fetches {
		err := f.err
		if limit, absent := w.engine.core.Absent(f.Metric); absent && err == nil {
			err = fmt.Errorf("it has had no sample for %s", units.SpanText(limit))
		}
		w.report("reading the metric "+series.Key(f.Metric), err)
	}
}
