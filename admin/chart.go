package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/fleet"
)

// The chart is drawn in units of one column by a hundredth of its height, and
// stretched to fit.
const chartColumns = 240

// chart holds the SVG paths of a group's recent past.
type chart struct {
	Span time.Duration
	// Top is the capacity, and LongestWait the wait, at the top of their axes.
	Top, Half   int
	LongestWait time.Duration
	// Booting is drawn on top of Ready.
	Ready, Booting, Demand, Waits string
}

// newChart draws samples, of which the last is the present. A group that is
// younger than the span fills the chart all the same.
func newChart(samples []fleet.Sample, span time.Duration) chart {
	end := samples[len(samples)-1].Time
	c := chart{Span: min(span, max(end.Sub(samples[0].Time)*11/10, 2*time.Minute)), Top: 2}
	columnOf := func(t time.Time) int { return max(chartColumns-1-int(end.Sub(t)*chartColumns/c.Span), 0) }

	// A sample holds for the time before it. A column shows the highest in it.
	var columns [chartColumns]fleet.Sample
	from := 0
	for _, s := range samples {
		to := min(columnOf(s.Time), chartColumns-1)
		for i := min(from, to); i <= to; i++ {
			column := &columns[i]
			if s.Ready+s.Pending >= column.Ready+column.Pending {
				column.Ready, column.Pending = s.Ready, s.Pending
			}
			column.Demand = max(column.Demand, s.Demand)
		}
		columns[to].LongestWait = max(columns[to].LongestWait, s.LongestWait)
		c.Top, c.LongestWait = max(c.Top, s.Ready+s.Pending+1, s.Demand+1), max(c.LongestWait, s.LongestWait)
		from = to + 1
	}
	c.Top += c.Top % 2
	c.Half = c.Top / 2

	steps := func(top float64, value func(fleet.Sample) float64) string {
		var path strings.Builder
		for i, column := range columns {
			if i == 0 || value(column) != value(columns[i-1]) {
				fmt.Fprintf(&path, "H%dV%.1f", i, 100-100*value(column)/top)
			}
		}
		return fmt.Sprintf("M0 100%sH%d", &path, chartColumns)
	}
	c.Ready = steps(float64(c.Top), func(s fleet.Sample) float64 { return float64(s.Ready) }) + "V100Z"
	c.Booting = steps(float64(c.Top), func(s fleet.Sample) float64 { return float64(s.Ready + s.Pending) }) + "V100Z"
	c.Demand = steps(float64(c.Top), func(s fleet.Sample) float64 { return float64(s.Demand) })
	c.Waits = steps(max(c.LongestWait.Seconds(), 1), func(s fleet.Sample) float64 { return s.LongestWait.Seconds() }) + "V100Z"
	return c
}
