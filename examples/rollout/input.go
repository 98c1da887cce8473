//go:build linux || darwin

package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/document"
	"github.com/fleetkit/fleetkit/target"
)

// readAssociation returns the file's one association, set to run now.
func readAssociation(path string) (association.Spec, error) {
	spec, err := cli.ReadOne(path, "association", func(s awsdoc.Specs) []association.Spec { return s.Associations })
	if err != nil {
		return spec, err
	}
	switch {
	case spec.Document.Name != backend.ShellScript:
		return spec, fmt.Errorf("%s: Name: only AWS-RunShellScript can be run, not %q", path, spec.Document.Name)
	case len(spec.Document.Parameters["commands"]) == 0:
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

// readNodes is strict, because a misspelt field would change what is targeted.
func readNodes(path string) ([]target.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	lists, err := document.Parse(path, file)
	if err != nil {
		return nil, err
	}
	var nodes []target.Node
	seen := map[string]bool{}
	for _, list := range lists {
		for _, v := range list.Items() {
			id := v.Get("ID").Required().Text()
			node := target.Node{
				ID: id, Tags: map[string]string{}, Type: v.Get("Type").Text(),
				Address: cmp.Or(v.Get("Address").Text(), id), Offline: v.Get("Offline").Bool(),
			}
			for _, tag := range v.Get("Tags").Fields() {
				node.Tags[tag.Key()] = tag.Text()
			}
			if err := control.CheckName("ID", id); err != nil {
				v.Fail("%w", err)
			}
			if seen[id] {
				v.Get("ID").Fail("%q is given twice", id)
			}
			if err := v.Err(); err != nil {
				return nil, err
			}
			nodes, seen[id] = append(nodes, node), true
		}
	}
	return nodes, nil
}
