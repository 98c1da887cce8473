package series

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// ownNamespace holds the metrics that come from the resource itself, and so
// need no backend.Metrics.
const ownNamespace = "fleetkit"

// Own is one of the resource's own metrics, or External.
type Own uint8

// The metrics, which package scaling describes.
const (
	External Own = iota
	Utilization
	Available
	Refusals
	InUse
	Demand
	Ready
	Pending
	Desired
)

var ownNames = [...]string{"", "utilization", "available", "refusals", "in-use", "demand", "ready", "pending", "desired"}

// OwnOf returns which of the resource's own metrics m is.
func OwnOf(m backend.Metric) Own {
	if m.Namespace != ownNamespace {
		return External
	}
	return Own(max(slices.Index(ownNames[:], m.Name), 0))
}

// Metric returns the name of the series.
func (m Own) Metric() backend.Metric {
	return backend.Metric{Namespace: ownNamespace, Name: ownNames[m]}
}

// NeedsSessions reports whether only a pool has the metric.
func (m Own) NeedsSessions() bool { return m != External && m <= Demand }

// Read returns the metric's value, or NaN. refused is negative when unknown.
func (m Own) Read(c *backend.Capacity, refused int64) float64 {
	if m.NeedsSessions() && !c.Sessions {
		return math.NaN()
	}
	switch m {
	case Utilization:
		if c.Ready > 0 {
			return 100 * float64(c.InUse) / float64(c.Ready)
		}
		if refused > 0 || c.Demand > 0 {
			return 100
		}
		return 0
	case Available:
		return float64(max(c.Ready-c.InUse, 0))
	case Refusals:
		if refused >= 0 {
			return float64(refused)
		}
	case InUse:
		return float64(c.InUse)
	case Demand:
		return float64(c.Demand)
	case Ready:
		return float64(c.Ready)
	case Pending:
		return float64(c.Pending)
	case Desired:
		return float64(c.Desired)
	}
	return math.NaN()
}

// Validate reports a metric that cannot name a series.
func Validate(m backend.Metric) error {
	known := m.Namespace != ownNamespace || OwnOf(m) != External && len(m.Labels) == 0
	return cmp.Or(
		check.That(m.Name != "", "Metric.Name", "is required"),
		check.That(known, "Metric", "the namespace %q holds only %s, without labels", ownNamespace, strings.Join(ownNames[1:], ", ")),
	)
}

// Key is the same for two metrics exactly if they name the same series.
func Key(m backend.Metric) string {
	key := fmt.Appendf(nil, "%q", m.Name)
	if m.Namespace != "" {
		key = fmt.Appendf(key, " in %q", m.Namespace)
	}
	for _, label := range slices.Sorted(maps.Keys(m.Labels)) {
		key = fmt.Appendf(key, " %q=%q", label, m.Labels[label])
	}
	return string(key)
}

// Same reports whether two metrics name the same series.
func Same(a, b *backend.Metric) bool {
	return a.Name == b.Name && a.Namespace == b.Namespace &&
		len(a.Labels) == len(b.Labels) && (len(a.Labels) == 0 || maps.Equal(a.Labels, b.Labels))
}

// ValueText writes a metric's value to at most two decimals, or three
// significant digits if it is small.
func ValueText(m backend.Metric, value float64) string {
	text := strconv.FormatFloat(value, 'g', 3, 64)
	if value >= 1 || value <= -1 {
		text = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 2, 64), "0"), ".")
	}
	if OwnOf(m) == Utilization {
		text += "%"
	}
	return text
}

// DelayText is what follows a description of a metric that arrives late.
func DelayText(delay time.Duration) string {
	if delay == 0 {
		return ""
	}
	return " (reported " + units.SpanText(delay) + " late)"
}
