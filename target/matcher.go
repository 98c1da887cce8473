package target

import "slices"

// Matcher holds named selectors and resource groups, and finds the selectors
// that pick a node. It is the reverse of an [Index]: when one node changes, it
// tells whom that concerns. It visits only terms that the node satisfies, so
// the selectors that are about other nodes add nothing to the cost.
//
// Like a map, it may be read from many goroutines at once, but not while it is
// being changed.
type Matcher struct {
	limits    Limits
	facts     factTable
	selectors trie
	groups    trie
}

// NewMatcher returns an empty matcher that enforces limits.
func NewMatcher(limits Limits) *Matcher {
	m := &Matcher{limits: limits, facts: factTable{byFact: map[fact]*factEntry{}}}
	m.selectors, m.groups = newTrie(&m.facts), newTrie(&m.facts)
	return m
}

// Put adds a selector, or replaces the one with its name. If s fails
// [Limits.Check], Put returns that error and changes nothing.
func (m *Matcher) Put(name string, s Selector) error {
	if err := m.limits.Check(s); err != nil {
		return err
	}
	m.selectors.put(name, s)
	return nil
}

// Remove deletes a selector, and reports whether it was there.
func (m *Matcher) Remove(name string) bool { return m.selectors.remove(name) }

// Len returns the number of selectors.
func (m *Matcher) Len() int { return len(m.selectors.ends) }

// PutGroup adds a resource group, or replaces the one with its name. A group
// that fails [Limits.CheckGroup] has no members, like one that was never put.
func (m *Matcher) PutGroup(g Group) {
	if m.limits.CheckGroup(g) != nil {
		m.RemoveGroup(g.Name)
		return
	}
	m.groups.put(g.Name, g.selector())
}

// RemoveGroup deletes a resource group. Selectors that name it match nothing
// until it is put again.
func (m *Matcher) RemoveGroup(name string) { m.groups.remove(name) }

// Match returns the names of the selectors that pick n, sorted.
func (m *Matcher) Match(n Node) []string {
	facts := make([]factID, 0, 32)
	facts = m.facts.appendKnown(facts, fact{kind: KindID, value: n.ID})
	facts = m.facts.appendKnown(facts, fact{kind: KindType, value: n.Type})
	for key, value := range n.Tags {
		facts = m.facts.appendKnown(facts, fact{KindTag, key, value})
		facts = m.facts.appendKnown(facts, fact{kind: KindTagKey, value: key})
	}
	for _, name := range m.groups.root.collect(nil, facts) {
		facts = m.facts.appendKnown(facts, fact{kind: KindGroup, value: name})
	}
	names := m.selectors.root.collect(nil, facts)
	slices.Sort(names)
	return names
}

// fact is something that can be true of a node, such as "its tag env is prod".
// A term is a list of facts, of which one must be true.
type fact struct {
	kind       Kind
	key, value string
}

// facts lists the facts that satisfy t, which is not of KindAll.
func (t Term) facts() []fact {
	if t.Kind == KindTag && len(t.Values) == 0 {
		return []fact{{kind: KindTagKey, value: t.Key}}
	}
	var facts []fact
	for _, value := range sortedSet(t.Values) {
		facts = append(facts, fact{t.Kind, t.Key, value})
	}
	return facts
}

// factID stands for a fact, so that a match hashes each of its strings once.
type factID uint64

// factTable numbers the facts that some term mentions.
type factTable struct {
	byFact map[fact]*factEntry
	last   factID
}

type factEntry struct {
	id   factID
	uses int
}

func (t *factTable) retain(f fact) factID {
	e := t.byFact[f]
	if e == nil {
		t.last++
		e = &factEntry{id: t.last}
		t.byFact[f] = e
	}
	e.uses++
	return e.id
}

func (t *factTable) release(f fact) factID {
	e := t.byFact[f]
	if e.uses--; e.uses == 0 {
		delete(t.byFact, f)
	}
	return e.id
}

// appendKnown appends the ID of f, if any term mentions it.
func (t *factTable) appendKnown(ids []factID, f fact) []factID {
	if e := t.byFact[f]; e != nil {
		return append(ids, e.id)
	}
	return ids
}
