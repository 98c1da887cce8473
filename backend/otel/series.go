package otel

import (
	"context"
	"maps"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// countersLinger is how long the counters of something deleted are still
// exported, so that their last increase is collected.
const countersLinger = 10 * time.Minute

// subject holds the series of one name. The Recorder keeps them itself, and
// exports them as observations, because an SDK never drops a recorded series.
type subject struct {
	name     string
	series   map[seriesKey]*series
	managers map[string]bool // that have something of this name
	expires  time.Time       // set once none has
}

type seriesKey struct {
	instrument metric.Int64Observable
	labels     attribute.Distinct
}

type series struct {
	labels metric.ObserveOption
	value  int64
}

// subject finds or makes that of a name. The caller holds the mutex.
func (r *Recorder) subject(name string) *subject {
	if r.subjects[name] == nil {
		r.subjects[name] = &subject{name: name, series: map[seriesKey]*series{}, managers: map[string]bool{}}
	}
	return r.subjects[name]
}

func (s *subject) find(instrument metric.Int64Observable, labels ...attribute.KeyValue) *series {
	set := attribute.NewSet(append(labels, attribute.String("name", s.name))...)
	key := seriesKey{instrument, set.Equivalent()}
	if s.series[key] == nil {
		s.series[key] = &series{labels: metric.WithAttributeSet(set)}
	}
	return s.series[key]
}

func (s *subject) add(counter metric.Int64Observable, n int, labels ...attribute.KeyValue) {
	s.find(counter, labels...).value += int64(n)
}

func (s *subject) setByState(gauge metric.Int64Observable, values map[string]int) {
	for state, n := range values {
		s.find(gauge, attribute.String("state", state)).value = int64(n)
	}
}

// meet starts a name's alert counters at 0, since a query for their increase
// misses the first value of a series.
func (r *Recorder) meet(s *subject, manager string) {
	if s.managers[manager] {
		return
	}
	s.managers[manager], s.expires = true, time.Time{}
	s.add(r.stalls, 0)
	switch manager {
	case fleetManager:
		s.add(r.unknown, 0)
	case associationManager:
		for _, state := range []string{"failed", "incomplete"} {
			s.add(r.executions, 0, attribute.String("state", state))
		}
	}
}

// forget drops the gauges of something that was deleted, and later its counters.
func (r *Recorder) forget(s *subject, manager string) {
	gauge := map[string]metric.Int64Observable{fleetManager: r.capacity, associationManager: r.progress}[manager]
	delete(s.managers, manager)
	last := len(s.managers) == 0
	maps.DeleteFunc(s.series, func(key seriesKey, _ *series) bool {
		return key.instrument == gauge || last && key.instrument == r.stalled
	})
	if last {
		s.expires = time.Now().Add(countersLinger)
	}
}

func (r *Recorder) observe(_ context.Context, observer metric.Observer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(r.subjects, func(_ string, s *subject) bool { return !s.expires.IsZero() && now.After(s.expires) })
	for _, s := range r.subjects {
		for key, series := range s.series {
			observer.ObserveInt64(key.instrument, series.value, series.labels)
		}
	}
	return nil
}
