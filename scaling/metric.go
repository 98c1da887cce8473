package scaling

import (
	"strconv"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
)

// Utilization is the percentage of a pool's ready capacity that is in use. With
// none ready it is 100 if anyone was refused or is waiting, and otherwise 0.
func Utilization() backend.Metric { return series.Utilization.Metric() }

// Available is a pool's ready capacity that is not in use.
func Available() backend.Metric { return series.Available.Metric() }

// Refusals is how many requests a pool refused for lack of capacity since the
// previous sample. It is zero, not absent, when there were none.
func Refusals() backend.Metric { return series.Refusals.Metric() }

// InUse is a pool's capacity that sessions hold.
func InUse() backend.Metric { return series.InUse.Metric() }

// Demand is a pool's sessions in use, waiting, or refused in the last minute.
func Demand() backend.Metric { return series.Demand.Metric() }

// Ready is the resource's capacity that is serving or able to serve.
func Ready() backend.Metric { return series.Ready.Metric() }

// Pending is the resource's capacity that is launched and not ready yet.
func Pending() backend.Metric { return series.Pending.Metric() }

// Desired is the capacity that the resource is converging on.
func Desired() backend.Metric { return series.Desired.Metric() }

// Statistic reduces the samples of one period to a datapoint. The zero value
// means [Average].
type Statistic string

// The statistics, besides [Percentile].
const (
	Average     Statistic = "average"
	Minimum     Statistic = "minimum"
	Maximum     Statistic = "maximum"
	Sum         Statistic = "sum"
	SampleCount Statistic = "sample-count"
)

// Percentile returns the nearest-rank percentile p, from 0 to 100, which is
// written as in "p99.9".
func Percentile(p float64) Statistic { return Statistic("p" + strconv.FormatFloat(p, 'f', -1, 64)) }
