package memory

import (
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// metricRetention is how long samples are kept.
const metricRetention = 15 * 24 * time.Hour

// Metrics is a [backend.Metrics] whose series a test writes. A query matches
// the series that have its namespace, its name and at least its labels. Each
// series keeps 15 days of samples, and none is visible before its time.
type Metrics struct {
	w      *World
	byName map[metricName][]*series
}

var _ backend.Metrics = (*Metrics)(nil)

type metricName struct{ namespace, name string }

type series struct {
	labels  map[string]string
	samples []backend.Sample // oldest first

	// A generator, if any, is next to be sampled at next.
	generate func(time.Time) float64
	next     time.Time
	every    time.Duration
}

// Record adds a sample taken now.
func (m *Metrics) Record(metric backend.Metric, value float64) {
	m.Add(metric, backend.Sample{Time: m.w.Clock.Now(), Value: value})
}

// Add adds samples taken at any time, in any order.
func (m *Metrics) Add(metric backend.Metric, samples ...backend.Sample) {
	defer m.w.lock()()
	s := m.series(metric)
	s.catchUp(m.w.now)
	for _, sample := range samples {
		s.add(sample)
	}
}

// Set samples the value now and then once a minute, until the next Set or
// Generate.
func (m *Metrics) Set(metric backend.Metric, value float64) {
	m.Generate(metric, time.Minute, func(time.Time) float64 { return value })
}

// Generate samples a function of time now and then at each interval, until the
// next Set or Generate. The function is called late, when someone looks, and
// must not call the world. A nil function, or an interval that is not
// positive, ends the sampling.
func (m *Metrics) Generate(metric backend.Metric, every time.Duration, value func(time.Time) float64) {
	defer m.w.lock()()
	s := m.series(metric)
	s.catchUp(m.w.now)
	s.generate, s.every, s.next = value, every, m.w.now
}

// Samples implements [backend.Metrics].
func (m *Metrics) Samples(ctx context.Context, metric backend.Metric, from, to time.Time) ([]backend.Sample, error) {
	return serve(ctx, m.w, &Call{Op: OpSamples, Subjects: []string{metric.Name}}, func() (found []backend.Sample, _ error) {
		for _, s := range m.byName[metricName{metric.Namespace, metric.Name}] {
			if !s.matches(metric.Labels) {
				continue
			}
			s.catchUp(m.w.now)
			first, end := s.after(from), min(s.after(to), s.after(m.w.now))
			if first >= end {
				continue
			}
			if found != nil {
				return nil, refuse("metric %q matches several series", metric.Name)
			}
			found = slices.Clone(s.samples[first:end])
		}
		return found, nil
	})
}

func (m *Metrics) series(metric backend.Metric) *series {
	name := metricName{metric.Namespace, metric.Name}
	for _, s := range m.byName[name] {
		if maps.Equal(s.labels, metric.Labels) {
			return s
		}
	}
	s := &series{labels: maps.Clone(metric.Labels)}
	m.byName[name] = append(m.byName[name], s)
	return s
}

func (s *series) matches(labels map[string]string) bool {
	for label, value := range labels {
		if s.labels[label] != value {
			return false
		}
	}
	return true
}

// after returns the index of the first sample taken after t.
func (s *series) after(t time.Time) int {
	return sort.Search(len(s.samples), func(i int) bool { return s.samples[i].Time.After(t) })
}

// add inserts a sample, replacing any taken at the same time.
func (s *series) add(sample backend.Sample) {
	i := s.after(sample.Time)
	if i > 0 && s.samples[i-1].Time.Equal(sample.Time) {
		s.samples[i-1] = sample
		return
	}
	s.samples = slices.Insert(s.samples, i, sample)
}

// catchUp samples the generator up to now, and drops what is too old.
func (s *series) catchUp(now time.Time) {
	for ; s.generate != nil && s.every > 0 && !s.next.After(now); s.next = s.next.Add(s.every) {
		s.add(backend.Sample{Time: s.next, Value: s.generate(s.next)})
	}
	s.samples = s.samples[s.after(now.Add(-metricRetention)):]
}
