package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetkit/fleetkit/target"
)

// match finds the selectors that pick one node. Each selector has three random
// tags with one to three values each. The peer gets its most selective first.
func match(ctx context.Context, size int) (float64, []figure, error) {
	r := seeded(4)
	nodes := slices.Collect(makeNodes(1000))
	answers := make([][]string, len(nodes))
	matcher := target.NewMatcher(target.Limits{})
	names, selectors := make([]string, size), make([]labels.Requirements, size)
	for i := range size {
		picked := r.Perm(len(tags))[:3]
		slices.SortFunc(picked, func(a, b int) int { return cmp.Compare(len(tags[b].values), len(tags[a].values)) })
		var q query
		for _, t := range picked {
			q = append(q, tags[t].some(r, 1+r.IntN(3)))
		}
		names[i] = fmt.Sprintf("selector-%08d", i)
		err := matcher.Put(names[i], q.selector())
		if err != nil {
			return 0, nil, err
		}
		if selectors[i], err = q.labelSelector(); err != nil {
			return 0, nil, err
		}
		for j, n := range nodes {
			if q.matches(n) {
				answers[j] = append(answers[j], names[i])
			}
		}
	}

	matching := func(name string, find func(target.Node) []string) contender {
		return contender{name, func(timed func(func())) (err error) {
			got := make([][]string, len(nodes))
			timed(func() {
				for i, n := range nodes {
					got[i] = find(n)
				}
			})
			for i := 0; i < len(got) && err == nil; i++ {
				err = sameSet(got[i], answers[i])
			}
			return err
		}}
	}
	return race(ctx, 7, len(nodes), time.Microsecond,
		matching("fleetkit", matcher.Match),
		matching("Kubernetes label selectors", func(n target.Node) (found []string) {
			for i, s := range selectors {
				if matchesLabels(s, n.Tags) {
					found = append(found, names[i])
				}
			}
			return found
		}),
	)
}
