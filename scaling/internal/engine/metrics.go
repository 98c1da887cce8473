package engine

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// minSilence is the least time without a sample after which a metric is absent.
const minSilence = 15 * time.Minute

// source is a series that an alarm or a policy reads.
type source struct {
	*series.Series
	// maxSilence is how long it may go without a sample, or zero for any time.
	maxSilence time.Duration
}

// expectWithin notes a reader that needs a sample in each period.
func (s *source) expectWithin(period time.Duration) {
	s.maxSilence = max(s.maxSilence, minSilence, (1+units.ExtraPeriods)*period)
}

func findSource(sources []*source, metric backend.Metric) *source {
	for _, s := range sources {
		if series.Same(&s.Metric, &metric) {
			return s
		}
	}
	return nil
}

// source returns the metric's source, with the samples that it had in old.
func (e *Engine) source(metric backend.Metric, old []*source) *source {
	if s := findSource(e.sources, metric); s != nil {
		return s
	}
	s := findSource(old, metric)
	if s == nil {
		s = &source{Series: series.New(metric)}
	}
	s.Reuse()
	s.maxSilence = 0
	e.sources = append(e.sources, s)
	return s
}

// Query asks for the samples of a metric that were taken after a time.
type Query struct {
	Metric backend.Metric
	After  time.Time
}

// Metrics lists the series that must be supplied through [Engine.Record].
func (e *Engine) Metrics() (metrics []backend.Metric) {
	for _, s := range e.sources {
		if s.Own == series.External {
			metrics = append(metrics, s.Metric)
		}
	}
	return metrics
}

// Queries returns the samples to record before a decision at the given time.
func (e *Engine) Queries(now time.Time) (queries []Query) {
	at, c := units.At(now), e.cadence
	if c.advance(at) == noTick || !c.due(e.samplePeriod) {
		return nil
	}
	for _, s := range e.sources {
		if s.Own == series.External {
			queries = append(queries, Query{s.Metric, s.NeededAfter(at).Time()})
		}
	}
	return queries
}

// Record takes a sample of one of [Engine.Metrics], for the next decision.
func (e *Engine) Record(metric *backend.Metric, at time.Time, value float64) {
	for _, s := range e.sources {
		if s.Own == series.External && series.Same(&s.Metric, metric) {
			s.Add(units.At(at), value)
			return
		}
	}
}

// Absent reports whether a metric has had no sample for too long, and how long
// that is.
func (e *Engine) Absent(metric backend.Metric) (limit time.Duration, absent bool) {
	s := findSource(e.sources, metric)
	return s.maxSilence, s.maxSilence > 0 && s.Silence(e.now) >= s.maxSilence
}

// sample reads the resource's own metrics, and ends the tick of every series.
func (e *Engine) sample(called units.Instant) {
	refused := int64(-1)
	if e.refusals >= 0 {
		refused = e.capacity.Refusals - e.refusals
	}
	e.refusals = e.capacity.Refusals
	for _, s := range e.sources {
		if s.Own != series.External {
			s.Add(e.now, s.Own.Read(e.capacity, refused))
		}
		s.Tick(e.now, called)
	}
}

// evaluateAlarms reports whether any alarm changed state.
func (e *Engine) evaluateAlarms(now time.Time) (changed bool) {
	for i, a := range e.alarms {
		if !e.cadence.due(a.Interval()) {
			continue
		}
		from := a.State()
		a.Evaluate(e.now)
		if a.State() == from {
			continue
		}
		e.progress.Alarms[a.Name] = AlarmMark{State: a.State(), Since: now.UTC()}
		e.changed, changed = true, true
		if e.Journal != nil && !e.spec.Alarms[i].Muted {
			e.Journal.AlarmChanged(a, from)
		}
	}
	return changed
}
