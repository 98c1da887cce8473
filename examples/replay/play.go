package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
	"github.com/fleetkit/fleetkit/scaling/replay/chart"
)

func playJobs(plays []play, jobs []replay.Job, opts replay.Options, format chart.Format) error {
	return playEach(plays, func(spec scaling.Spec) (output, error) {
		r, err := replay.RunJobs(spec, jobs, opts)
		if err != nil {
			return output{}, err
		}
		fmt.Printf("played     %d jobs from %s; the figures leave out the first %v\n", len(jobs), jobs[0].Start.Format(time.RFC3339), r.Learning)
		fmt.Printf("waits      median %v, 95th percentile %v, longest %v\n", r.MedianWait, r.P95Wait, r.LongestWait)
		fmt.Printf("late       %.2f%% of %d jobs waited over %v\n", r.Late, r.Jobs, r.Within)
		if r.NeverStarted > 0 {
			fmt.Printf("unserved   %d of them never started\n", r.NeverStarted)
		}
		fmt.Printf("waste      %.2f%% of busy time, idle or booting\n", r.Waste)
		printCost(r.InstanceHours, r.Cost)
		fmt.Printf("launches   %d, or %.2f a job\n", r.Launches, float64(r.Launches)/float64(r.Jobs))
		return output{r.WriteTimeline, func(w io.Writer) error { return chart.WriteJobs(w, r, format) }}, nil
	})
}

func playCurve(plays []play, trace replay.Trace, opts replay.Options, format chart.Format) error {
	if slices.Max(trace.Demand) <= 1 {
		fmt.Fprintln(os.Stderr, "rounded to whole numbers, the trace is never above 1; -scale multiplies it first")
	}
	return playEach(plays, func(spec scaling.Spec) (output, error) {
		r, err := replay.Run(spec, trace, opts)
		if err != nil {
			return output{}, err
		}
		for _, metric := range r.Metrics {
			fmt.Fprintf(os.Stderr, "the trace is the total load of %s, and %v of it fills an instance\n", metric.Name, r.FullLoad)
		}
		fmt.Printf("played     %d minutes from %s; the figures leave out the first %d\n", len(r.Minutes), r.Start.Format(time.RFC3339), r.Learning)
		fmt.Printf("unserved   %.4f%% of demand, in %d minutes\n", r.Unserved, r.ShortMinutes)
		fmt.Printf("waste      %.4f%% of demand, idle or booting\n", r.Waste)
		printCost(r.InstanceHours, r.Cost)
		fmt.Printf("launches   %d, or %.0f a day\n", r.Launches, r.LaunchesPerDay)
		return output{r.WriteTimeline, func(w io.Writer) error { return chart.Write(w, r, format) }}, nil
	})
}

// output writes the files of one replay.
type output struct{ timeline, chart func(io.Writer) error }

// playEach plays each spec, and saves the files of the first.
func playEach(plays []play, run func(scaling.Spec) (output, error)) error {
	var outputs []output
	for _, p := range plays {
		if len(plays) > 1 {
			fmt.Printf("== %s\n", p.name)
		}
		out, err := run(p.spec)
		if err != nil {
			return err
		}
		outputs = append(outputs, out)
	}
	return errors.Join(save(*timeline, outputs[0].timeline), save(*chartFile, outputs[0].chart))
}

func printCost(instanceHours, cost float64) {
	fmt.Printf("paid for   %.1f instance-hours\n", instanceHours)
	if *price > 0 {
		fmt.Printf("cost       %.2f\n", cost)
	}
}

// save writes a file, if one was asked for.
func save(name string, write func(io.Writer) error) error {
	if name == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(name, content.Bytes(), 0o666)
}
