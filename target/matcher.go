package target

// Matcher holds named selectors and resource groups, and finds the selectors
// that pick a node. It is the reverse of an [Index]: when one node changes, it
// tells whom that concerns. It looks at a selector only if the node satisfies
// its rarest term, so selectors about other nodes add nothing to the cost.
//
// Like a map, it may be read from many goroutines at once, but not while it is
// being changed.
type Matcher struct {
	limits    Limits
	selectors selectorIndex
	groups    selectorIndex
}

// NewMatcher returns an empty matcher that enforces limits.
func NewMatcher(limits Limits) *Matcher {
	return &Matcher{limits: limits, selectors: newSelectorIndex(), groups: newSelectorIndex()}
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
func (m *Matcher) Len() int { return len(m.selectors.byName) }

// PutGroup adds a resource group, or replaces the one with its name. A group
// that fails [Limits.CheckGroup] has no members, like one that was never put.
func (m *Matcher) PutGroup(g Group) {
	if m.limits.CheckGroup(g) != nil {
		m.RemoveGroup(g.Name)
		return
	}
	m.groups.put(g.Name, g.selector())
}

// RemoveGroup deletes a resource group. Selectors that name it, even to exclude
// it, match nothing until it is put again.
func (m *Matcher) RemoveGroup(name string) { m.groups.remove(name) }

// Match returns the names of the selectors that pick n, sorted.
func (m *Matcher) Match(n Node) []string {
	return m.selectors.match(n, m.groups.match(n, nil, nil), m.groups.byName)
}
