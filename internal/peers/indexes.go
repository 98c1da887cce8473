package main

import (
	"context"
	"iter"

	promlabels "github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/index"
	"k8s.io/client-go/tools/cache"

	"github.com/fleetkit/fleetkit/target"
)

func newIndex(nodes iter.Seq[target.Node]) *target.Index {
	x := target.NewIndex(target.Limits{})
	for n := range nodes {
		x.Put(n)
	}
	return x
}

// object is the least that an Indexer can hold for a node: no ObjectMeta.
type object struct {
	id     string
	labels map[string]string
}

// newIndexer has an index for each tag key. That is smaller and quicker to
// update than one index of key=value strings.
func newIndexer(nodes iter.Seq[target.Node]) (cache.Indexer, error) {
	indexers := cache.Indexers{}
	for _, t := range tags {
		indexers[t.key] = func(o any) ([]string, error) { return []string{o.(*object).labels[t.key]}, nil }
	}
	x := cache.NewIndexer(func(o any) (string, error) { return o.(*object).id, nil }, indexers)
	for n := range nodes {
		if err := x.Add(&object{n.ID, n.Tags}); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// selectIndexer looks up the first tag of q, and filters by the others, since
// an Indexer cannot intersect its indexes.
func selectIndexer(x cache.Indexer, q query) ([]string, error) {
	var ids []string
	for _, value := range q[0].values {
		found, err := x.ByIndex(q[0].key, value)
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			if o := o.(*object); q[1:].matches(target.Node{Tags: o.labels}) {
				ids = append(ids, o.id)
			}
		}
	}
	return ids, nil
}

// postings is the index of Prometheus's head block, with a series for each node.
type postings struct {
	index *index.MemPostings
	ids   []string // by series
}

func newPostings(nodes []target.Node) postings {
	p := postings{index: index.NewMemPostings(), ids: []string{""}} // there is no series 0
	for _, n := range nodes {
		p.index.Add(storage.SeriesRef(len(p.ids)), promlabels.FromMap(n.Tags))
		p.ids = append(p.ids, n.ID)
	}
	return p
}

func (p postings) selectIDs(ctx context.Context, q query) ([]string, error) {
	var lists []index.Postings
	for _, t := range q {
		lists = append(lists, p.index.Postings(ctx, t.key, t.values...))
	}
	series, err := index.ExpandPostings(index.Intersect(lists...))
	ids := make([]string, len(series))
	for i, ref := range series {
		ids[i] = p.ids[ref]
	}
	return ids, err
}
