package main

import (
	"context"
	"runtime"
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/fleetkit/fleetkit/target"
)

// selecting is the work of the select rows: queries of three tags, most
// selective first, that each pick about 2% of the nodes. Only fleetkit has to
// sort its answers.
type selecting struct {
	nodes   []target.Node
	queries []query
	answers [][]string
}

func newSelecting(size int) selecting {
	w, r := selecting{nodes: slices.Collect(makeNodes(size))}, seeded(2)
	for range 32 {
		q := query{role.some(r, 3), zone.some(r, 3), env.some(r, 2)}
		w.queries, w.answers = append(w.queries, q), append(w.answers, q.answer(w.nodes))
	}
	return w
}

func (w selecting) contender(name string, find func(query) ([]string, error)) contender {
	return contender{name, func(timed func(func())) (err error) {
		got := make([][]string, len(w.queries))
		timed(func() {
			for i := 0; i < len(got) && err == nil; i++ {
				got[i], err = find(w.queries[i])
			}
		})
		for i := 0; i < len(got) && err == nil; i++ {
			err = sameSet(got[i], w.answers[i])
		}
		return err
	}}
}

func (w selecting) race(ctx context.Context, peers ...contender) (float64, []figure, error) {
	x := newIndex(slices.Values(w.nodes))
	ours := w.contender("fleetkit", func(q query) ([]string, error) {
		found, err := x.Select(q.selector())
		return found.IDs, err
	})
	return race(ctx, 5, len(w.queries), time.Millisecond, append([]contender{ours}, peers...)...)
}

func selectScan(ctx context.Context, size int) (float64, []figure, error) {
	w := newSelecting(size)
	return w.race(ctx, w.contender("Kubernetes label selector", func(q query) (ids []string, err error) {
		selector, err := q.labelSelector()
		for i := range w.nodes {
			if matchesLabels(selector, w.nodes[i].Tags) {
				ids = append(ids, w.nodes[i].ID)
			}
		}
		return ids, err
	}))
}

func selectIndex(ctx context.Context, size int) (float64, []figure, error) {
	w := newSelecting(size)
	postings := newPostings(w.nodes)
	indexer, err := newIndexer(slices.Values(w.nodes))
	if err != nil {
		return 0, nil, err
	}
	return w.race(ctx,
		w.contender("Prometheus postings", func(q query) ([]string, error) { return postings.selectIDs(ctx, q) }),
		w.contender("client-go Indexer", func(q query) ([]string, error) { return selectIndexer(indexer, q) }),
	)
}

// selectMemory counts all that each side needs to return a whole node and to
// select by any tag, after it has answered a query.
func selectMemory(_ context.Context, size int) (float64, []figure, error) {
	q := query{env.some(seeded(2), 2)}
	want := q.answer(slices.Collect(makeNodes(size)))
	ours, err := heapOf(func() (*target.Index, error) {
		x := newIndex(makeNodes(size))
		found, err := x.Select(q.selector())
		if err != nil {
			return nil, err
		}
		return x, sameSet(found.IDs, want)
	})
	if err != nil {
		return 0, nil, err
	}
	theirs, err := heapOf(func() (cache.Indexer, error) {
		x, err := newIndexer(makeNodes(size))
		if err != nil {
			return nil, err
		}
		ids, err := selectIndexer(x, q)
		if err != nil {
			return nil, err
		}
		return x, sameSet(ids, want)
	})
	runtime.KeepAlive(want) // or freeing it would be credited to the peer
	return ours / float64(size), []figure{{"client-go Indexer", theirs / float64(size)}}, err
}
