package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Config configures a [Metrics].
type Config struct {
	// Client is required. It holds the address and any authentication.
	Client api.Client
	// Queries maps metric names, with any namespace joined on, to PromQL
	// expressions. Such a metric's labels choose among the series that its
	// expression returns. An expression over a series that has gone quiet repeats
	// the last value for up to the server's lookback, 5 minutes by default; a raw
	// read does not.
	Queries map[string]string
	// Step is how often Queries are evaluated, in whole milliseconds. The
	// default is a minute.
	Step time.Duration
}

// Metrics is a [backend.Metrics] on a Prometheus server.
type Metrics struct {
	api     v1.API
	queries map[string]string
	step    time.Duration
}

var _ backend.Metrics = (*Metrics)(nil)

// New checks the configuration. It makes no call.
func New(cfg Config) (*Metrics, error) {
	if cfg.Client == nil {
		return nil, fleetkit.Invalid("Client", "is required")
	}
	if cfg.Step < 0 || cfg.Step%time.Millisecond != 0 {
		return nil, fleetkit.Invalid("Step", "must be a positive number of milliseconds")
	}
	for name, query := range cfg.Queries {
		if strings.TrimSpace(query) == "" {
			return nil, fleetkit.Invalid(fmt.Sprintf("Queries[%q]", name), "is empty")
		}
	}
	return &Metrics{v1.NewAPI(cfg.Client), maps.Clone(cfg.Queries), cmp.Or(cfg.Step, time.Minute)}, nil
}

// Samples implements [backend.Metrics]. An answer that comes with a warning may
// be incomplete, and is an error. A "PromQL info" note is no such warning.
// Several series, or a query that the server refuses, is an error that wraps
// [backend.ErrPermanent].
func (m *Metrics) Samples(ctx context.Context, metric backend.Metric, from, to time.Time) ([]backend.Sample, error) {
	if metric.Name == "" {
		return nil, fmt.Errorf("%w: %w", fleetkit.Invalid("Name", "is required"), backend.ErrPermanent)
	}
	if !to.After(from) {
		return nil, nil
	}
	name := metric.Name
	if metric.Namespace != "" {
		name = metric.Namespace + "_" + name
	}
	var (
		streams model.Matrix
		err     error
	)
	if query, ok := m.queries[name]; ok {
		streams, err = m.evaluate(ctx, query, from, to)
		streams = slices.DeleteFunc(streams, func(s *model.SampleStream) bool { return !hasLabels(s.Metric, metric.Labels) })
	} else {
		// Prometheus keeps milliseconds, and its versions disagree on whether a
		// range includes its start. So ask for a little more, and trim.
		query := fmt.Sprintf("%s[%dms]", selector(name, metric.Labels), to.UnixMilli()-from.UnixMilli()+1)
		streams, err = matrix(m.api.Query(ctx, query, to.Truncate(time.Millisecond)))
	}
	var samples []backend.Sample
	if err == nil {
		samples, err = oneSeries(streams, from, to)
	}
	if err != nil {
		return nil, fmt.Errorf("metric %q: %w", name, err)
	}
	return samples, nil
}

// maxSteps keeps a range query within the server's limit of 11,000 points.
const maxSteps = 10_000

// evaluate runs an expression at each multiple of the step in the range, so
// that overlapping reads agree.
func (m *Metrics) evaluate(ctx context.Context, query string, from, to time.Time) (model.Matrix, error) {
	var all model.Matrix
	for start := from.Truncate(m.step).Add(m.step); !start.After(to); {
		steps := min(to.Sub(start)/m.step, maxSteps)
		end := start.Add(steps * m.step) //nolint:durationcheck // steps is a count
		part, err := matrix(m.api.QueryRange(ctx, query, v1.Range{Start: start, End: end, Step: m.step}))
		if err != nil {
			return nil, err
		}
		all, start = append(all, part...), end.Add(m.step)
	}
	return all, nil
}

// selector matches a name and labels exactly. PromQL strings escape as Go's do.
func selector(name string, labels map[string]string) string {
	matchers := []string{model.MetricNameLabel + "=" + strconv.Quote(name)}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		value := strconv.Quote(labels[label])
		if !model.LegacyValidation.IsValidLabelName(label) {
			label = strconv.Quote(label) // Prometheus 3 reads this; earlier ones refuse it
		}
		matchers = append(matchers, label+"="+value)
	}
	return "{" + strings.Join(matchers, ",") + "}"
}

func hasLabels(series model.Metric, labels map[string]string) bool {
	for label, value := range labels {
		if string(series[model.LabelName(label)]) != value {
			return false
		}
	}
	return true
}

func matrix(value model.Value, warnings v1.Warnings, _ v1.Infos, err error) (model.Matrix, error) {
	if refusal, ok := errors.AsType[*v1.Error](err); ok && refusal.Type == v1.ErrBadData {
		return nil, fmt.Errorf("%w: %w", err, backend.ErrPermanent)
	}
	if err != nil {
		return nil, err
	}
	// Some versions list advice on style, such as a counter's name, with the warnings.
	warnings = slices.DeleteFunc(warnings, func(w string) bool { return strings.HasPrefix(w, "PromQL info:") })
	if len(warnings) > 0 {
		return nil, fmt.Errorf("the answer may be incomplete: %s", strings.Join(warnings, "; "))
	}
	streams, ok := value.(model.Matrix)
	if !ok {
		return nil, fmt.Errorf("the answer is a %T, not a matrix", value)
	}
	return streams, nil
}

// oneSeries returns the finite samples in the range. The streams that have any
// sample there must all be parts of one series.
func oneSeries(streams model.Matrix, from, to time.Time) ([]backend.Sample, error) {
	var (
		samples []backend.Sample
		first   *model.SampleStream
	)
	for _, s := range streams {
		points := slices.DeleteFunc(s.Values, func(p model.SamplePair) bool {
			return !p.Timestamp.Time().After(from) || p.Timestamp.Time().After(to)
		})
		if len(points) == 0 {
			continue
		}
		first = cmp.Or(first, s)
		if !first.Metric.Equal(s.Metric) {
			return nil, fmt.Errorf("it matches several series, such as %v and %v: %w", first.Metric, s.Metric, backend.ErrPermanent)
		}
		for _, p := range points {
			if v := float64(p.Value); !math.IsNaN(v) && !math.IsInf(v, 0) {
				samples = append(samples, backend.Sample{Time: p.Timestamp.Time().UTC(), Value: v})
			}
		}
	}
	return samples, nil
}
