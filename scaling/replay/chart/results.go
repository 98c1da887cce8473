package chart

import (
	"fmt"
	"io"
	"time"

	"github.com/fleetkit/fleetkit/scaling/replay"
)

// Write draws a replay of demand. In a long one each point stands for several
// minutes: their mean above, and their worst below, so that every unserved
// minute shows.
func Write(w io.Writer, result *replay.Result, format Format) error {
	f := figure{
		start: result.Start, learning: float64(result.Learning), missedLabel: "unserved",
		title:   fmt.Sprintf("%.3f%% of demand unserved, %.1f%% waste, %.0f launches a day", result.Unserved, result.Waste, result.LaunchesPerDay),
		caption: fmt.Sprintf("demand went unserved in %d of the %d minutes counted", result.ShortMinutes, len(result.Minutes)-result.Learning),
	}
	for _, m := range result.Minutes {
		f.demand, f.missed = append(f.demand, float64(m.Demand)), append(f.missed, float64(m.Unserved()))
		f.ready, f.paid = append(f.ready, float64(m.Ready)), append(f.paid, float64(m.Ready+m.Booting))
	}
	return f.write(w, format)
}

// WriteJobs draws a replay of jobs, with the longest waits below, and a line at
// the longest that is not late.
func WriteJobs(w io.Writer, result *replay.JobResult, format Format) error {
	f := figure{
		learning: result.Learning.Minutes(), limit: result.Within.Seconds(), missedLabel: "wait, s",
		title: fmt.Sprintf("%.2f%% of jobs waited over %v, %.1f%% waste, %d launches", result.Late, result.Within, result.Waste, result.Launches),
		caption: fmt.Sprintf("of the %d jobs counted, half waited up to %v, and 95%% up to %v",
			result.Jobs, result.MedianWait, result.P95Wait),
	}
	if len(result.Timeline) == 0 {
		return f.write(w, format)
	}
	f.start = result.Timeline[0].Time
	second := func(at time.Time) int { return int(at.Sub(f.start) / time.Second) }
	end := second(result.Timeline[len(result.Timeline)-1].Time)/60*60 + 60
	for _, list := range []*[]float64{&f.demand, &f.ready, &f.paid, &f.missed} {
		*list = make([]float64, end/60)
	}
	for i, s := range result.Timeline {
		until := end
		if i+1 < len(result.Timeline) {
			until = second(result.Timeline[i+1].Time)
		}
		for from := second(s.Time); from < until; from = from/60*60 + 60 {
			minute := from / 60
			part := float64(min(until, 60*minute+60)-from) / 60
			f.demand[minute] += part * float64(s.Busy+s.Waiting)
			f.ready[minute] += part * float64(s.Busy+s.Idle)
			f.paid[minute] += part * float64(s.Busy+s.Idle+s.Booting)
		}
	}
	for _, wait := range result.Waits {
		minute := second(wait.Asked) / 60
		f.missed[minute] = max(f.missed[minute], wait.Length.Seconds())
	}
	return f.write(w, format)
}
