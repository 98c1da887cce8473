package target

import (
	"cmp"
	"fmt"
	"slices"
)

// trie stores each named selector as a path of its terms, in a fixed order, so
// that selectors share the terms that they begin with. A match follows only
// the branches whose terms the node satisfies.
type trie struct {
	facts *factTable
	root  *branch
	ends  map[string]*branch // by name: where its path ends
}

// branch is one term on the path of one or more selectors.
type branch struct {
	names  []string             // the selectors that end here
	byFact map[factID][]*branch // the children that each fact satisfies
	byTerm map[string]*branch   // the children, by their term field
	// overlap lists the term's facts if several can be true of one node, as
	// with tag keys. Only the first of them may lead here.
	overlap []factID

	parent *branch
	term   string // identifies facts among the parent's children
	facts  []fact
}

func newTrie(facts *factTable) trie {
	return trie{facts: facts, root: &branch{}, ends: map[string]*branch{}}
}

// pathOrder puts first the kinds that are likely to rule out the most nodes.
var pathOrder = []Kind{KindID, KindGroup, KindTag, KindTagKey, KindType}

func (t *trie) put(name string, s Selector) {
	t.remove(name)
	path := slices.DeleteFunc(slices.Clone(s), func(t Term) bool { return t.Kind == KindAll })
	slices.SortStableFunc(path, func(a, b Term) int {
		return cmp.Or(slices.Index(pathOrder, a.Kind)-slices.Index(pathOrder, b.Kind), cmp.Compare(a.Key, b.Key))
	})
	b := t.root
	for _, term := range path {
		b = t.child(b, term)
	}
	b.names = append(b.names, name)
	t.ends[name] = b
}

// child returns the branch under parent for a term, adding it if need be.
func (t *trie) child(parent *branch, term Term) *branch {
	key := fmt.Sprintf("%s%q%q", term.Kind, term.Key, sortedSet(term.Values))
	if b := parent.byTerm[key]; b != nil {
		return b
	}
	if parent.byTerm == nil {
		parent.byTerm, parent.byFact = map[string]*branch{}, map[factID][]*branch{}
	}
	b := &branch{parent: parent, term: key, facts: term.facts()}
	parent.byTerm[key] = b
	for _, f := range b.facts {
		id := t.facts.retain(f)
		parent.byFact[id] = append(parent.byFact[id], b)
		if term.Kind == KindTagKey {
			b.overlap = append(b.overlap, id)
		}
	}
	return b
}

// remove deletes a selector, and the branches that only it used.
func (t *trie) remove(name string) bool {
	b, ok := t.ends[name]
	if !ok {
		return false
	}
	delete(t.ends, name)
	b.names = without(b.names, name)
	for ; b.parent != nil && len(b.names) == 0 && len(b.byTerm) == 0; b = b.parent {
		delete(b.parent.byTerm, b.term)
		for _, f := range b.facts {
			id := t.facts.release(f)
			if rest := without(b.parent.byFact[id], b); len(rest) > 0 {
				b.parent.byFact[id] = rest
			} else {
				delete(b.parent.byFact, id)
			}
		}
	}
	return true
}

// collect appends the selectors at and below b that the facts satisfy.
func (b *branch) collect(names []string, facts []factID) []string {
	names = append(names, b.names...)
	if b.byFact == nil {
		return names
	}
	for i, id := range facts {
		for _, child := range b.byFact[id] {
			if child.overlap == nil || !sharesAny(child.overlap, facts[:i]) {
				names = child.collect(names, facts)
			}
		}
	}
	return names
}

func sharesAny(a, b []factID) bool {
	return slices.ContainsFunc(a, func(id factID) bool { return slices.Contains(b, id) })
}

// without deletes an element that is in s.
func without[E comparable](s []E, e E) []E {
	i := slices.Index(s, e)
	return slices.Delete(s, i, i+1)
}
