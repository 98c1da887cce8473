package scaling

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// fetchMetrics records the samples that are new since the last tick. The
// metrics are read together, so that a source that hangs costs one timeout. One
// that fails leaves a hole, which the policies treat as absent data.
func (w *worker) fetchMetrics(ctx context.Context, now time.Time) {
	wanted := w.engine.external()
	errs := idle.Each(ctx, wanted, func(ctx context.Context, s *series) error { return w.fetch(ctx, s, now) })
	if ctx.Err() != nil {
		return
	}
	for i, s := range wanted {
		w.complain("reading the metric "+metricKey(s.metric), errs[i])
	}
}

func (w *worker) fetch(ctx context.Context, s *series, now time.Time) error {
	from := now.Add(-s.keep)
	if newest := s.newest.time(); len(s.samples) > 0 && newest.After(from) && newest.Before(now) {
		from = newest
	}
	samples, err := control.Call(ctx, w.runner.Env, callTimeout, func(ctx context.Context) ([]backend.Sample, error) {
		return w.metrics.Samples(ctx, s.metric, from, now)
	})
	if err != nil {
		return err
	}
	for _, sample := range samples {
		if sample.Time.After(from) && !sample.Time.After(now) {
			s.add(instantOf(sample.Time), sample.Value)
		}
	}
	return nil
}
