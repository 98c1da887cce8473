package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

// play is a spec, and the name of the policy that a flag added to it.
type play struct {
	name string
	spec scaling.Spec
}

// readSpecs joins the documents and the flags into one spec, or into two to compare.
func readSpecs(documents []string) (plays []play, err error) {
	spec, err := readDocuments(documents)
	if err != nil {
		return nil, err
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
	with := func(name string, policy scaling.Policy) play {
		extended := spec
		extended.Policies = append(slices.Clip(spec.Policies), policy)
		return play{name, extended}
	}
	if given["served"] {
		plays = append(plays, with(fmt.Sprintf("a goal of %v%%", *served), scaling.ServiceLevel{Served: *served, Within: *within}))
	}
	if given["spare"] {
		plays = append(plays, with(fmt.Sprintf("a buffer of %d", *spare), scaling.Buffer{Spare: *spare}))
	}
	switch {
	case plays != nil:
		return plays, nil
	case len(documents) == 0:
		fmt.Fprintln(os.Stderr, "no documents, -served or -spare: tracking 75% utilization")
		spec.Policies = []scaling.Policy{scaling.Tracking{Target: 75}}
	case len(spec.Policies) == 0:
		fmt.Fprintln(os.Stderr, "the documents hold no policy: only the bounds will change capacity")
	}
	return []play{{spec: spec}}, nil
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
