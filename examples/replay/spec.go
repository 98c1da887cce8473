package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

// readSpec joins the documents and the flags into one spec.
func readSpec(documents []string) (scaling.Spec, error) {
	spec, err := readDocuments(documents)
	if err != nil {
		return spec, err
	}
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })

	bounded := spec.Max > 0 || spec.ZeroMax
	if given["min"] || !bounded {
		spec.Min = *minFlag
	}
	if given["max"] || !bounded {
		spec.Max, spec.ZeroMax = *maxFlag, true
	}
	switch {
	case given["served"]:
		spec.Policies = append(spec.Policies, scaling.ServiceLevel{Served: *served})
	case len(documents) == 0:
		fmt.Fprintln(os.Stderr, "no documents and no -served: tracking 75% utilization")
		spec.Policies = []scaling.Policy{scaling.Tracking{Target: 75}}
	case len(spec.Policies) == 0:
		fmt.Fprintln(os.Stderr, "the documents hold no policy: only the bounds will change capacity")
	}
	return spec, nil
}

func readDocuments(documents []string) (scaling.Spec, error) {
	if len(documents) == 0 {
		return scaling.Spec{}, nil
	}
	for _, name := range documents {
		if strings.HasPrefix(name, "-") {
			return scaling.Spec{}, cli.BadInput("%s: flags go before the documents", name)
		}
	}
	specs, err := awsdoc.ReadFiles(documents...)
	if err != nil {
		return scaling.Spec{}, cli.BadInput("%w", err)
	}
	for _, note := range specs.NotApplied {
		fmt.Fprintln(os.Stderr, note)
	}
	if len(specs.Scaling) != 1 {
		var names []string
		for _, spec := range specs.Scaling {
			names = append(names, spec.Resource)
		}
		return scaling.Spec{}, cli.BadInput("the documents must scale one resource, and they scale %d: %q", len(names), names)
	}
	return specs.Scaling[0], nil
}

// warnOfIdleSchedules names the actions that start after the trace or end before it.
func warnOfIdleSchedules(spec scaling.Spec, trace replay.Trace) {
	end := trace.Start.Add(time.Duration(len(trace.Demand)) * time.Minute)
	for _, action := range spec.Schedules {
		if action.StartTime.After(end) || !action.EndTime.IsZero() && action.EndTime.Before(trace.Start) {
			fmt.Fprintf(os.Stderr, "schedule %q never fires: its StartTime or EndTime leaves out the trace\n", action.Name)
		}
	}
}
