package otel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fleetkit/fleetkit"
)

// Recorder records metrics. It is safe for concurrent use.
type Recorder struct {
	capacity, progress                    metric.Int64Gauge
	launches, launched, failed, unknown   metric.Int64Counter
	sessions, nodes, executions, scalings metric.Int64Counter
	stalls                                metric.Int64Counter
	durations                             map[string]metric.Float64Histogram
}

// New creates the instruments on one of provider's meters.
func New(provider metric.MeterProvider) (*Recorder, error) {
	if provider == nil {
		return nil, fleetkit.Invalid("provider", "is required")
	}
	meter := provider.Meter("github.com/fleetkit/fleetkit")
	var errs []error
	gauge := func(name, description string) metric.Int64Gauge {
		g, err := meter.Int64Gauge("fleetkit."+name, metric.WithDescription(description))
		errs = append(errs, err)
		return g
	}
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter("fleetkit."+name, metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	duration := func(operation, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram("fleetkit."+operation+".duration", metric.WithDescription(description), metric.WithUnit("s"),
			metric.WithExplicitBucketBoundaries(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10))
		errs = append(errs, err)
		return h
	}
	r := &Recorder{
		capacity:   gauge("capacity", "A group's capacity in units of weight, or a pool's in session slots"),
		launches:   counter("launches", "Launch requests that the provider answered"),
		launched:   counter("instances.launched", "Instances launched"),
		failed:     counter("instances.failed", "Instances that never became ready"),
		unknown:    counter("instances.unknown", "Instances with our tags and no record"),
		sessions:   counter("sessions.ended", "Sessions that ended without a release"),
		progress:   gauge("rollout.progress", "The nodes of an association's latest execution"),
		nodes:      counter("rollout.nodes", "Nodes that reached a final state"),
		executions: counter("rollout.executions", "Executions that reached a final state"),
		scalings:   counter("scaling.activities", "Scaling decisions and their outcomes"),
		stalls:     counter("stalls", "New errors that stopped background work"),
		durations: map[string]metric.Float64Histogram{
			"reconcile": duration("reconcile", "The time taken by one background step"),
			"commit":    duration("commit", "The time taken by one write to the store"),
		},
	}
	return r, errors.Join(errs...)
}

// Event is a manager's OnEvent.
func (r *Recorder) Event(e fleetkit.Event) {
	ctx, name, label := context.Background(), attribute.String("name", e.Name), attribute.String
	count := func(c metric.Int64Counter, n int, labels ...attribute.KeyValue) {
		c.Add(ctx, int64(n), metric.WithAttributes(append(labels, name)...))
	}
	set := func(g metric.Int64Gauge, byState map[string]int) {
		for state, n := range byState {
			g.Record(ctx, int64(n), metric.WithAttributes(name, label("state", state)))
		}
	}
	progress := func(p fleetkit.Progress) {
		set(r.progress, map[string]int{"pending": p.Pending, "running": p.Running, "succeeded": p.Succeeded, "failed": p.Failed, "not-run": p.NotRun})
	}

	switch d := e.Detail.(type) {
	case fleetkit.CapacityChanged:
		set(r.capacity, map[string]int{"desired": d.Desired, "ready": d.Ready, "pending": d.Pending, "in-use": d.InUse})
	case fleetkit.LaunchFinished:
		count(r.launches, 1, label("zone", d.Zone), label("market", d.Market), label("outcome", outcome(d)))
		count(r.launched, d.Instances, label("zone", d.Zone), label("market", d.Market))
	case fleetkit.InstanceChanged:
		if d.Failed {
			count(r.failed, 1, label("zone", d.Zone))
		}
	case fleetkit.UnknownInstances:
		count(r.unknown, len(d.IDs))
	case fleetkit.SessionEnded:
		cause := "lost"
		if d.Expired {
			cause = "expired"
		}
		count(r.sessions, 1, label("cause", cause))
	case fleetkit.ExecutionStarted:
		progress(d.Progress)
	case fleetkit.NodeFinished:
		count(r.nodes, 1, label("state", d.State))
		if d.Execution != 0 {
			progress(d.Progress)
		}
	case fleetkit.ExecutionFinished:
		count(r.executions, 1, label("state", d.State))
		if d.Progress.Total > 0 { // a skipped tick says nothing of the run that it overlapped
			progress(d.Progress)
		}
	case fleetkit.ScalingActivity:
		count(r.scalings, 1, label("state", d.State))
	case fleetkit.Stalled:
		count(r.stalls, 1)
	}
}

func outcome(launch fleetkit.LaunchFinished) string {
	switch {
	case launch.Launched >= launch.Requested:
		return "full"
	case launch.Launched > 0:
		return "partial"
	default:
		return "failed"
	}
}

// Timing is a manager's OnTiming.
func (r *Recorder) Timing(t fleetkit.Timing) {
	if h, ok := r.durations[t.Operation]; ok {
		h.Record(context.Background(), t.Duration.Seconds(), metric.WithAttributes(attribute.String("manager", t.Manager), attribute.Bool("failed", t.Failed)))
	}
}
