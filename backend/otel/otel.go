package otel

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fleetkit/fleetkit"
)

// The values of Timing.Manager that have gauges.
const (
	fleetManager       = "fleet"
	associationManager = "association"
)

// Recorder records metrics. It is safe for concurrent use.
type Recorder struct {
	capacity, progress, stalled           metric.Int64Observable
	launches, launched, failed, unknown   metric.Int64Observable
	sessions, nodes, executions, scalings metric.Int64Observable
	stalls                                metric.Int64Observable
	waits                                 metric.Float64Histogram
	durations                             map[string]metric.Float64Histogram

	mu       sync.Mutex
	subjects map[string]*subject
}

// New creates the instruments on one of provider's meters.
func New(provider metric.MeterProvider) (*Recorder, error) {
	if provider == nil {
		return nil, fleetkit.Invalid("provider", "is required")
	}
	meter := provider.Meter("github.com/fleetkit/fleetkit")
	var (
		errs     []error
		observed []metric.Observable
	)
	gauge := func(name, description string) metric.Int64Observable {
		g, err := meter.Int64ObservableGauge("fleetkit."+name, metric.WithDescription(description))
		errs, observed = append(errs, err), append(observed, g)
		return g
	}
	counter := func(name, description string) metric.Int64Observable {
		c, err := meter.Int64ObservableCounter("fleetkit."+name, metric.WithDescription(description))
		errs, observed = append(errs, err), append(observed, c)
		return c
	}
	seconds := func(name, description string, buckets ...float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram("fleetkit."+name, metric.WithDescription(description), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(buckets...))
		errs = append(errs, err)
		return h
	}
	duration := func(operation, description string) metric.Float64Histogram {
		return seconds(operation+".duration", description, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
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
		stalled:    gauge("stalled", "1 while background work is stalled"),
		waits:      seconds("sessions.wait", "The time from asking for a session until it started", 0, 0.1, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600),
		subjects:   map[string]*subject{},
		durations: map[string]metric.Float64Histogram{
			"reconcile": duration("reconcile", "The time taken by one background step"),
			"commit":    duration("commit", "The time taken by one write to the store"),
		},
	}
	r.meet(r.subject(""), "") // for the stalls of a whole manager
	_, err := meter.RegisterCallback(r.observe, observed...)
	return r, errors.Join(append(errs, err)...)
}

// Event is a manager's OnEvent.
func (r *Recorder) Event(e fleetkit.Event) {
	label := attribute.String
	if d, ok := e.Detail.(fleetkit.SessionStarted); ok {
		r.waits.Record(context.Background(), d.Waited.Seconds(), metric.WithAttributes(label("name", e.Name)))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.subject(e.Name)
	progress := func(p fleetkit.Progress) {
		r.meet(s, associationManager)
		s.setByState(r.progress, map[string]int{"pending": p.Pending, "running": p.Running, "succeeded": p.Succeeded, "failed": p.Failed, "not-run": p.NotRun})
	}

	switch d := e.Detail.(type) {
	case fleetkit.CapacityChanged:
		r.meet(s, fleetManager)
		s.setByState(r.capacity, map[string]int{"desired": d.Desired, "ready": d.Ready, "pending": d.Pending, "in-use": d.InUse})
	case fleetkit.GroupDeleted:
		r.forget(s, fleetManager)
	case fleetkit.LaunchFinished:
		s.add(r.launches, 1, label("zone", d.Zone), label("market", d.Market), label("outcome", outcome(d)))
		s.add(r.launched, d.Instances, label("zone", d.Zone), label("market", d.Market))
	case fleetkit.InstanceChanged:
		failures := 0 // An instance's earlier changes start the series.
		if d.Failed {
			failures = 1
		}
		s.add(r.failed, failures, label("zone", d.Zone))
	case fleetkit.UnknownInstances:
		s.add(r.unknown, len(d.IDs))
	case fleetkit.SessionEnded:
		cause := "lost"
		if d.Expired {
			cause = "expired"
		}
		s.add(r.sessions, 1, label("cause", cause))
	case fleetkit.ExecutionStarted:
		progress(d.Progress)
	case fleetkit.NodeFinished:
		s.add(r.nodes, 1, label("state", d.State))
		if d.Execution != 0 {
			progress(d.Progress)
		}
	case fleetkit.ExecutionFinished:
		s.add(r.executions, 1, label("state", d.State))
		if d.Progress.Total > 0 { // a skipped tick says nothing of the run that it overlapped
			progress(d.Progress)
		}
	case fleetkit.AssociationDeleted:
		r.forget(s, associationManager)
	case fleetkit.ScalingActivity:
		s.add(r.scalings, 1, label("state", d.State))
	case fleetkit.Stalled:
		s.add(r.stalls, 1)
		s.find(r.stalled, label("source", d.Source)).value = 1
	case fleetkit.Recovered:
		s.find(r.stalled, label("source", d.Source)).value = 0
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
	r.mu.Lock()
	defer r.mu.Unlock()
	switch t.Operation {
	case "reconcile":
		r.meet(r.subject(t.Name), t.Manager)
	case "forget":
		r.forget(r.subject(t.Name), t.Manager)
	}
}
