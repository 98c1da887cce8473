package scaling

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// ownNamespace holds the metrics that come from the resource itself, and so
// need no backend.Metrics.
const ownNamespace = "fleetkit"

// Utilization is the percentage of a pool's ready capacity that is in use. With
// none ready it is 100 if anyone was refused or is waiting, and otherwise 0.
func Utilization() backend.Metric { return ownUtilization.metric() }

// Available is a pool's ready capacity that is not in use.
func Available() backend.Metric { return ownAvailable.metric() }

// Refusals is how many requests a pool refused for lack of capacity since the
// previous sample. It is zero, not absent, when there were none.
func Refusals() backend.Metric { return ownRefusals.metric() }

// InUse is a pool's capacity that sessions hold.
func InUse() backend.Metric { return ownInUse.metric() }

// Demand is a pool's sessions in use, waiting, or refused in the last minute.
func Demand() backend.Metric { return ownDemand.metric() }

// Ready is the resource's capacity that is serving or able to serve.
func Ready() backend.Metric { return ownReady.metric() }

// Pending is the resource's capacity that is launched and not ready yet.
func Pending() backend.Metric { return ownPending.metric() }

// Desired is the capacity that the resource is converging on.
func Desired() backend.Metric { return ownDesired.metric() }

// ownMetric is one of the resource's own metrics, or external.
type ownMetric uint8

const (
	external ownMetric = iota
	ownUtilization
	ownAvailable
	ownRefusals
	ownInUse
	ownDemand
	ownReady
	ownPending
	ownDesired
)

var ownNames = [...]string{"", "utilization", "available", "refusals", "in-use", "demand", "ready", "pending", "desired"}

func ownMetricOf(m backend.Metric) ownMetric {
	if m.Namespace != ownNamespace {
		return external
	}
	return ownMetric(max(slices.Index(ownNames[:], m.Name), 0))
}

func (m ownMetric) metric() backend.Metric {
	return backend.Metric{Namespace: ownNamespace, Name: ownNames[m]}
}

func (m ownMetric) needsSessions() bool { return m != external && m <= ownDemand }

// read returns the metric's value, or NaN. refused is negative when unknown.
func (m ownMetric) read(c *backend.Capacity, refused int64) float64 {
	if m.needsSessions() && !c.Sessions {
		return math.NaN()
	}
	switch m {
	case ownUtilization:
		if c.Ready > 0 {
			return 100 * float64(c.InUse) / float64(c.Ready)
		}
		if refused > 0 || c.Demand > 0 {
			return 100
		}
		return 0
	case ownAvailable:
		return float64(max(c.Ready-c.InUse, 0))
	case ownRefusals:
		if refused >= 0 {
			return float64(refused)
		}
	case ownInUse:
		return float64(c.InUse)
	case ownDemand:
		return float64(c.Demand)
	case ownReady:
		return float64(c.Ready)
	case ownPending:
		return float64(c.Pending)
	case ownDesired:
		return float64(c.Desired)
	}
	return math.NaN()
}

func validateMetric(m backend.Metric) error {
	switch {
	case m.Name == "":
		return fleetkit.Invalid("Metric.Name", "is required")
	case m.Namespace == ownNamespace && (ownMetricOf(m) == external || len(m.Labels) > 0):
		return fleetkit.Invalid("Metric", "the namespace %q holds only %s, without labels", ownNamespace, strings.Join(ownNames[1:], ", "))
	}
	return nil
}

// metricKey is the same for two metrics exactly if they name the same series.
func metricKey(m backend.Metric) string {
	key := fmt.Appendf(nil, "%q", m.Name)
	if m.Namespace != "" {
		key = fmt.Appendf(key, " in %q", m.Namespace)
	}
	for _, label := range slices.Sorted(maps.Keys(m.Labels)) {
		key = fmt.Appendf(key, " %q=%q", label, m.Labels[label])
	}
	return string(key)
}

func sameMetric(a, b backend.Metric) bool {
	return a.Name == b.Name && a.Namespace == b.Namespace &&
		len(a.Labels) == len(b.Labels) && (len(a.Labels) == 0 || maps.Equal(a.Labels, b.Labels))
}
