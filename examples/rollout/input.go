//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// readAssociation returns the one association of the files, set to run now. A
// second file is the Command document that it names.
func readAssociation(paths []string) (spec association.Spec, err error) {
	specs, err := awsdoc.ReadFiles(paths...)
	if err != nil {
		return spec, err
	}
	path := paths[0]
	if len(specs.Associations) != 1 || len(specs.Groups)+len(specs.Scaling) > 0 {
		return spec, fmt.Errorf("%s must hold one association and nothing else; it has %d", path, len(specs.Associations))
	}
	for _, note := range specs.NotApplied {
		fmt.Fprintln(os.Stderr, note)
	}
	spec = specs.Associations[0]
	switch {
	case len(spec.Steps) == 0 && spec.Document.Name != backend.ShellScript:
		return spec, fmt.Errorf("%s: Name: only AWS-RunShellScript can be run without its DOCUMENT, not %q", path, spec.Document.Name)
	case len(spec.Steps) == 0 && len(paths) > 1:
		return spec, fmt.Errorf("%s: Name: AWS-RunShellScript is built in, so %s would not be run", path, paths[1])
	case len(spec.Steps) == 0 && len(spec.Document.Parameters["commands"]) == 0:
		return spec, fmt.Errorf("%s: Parameters.commands: is missing", path)
	case len(spec.Gates) > 0:
		return spec, fmt.Errorf("%s: CalendarNames and AlarmConfiguration cannot be checked here; remove them to run regardless", path)
	case len(spec.Target.Groups()) > 0:
		return spec, fmt.Errorf("%s: Targets: a list of nodes has no resource groups; target tags or IDs", path)
	case spec.Schedule != "":
		fmt.Fprintf(os.Stderr, "%s: ScheduleExpression is not applied: the commands run once, now\n", path)
	}
	spec.Name, spec.Schedule, spec.OnlyOnSchedule, spec.OffsetDays, spec.Window = name, "", false, 0, 0
	return spec, nil
}

// warnOfNearMisses points out tags that look like a targeted value and are not,
// because tags are compared exactly.
func warnOfNearMisses(selector target.Selector, nodes []target.Node) {
	plain := func(s string) string { return strings.ToLower(strings.Trim(norm.NFKC.String(s), " .")) }
	for _, term := range selector {
		for _, node := range nodes {
			have, tagged := node.Tags[term.Key]
			alike := func(want string) bool { return plain(want) == plain(have) }
			if tagged && !slices.Contains(term.Values, have) && slices.ContainsFunc(term.Values, alike) {
				fmt.Fprintf(os.Stderr, "node %s is left out: its tag is %+q, and the target is exactly %s\n", node.ID, have, term)
			}
		}
	}
}
