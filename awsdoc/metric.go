package awsdoc

import (
	"slices"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

var statistics = map[string]scaling.Statistic{
	"Average": scaling.Average, "Minimum": scaling.Minimum, "Maximum": scaling.Maximum,
	"Sum": scaling.Sum, "SampleCount": scaling.SampleCount,
}

// poolMetrics are the metrics of AWS's pools that a resource measures itself,
// under their older and their current names.
var poolMetrics = map[string]func() backend.Metric{
	"CapacityUtilization": scaling.Utilization, "UserSessionsCapacityUtilization": scaling.Utilization,
	"AvailableCapacity": scaling.Available, "AvailableUserSessionCapacity": scaling.Available,
	"InUseCapacity": scaling.InUse, "ActiveUserSessionCapacity": scaling.InUse,
	"ActualCapacity": scaling.Ready, "ActualUserSessionCapacity": scaling.Ready,
	"PendingCapacity": scaling.Pending, "PendingUserSessionCapacity": scaling.Pending,
	"DesiredCapacity": scaling.Desired, "DesiredUserSessionCapacity": scaling.Desired,
	"InsufficientCapacityError": scaling.Refusals,
}

// metric reads the fields that name a CloudWatch metric.
func (r *reader) metric(v *value) backend.Metric {
	m := backend.Metric{Namespace: v.Get("Namespace").Text(), Name: v.Get("MetricName").Required().Text()}
	for _, dimension := range v.Get("Dimensions").Entries() {
		m.Labels = put(m.Labels, dimension.Get("Name"), dimension.Get("Value").Required())
	}
	r.awsOnly(v, "Unit")
	if own := poolMetrics[m.Name]; own != nil && slices.Contains([]string{"AWS/WorkSpaces", "AWS/AppStream", ""}, m.Namespace) {
		return own()
	}
	return m
}

// predefinedMetric reads a metric that AWS finds from the resource. Except for
// a pool's utilization, the host's source must do the same.
func predefinedMetric(v *value, resourceID string) backend.Metric {
	m := backend.Metric{Name: v.Get("PredefinedMetricType").Required().Text()}
	label := v.Get("ResourceLabel").Text()
	switch {
	case slices.Contains([]string{
		"WorkSpacesAverageCapacityUtilization", "WorkSpacesAverageUserSessionsCapacityUtilization", "AppStreamAverageCapacityUtilization",
	}, m.Name):
		return scaling.Utilization()
	case label != "":
		m.Labels = map[string]string{"ResourceLabel": label}
	case resourceID != "":
		m.Labels = map[string]string{"ResourceId": resourceID}
	}
	return m
}
