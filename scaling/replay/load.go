package replay

import (
	"cmp"
	"math"
	"reflect"
	"regexp"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

var percentMetric = regexp.MustCompile(`(?i)utili[sz]ation|percent|^cpu$`)

// load makes samples of a spec's outside metrics, from a trace of the total load.
type load struct {
	metrics []loadMetric
	// full is the load that fills one unit of capacity.
	full float64
	// percentBase is the load on one unit of capacity at which a percentage reads 100.
	percentBase float64
}

type loadMetric struct {
	backend.Metric
	// total says that the metric is the load itself, and percent that it stops at 100.
	total, percent bool
}

func newLoad(spec scaling.Spec, metrics []backend.Metric, full float64) (load, error) {
	l, counted := load{full: full, percentBase: 100}, false
	for _, metric := range metrics {
		policy, tracked := trackerOf(spec, metric)
		m := loadMetric{Metric: metric, total: policy.Total, percent: !policy.Total && percentMetric.MatchString(metric.Name)}
		switch {
		case m.percent:
		case tracked:
			l.full = cmp.Or(l.full, policy.Target)
		case full == 0:
			return l, fleetkit.Invalid("Metric", "%q is no percentage and is not tracked, so it may not fall as capacity grows; "+
				"if it does, set the full-load option to the most that one instance can take", metric.Name)
		}
		l.metrics, counted = append(l.metrics, m), counted || !m.percent
	}
	switch {
	case counted: // The trace is in that metric's unit, so a percentage is of a full load.
		l.percentBase = l.full
	case len(metrics) > 0:
		l.full = cmp.Or(l.full, 100)
	}
	l.full = cmp.Or(l.full, 1)
	return l, nil
}

func trackerOf(spec scaling.Spec, metric backend.Metric) (scaling.Tracking, bool) {
	for _, policy := range spec.Policies {
		if during, ok := policy.(scaling.During); ok {
			policy = during.Policy
		}
		if tracking, ok := policy.(scaling.Tracking); ok && reflect.DeepEqual(tracking.Metric, metric) {
			return tracking, true
		}
	}
	return scaling.Tracking{}, false
}

// demand returns the capacity that a load fills.
func (l load) demand(total int) int { return int(min(math.Ceil(float64(total)/l.full), maxSessions)) }

// record gives the engine each metric's value when ready capacity shares the load.
func (l load) record(engine *scaling.Engine, at time.Time, total, ready int) {
	for _, m := range l.metrics {
		value := float64(total)
		if !m.total {
			value /= float64(max(ready, 1))
		}
		if m.percent {
			value = min(value*(100/l.percentBase), 100)
		}
		engine.Record(m.Metric, backend.Sample{Time: at, Value: value})
	}
}
