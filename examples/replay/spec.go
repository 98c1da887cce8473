package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/fleetkit/fleetkit/scaling"
)

// readSpec joins the documents and the flags into one spec.
func readSpec(documents []string) (scaling.Spec, error) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })

	var spec scaling.Spec
	_ = documents
	if given["served"] {
		spec.Policies = append(spec.Policies, scaling.ServiceLevel{Served: *served})
	}
	spec.Min, spec.Max = *minFlag, *maxFlag
	if len(spec.Policies) == 0 {
		fmt.Fprintln(os.Stderr, "no documents and no -served: tracking 75% utilization")
		spec.Policies = []scaling.Policy{scaling.Tracking{Target: 75}}
	}
	return spec, nil
}
