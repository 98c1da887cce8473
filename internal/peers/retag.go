package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/target"
)

// retag gives one tag of a random node another value. Each side is handed the
// whole changed node, made beforehand, as a watcher would hand it.
func retag(ctx context.Context, size int) (float64, []figure, error) {
	nodes := slices.Collect(makeNodes(size))
	x := newIndex(slices.Values(nodes))
	indexer, err := newIndexer(slices.Values(nodes))
	if err != nil {
		return 0, nil, err
	}
	changes := size / 10

	// retagger makes a contender with its own view of the fleet, and the same
	// sequence of changes as any other.
	retagger := func(name string, put func(target.Node) error, find func(query) ([]string, error)) contender {
		nodes, r := slices.Clone(nodes), seeded(3)
		return contender{name, func(timed func(func())) (err error) {
			changed := make([]target.Node, changes)
			for i := range changed {
				n, t := &nodes[r.IntN(size)], tags[r.IntN(len(tags))]
				other := slices.Index(t.values, n.Tags[t.key]) + 1 + r.IntN(len(t.values)-1)
				n.Tags = maps.Clone(n.Tags)
				n.Tags[t.key] = t.values[other%len(t.values)]
				changed[i] = *n
			}
			timed(func() {
				for i := 0; i < changes && err == nil; i++ {
					err = put(changed[i])
				}
			})
			for _, t := range tags {
				q := query{t.some(r, 1)}
				got, findErr := find(q)
				err = errors.Join(err, findErr, sameSet(got, q.answer(nodes)))
			}
			return err
		}}
	}
	return race(ctx, 3, changes, time.Nanosecond,
		retagger("fleetkit",
			func(n target.Node) error { x.Put(n); return nil },
			func(q query) ([]string, error) { found, err := x.Select(q.selector()); return found.IDs, err }),
		retagger("client-go Indexer",
			func(n target.Node) error { return indexer.Update(&object{n.ID, n.Tags}) },
			func(q query) ([]string, error) { return selectIndexer(indexer, q) }),
	)
}
