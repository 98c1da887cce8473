package backend

import (
	"context"
	"time"
)

// Metrics is a source of measurements for alarms and scaling policies.
type Metrics interface {
	// Samples returns the samples of one series taken after from and no later
	// than to, oldest first. Having none is no error, and is never reported as
	// zero. Callers treat an error, NaN and infinity as absent data. A metric
	// that matches several series is an error that wraps [ErrPermanent].
	Samples(ctx context.Context, metric Metric, from, to time.Time) ([]Sample, error)
}

// MetricsFunc makes a function a [Metrics].
type MetricsFunc func(ctx context.Context, metric Metric, from, to time.Time) ([]Sample, error)

// Samples calls f.
func (f MetricsFunc) Samples(ctx context.Context, metric Metric, from, to time.Time) ([]Sample, error) {
	return f(ctx, metric, from, to)
}

// Metric names one series.
type Metric struct {
	Namespace string `json:",omitzero"`
	Name      string
	Labels    map[string]string `json:",omitempty"`
}

// Sample is one measurement.
type Sample struct {
	Time  time.Time
	Value float64
}
