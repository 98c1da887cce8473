package target

import (
	"cmp"
	"math"
	"slices"
)

// selectorIndex finds the named selectors that pick a node.
//
// A term is a list of attributes, of which the node must have one. Each
// selector is indexed under the attributes of just one term, the one that other
// selectors mention least. A match looks up the node's few attributes, and
// tests the selectors that it finds there against their other terms.
type selectorIndex struct {
	buckets map[attribute]*bucket
	byName  map[string]*compiled
	lastID  uint64
}

// attribute is something that a node can have, such as the tag env=prod.
type attribute struct {
	kind       Kind
	key, value string
}

// bucket holds the selectors that are indexed under one attribute.
type bucket struct {
	attribute  attribute
	id         uint64
	uses       int // how many terms mention the attribute
	candidates []candidate
}

// candidate is a selector in a bucket. It carries the masks of two of the
// other terms, which rule out most nodes without following the pointer.
type candidate struct {
	masks    [2]uint64
	selector *compiled
}

// compiled is a selector whose terms refer to buckets.
type compiled struct {
	name   string
	terms  []clause    // rarest first; it is indexed under the first
	except *exclusions // nil if it has none
}

type exclusions struct {
	selectors [][]clause
	groups    []string // that they name; all must exist
}

// clause is a term, as the buckets of its attributes.
type clause struct {
	buckets []*bucket // by ID
	mask    uint64    // their bits: a node with none of them cannot satisfy it
}

func bit(id uint64) uint64 { return 1 << (id % 64) }

func newSelectorIndex() selectorIndex {
	return selectorIndex{buckets: map[attribute]*bucket{}, byName: map[string]*compiled{}}
}

func (x *selectorIndex) put(name string, s Selector) {
	x.remove(name)
	selector := &compiled{name: name, terms: x.compile(s)}
	for _, t := range s {
		if t.Kind == KindExcept {
			except := cmp.Or(selector.except, new(exclusions))
			except.selectors, except.groups = append(except.selectors, x.compile(t.Except)), append(except.groups, t.Except.Groups()...)
			selector.except = except
		}
	}
	slices.SortStableFunc(selector.terms, func(a, b clause) int { return a.otherUses() - b.otherUses() })

	entry := candidate{[2]uint64{math.MaxUint64, math.MaxUint64}, selector}
	for i, term := range selector.terms[1:min(3, len(selector.terms))] {
		entry.masks[i] = term.mask
	}
	for _, b := range selector.terms[0].buckets {
		b.candidates = append(b.candidates, entry)
	}
	x.byName[name] = selector
}

// compile returns the terms of s, apart from its exclusions, and counts their
// use of each bucket.
func (x *selectorIndex) compile(s Selector) (terms []clause) {
	for _, t := range s {
		if t.Kind == KindExcept {
			continue
		}
		var term clause
		for _, a := range t.attributes() {
			b := x.buckets[a]
			if b == nil {
				x.lastID++
				b = &bucket{attribute: a, id: x.lastID}
				x.buckets[a] = b
			}
			b.uses++
			term.buckets, term.mask = append(term.buckets, b), term.mask|bit(b.id)
		}
		slices.SortFunc(term.buckets, byID)
		terms = append(terms, term)
	}
	return terms
}

// attributes lists the attributes that satisfy t, once each.
func (t Term) attributes() []attribute {
	switch {
	case t.Kind == KindAll:
		return []attribute{{kind: KindAll}}
	case t.Kind == KindTag && len(t.Values) == 0:
		return []attribute{{kind: KindTagKey, value: t.Key}}
	}
	var attributes []attribute
	for _, value := range sortedSet(t.Values) {
		attributes = append(attributes, attribute{t.Kind, t.Key, value})
	}
	return attributes
}

func byID(a, b *bucket) int { return cmp.Compare(a.id, b.id) }

// otherUses counts the mentions of the clause's attributes by other terms.
func (term clause) otherUses() (n int) {
	for _, b := range term.buckets {
		n += b.uses - 1
	}
	return n
}

// remove deletes a selector, and the buckets that only it used.
func (x *selectorIndex) remove(name string) bool {
	selector, ok := x.byName[name]
	if !ok {
		return false
	}
	delete(x.byName, name)
	for _, b := range selector.terms[0].buckets {
		b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool { return c.selector == selector })
	}
	terms := selector.terms
	if selector.except != nil {
		terms = append(slices.Concat(selector.except.selectors...), terms...)
	}
	for _, term := range terms {
		for _, b := range term.buckets {
			b.uses--
			if b.uses == 0 {
				delete(x.buckets, b.attribute)
			}
		}
	}
	return true
}

// match returns the sorted names of the selectors that pick n. Of the resource
// groups that exist, n is a member of those in memberOf.
func (x *selectorIndex) match(n Node, memberOf []string, groups map[string]*compiled) []string {
	if len(x.byName) == 0 {
		return nil
	}
	has, mask := make([]*bucket, 0, 32), uint64(0)
	lookUp := func(kind Kind, key, value string) {
		if b := x.buckets[attribute{kind, key, value}]; b != nil {
			has, mask = append(has, b), mask|bit(b.id)
		}
	}
	lookUp(KindAll, "", "")
	lookUp(KindID, "", n.ID)
	lookUp(KindType, "", n.Type)
	for key, value := range n.Tags {
		lookUp(KindTag, key, value)
		lookUp(KindTagKey, "", key)
	}
	for _, name := range memberOf {
		lookUp(KindGroup, "", name)
	}

	var names []string
	for _, b := range has {
		for _, c := range b.candidates {
			if min(c.masks[0]&mask, c.masks[1]&mask) != 0 && satisfied(c.selector.terms[1:], has) &&
				(c.selector.except == nil || !c.selector.except.apply(has, groups)) {
				names = append(names, c.selector.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names) // a node can have several of the tag keys of one term
}

// apply reports whether a node is excluded, or may be because a group does not exist.
func (e *exclusions) apply(has []*bucket, groups map[string]*compiled) bool {
	return slices.ContainsFunc(e.selectors, func(terms []clause) bool { return satisfied(terms, has) }) ||
		slices.ContainsFunc(e.groups, func(name string) bool { return groups[name] == nil })
}

// satisfied reports whether a node has an attribute of each term.
func satisfied(terms []clause, has []*bucket) bool {
	for _, term := range terms {
		if !term.hasAny(has) {
			return false
		}
	}
	return true
}

func (term clause) hasAny(buckets []*bucket) bool {
	if len(term.buckets) <= len(buckets) {
		return slices.ContainsFunc(term.buckets, func(b *bucket) bool { return slices.Contains(buckets, b) })
	}
	return slices.ContainsFunc(buckets, func(b *bucket) bool {
		_, found := slices.BinarySearchFunc(term.buckets, b, byID)
		return found
	})
}
