package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/fleetkit/fleetkit/target"
)

// tag is a key that every node has, with its possible values.
type tag struct {
	key    string
	values []string
}

func newTag(key string, n int) tag {
	t := tag{key: key}
	for i := range n {
		t.values = append(t.values, fmt.Sprintf("%s-%d", key, i))
	}
	return t
}

var (
	env, zone, role = newTag("env", 4), newTag("zone", 12), newTag("role", 20)
	tags            = []tag{env, zone, role, newTag("os", 3), newTag("version", 10), newTag("type", 30), newTag("team", 100), newTag("rack", 1000)}
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) } // A repeatable workload.

// makeNodes yields the same n nodes each time. They arrive in no order of ID,
// and share the strings of their tags.
func makeNodes(n int) iter.Seq[target.Node] {
	return func(yield func(target.Node) bool) {
		r := seeded(1)
		for range n {
			node := target.Node{ID: fmt.Sprintf("i-%017x", r.Uint64()), Tags: make(map[string]string, len(tags))}
			for _, t := range tags {
				node.Tags[t.key] = t.values[r.IntN(len(t.values))]
			}
			if !yield(node) {
				return
			}
		}
	}
}

// query asks for one of several values in each of some tags.
type query []tag

// some returns t with only n of its values.
func (t tag) some(r *rand.Rand, n int) tag {
	picked := tag{key: t.key}
	for _, i := range r.Perm(len(t.values))[:n] {
		picked.values = append(picked.values, t.values[i])
	}
	return picked
}

// matches is the plain definition against which every answer is checked.
func (q query) matches(n target.Node) bool {
	return !slices.ContainsFunc(q, func(t tag) bool { return !slices.Contains(t.values, n.Tags[t.key]) })
}

// answer returns the IDs of the nodes that match, sorted.
func (q query) answer(nodes []target.Node) []string {
	var ids []string
	for _, n := range nodes {
		if q.matches(n) {
			ids = append(ids, n.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (q query) selector() target.Selector {
	var s target.Selector
	for _, t := range q {
		s = s.And(target.Tag(t.key, t.values...))
	}
	return s
}

// labelSelector keeps the order of q, which Selector.Add would not, so that a
// query can put its most selective tag first.
func (q query) labelSelector() (labels.Requirements, error) {
	var all labels.Requirements
	for _, t := range q {
		r, err := labels.NewRequirement(t.key, selection.In, t.values)
		if err != nil {
			return nil, err
		}
		all = append(all, *r)
	}
	return all, nil
}

func matchesLabels(selector labels.Requirements, set labels.Set) bool {
	for i := range selector {
		if !selector[i].Matches(set) {
			return false
		}
	}
	return true
}
