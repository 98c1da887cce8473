package replay

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Result is what a replay did. Its figures leave out the learning period.
type Result struct {
	// Start is when the first minute begins.
	Start time.Time
	// Minutes has an entry for each minute of the trace.
	Minutes []Minute
	// Learning is how many of the first minutes the figures leave out.
	Learning int
	// Metrics lists the outside metrics that were made from the trace, and
	// FullLoad is the load that counted as one session of demand.
	Metrics  []backend.Metric
	FullLoad float64

	// Unserved is the demand that found no slot, and Waste the capacity that
	// was idle or booting, each as a percentage of all demand. With no demand
	// at all, both are zero.
	Unserved, Waste float64
	// ShortMinutes counts the minutes in which any demand went unserved.
	ShortMinutes int
	// InstanceHours is the time paid for, and Cost its price.
	InstanceHours, Cost float64
	// Launches counts the instances asked for, those cancelled in boot included.
	Launches       int
	LaunchesPerDay float64
}

// Minute is one minute of a replay. All but Launched are in sessions.
type Minute struct {
	Demand, Ready, Booting int
	// Desired is as decided at the end of the minute.
	Desired int
	// Launched is how many instances were asked for at the end of the minute.
	Launched int
}

// Unserved returns the demand that found no slot.
func (m Minute) Unserved() int { return max(m.Demand-m.Ready, 0) }

func (r *Result) total(slots int, price float64) {
	counted := r.Minutes[r.Learning:]
	var demand, unserved, paid int64
	for _, m := range counted {
		demand += int64(m.Demand)
		unserved += int64(m.Unserved())
		paid += int64(m.Ready + m.Booting)
		r.ShortMinutes += min(m.Unserved(), 1)
		r.Launches += m.Launched
	}
	if demand > 0 {
		r.Unserved = 100 * float64(unserved) / float64(demand)
		r.Waste = 100 * float64(paid-(demand-unserved)) / float64(demand)
	}
	r.InstanceHours = float64(paid) / float64(slots) / 60
	r.Cost = r.InstanceHours * price
	r.LaunchesPerDay = float64(r.Launches) * day.Minutes() / float64(len(counted))
}

// WriteTimeline writes CSV with a header and a row for each minute:
// time,demand,ready,booting,desired.
func (r *Result) WriteTimeline(w io.Writer) error {
	out := bufio.NewWriter(w)
	_, _ = out.WriteString("time,demand,ready,booting,desired\n") // Flush reports any error
	for t, m := range r.Minutes {
		at := r.Start.Add(time.Duration(t) * time.Minute).Format(time.RFC3339)
		_, _ = fmt.Fprintf(out, "%s,%d,%d,%d,%d\n", at, m.Demand, m.Ready, m.Booting, m.Desired)
	}
	return out.Flush()
}
