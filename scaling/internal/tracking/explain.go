package tracking

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Explain describes the finding, as in "utilization 82% > 75% for 3 min".
func (w *Window) Explain() string {
	finding, _ := w.Assess()
	if finding == NoData {
		return "no recent data for " + w.Metric.Name
	}
	return w.describe(finding) + series.DelayText(time.Duration(w.delay)*units.Period)
}

func (w *Window) describe(finding Finding) string {
	text := func(value float64) string { return series.ValueText(w.Metric, value) }
	newest, _ := w.newest()
	if newest.ready == 0 && newest.value > 0 {
		return fmt.Sprintf("%s %s with no capacity ready", w.Metric.Name, text(newest.samples.Value(w.Statistic)))
	}
	now := w.Metric.Name + " " + text(newest.value)
	if w.Total {
		now += " per unit"
	}
	target, low := text(w.Target), text(w.Target*w.InRatio)
	switch {
	case finding == High:
		return fmt.Sprintf("%s > %s for %s", now, target, units.SpanText(w.OutWindow))
	case finding == Low:
		return fmt.Sprintf("%s < %s for %s", now, low, units.SpanText(w.InWindow))
	case newest.value > w.high:
		return fmt.Sprintf("%s > %s, but not yet for %s", now, target, units.SpanText(w.OutWindow))
	case w.DisableScaleIn:
		return fmt.Sprintf("%s ≤ %s, and scale-in is disabled", now, target)
	case newest.value < w.low:
		return fmt.Sprintf("%s < %s, but not yet for %s", now, low, units.SpanText(w.InWindow))
	}
	return fmt.Sprintf("%s is between %s and %s", now, low, target)
}
