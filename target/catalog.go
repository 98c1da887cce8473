package target

import (
	"cmp"
	"math"
	"slices"
)

// catalog files named selectors so that a node can find those that pick it.
//
// A term is a list of facts, of which one must be true of the node. Each
// selector is filed under the facts of just one term, the one that other
// selectors mention least. A node looks up the few facts that are true of it,
// and tests the selectors that it finds there against their other terms.
type catalog struct {
	files  map[fact]*file
	byName map[string]*filed
	lastID uint64
}

// fact is something that can be true of a node, such as "its tag env is prod".
type fact struct {
	kind       Kind
	key, value string
}

// file is what the catalog knows about one fact.
type file struct {
	fact  fact
	id    uint64
	uses  int // how many terms mention it
	cards []card
}

// card stands for a selector in a file. It carries the masks of two of the
// other terms, which rule out most nodes without following the pointer.
type card struct {
	masks    [2]uint64
	selector *filed
}

type filed struct {
	name  string
	terms []clause // rarest first; it is filed under the first
}

// clause is a term, as the files of its facts.
type clause struct {
	files []*file // by ID
	mask  uint64  // their bits: a node with none of them cannot satisfy it
}

func bit(id uint64) uint64 { return 1 << (id % 64) }

func newCatalog() catalog { return catalog{files: map[fact]*file{}, byName: map[string]*filed{}} }

func (c *catalog) put(name string, s Selector) {
	c.remove(name)
	selector := &filed{name: name}
	for _, t := range s {
		selector.terms = append(selector.terms, c.retain(t.facts()))
	}
	slices.SortStableFunc(selector.terms, func(a, b clause) int { return a.sharing() - b.sharing() })

	entry := card{[2]uint64{math.MaxUint64, math.MaxUint64}, selector}
	for i, term := range selector.terms[1:min(3, len(s))] {
		entry.masks[i] = term.mask
	}
	for _, f := range selector.terms[0].files {
		f.cards = append(f.cards, entry)
	}
	c.byName[name] = selector
}

// facts lists the facts that satisfy t, once each.
func (t Term) facts() []fact {
	switch {
	case t.Kind == KindAll:
		return []fact{{kind: KindAll}}
	case t.Kind == KindTag && len(t.Values) == 0:
		return []fact{{kind: KindTagKey, value: t.Key}}
	}
	var facts []fact
	for _, value := range sortedSet(t.Values) {
		facts = append(facts, fact{t.Kind, t.Key, value})
	}
	return facts
}

// retain makes a clause of facts, opening files for those that are new.
func (c *catalog) retain(facts []fact) (term clause) {
	for _, fact := range facts {
		f := c.files[fact]
		if f == nil {
			c.lastID++
			f = &file{fact: fact, id: c.lastID}
			c.files[fact] = f
		}
		f.uses++
		term.files, term.mask = append(term.files, f), term.mask|bit(f.id)
	}
	slices.SortFunc(term.files, byID)
	return term
}

func byID(a, b *file) int { return cmp.Compare(a.id, b.id) }

// sharing counts the mentions of the clause's facts by other terms.
func (term clause) sharing() (n int) {
	for _, f := range term.files {
		n += f.uses - 1
	}
	return n
}

// remove deletes a selector, and the files that only it used.
func (c *catalog) remove(name string) bool {
	selector, ok := c.byName[name]
	if !ok {
		return false
	}
	delete(c.byName, name)
	for _, f := range selector.terms[0].files {
		f.cards = slices.DeleteFunc(f.cards, func(entry card) bool { return entry.selector == selector })
	}
	for _, term := range selector.terms {
		for _, f := range term.files {
			if f.uses--; f.uses == 0 {
				delete(c.files, f.fact)
			}
		}
	}
	return true
}

// match returns the sorted names of the selectors that pick n, which is a
// member of groups.
func (c *catalog) match(n Node, groups []string) []string {
	if len(c.byName) == 0 {
		return nil
	}
	known, mask := make([]*file, 0, 32), uint64(0)
	learn := func(kind Kind, key, value string) {
		if f := c.files[fact{kind, key, value}]; f != nil {
			known, mask = append(known, f), mask|bit(f.id)
		}
	}
	learn(KindAll, "", "")
	learn(KindID, "", n.ID)
	learn(KindType, "", n.Type)
	for key, value := range n.Tags {
		learn(KindTag, key, value)
		learn(KindTagKey, "", key)
	}
	for _, name := range groups {
		learn(KindGroup, "", name)
	}

	var names []string
	for _, f := range known {
		for _, entry := range f.cards {
			if min(entry.masks[0]&mask, entry.masks[1]&mask) != 0 && satisfied(entry.selector.terms[1:], known) {
				names = append(names, entry.selector.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names) // a node can have several of the tag keys of one term
}

// satisfied reports whether each term has a fact among those known.
func satisfied(terms []clause, known []*file) bool {
	for _, term := range terms {
		if !term.hasAny(known) {
			return false
		}
	}
	return true
}

func (term clause) hasAny(known []*file) bool {
	if len(term.files) <= len(known) {
		return slices.ContainsFunc(term.files, func(f *file) bool { return slices.Contains(known, f) })
	}
	return slices.ContainsFunc(known, func(f *file) bool {
		_, found := slices.BinarySearchFunc(term.files, f, byID)
		return found
	})
}
