package target

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// Selection is what a selector picks from an [Index].
type Selection struct {
	// IDs lists the selected nodes, offline ones included, sorted.
	IDs []string
	// Missing lists the IDs that the selector asks for and the index lacks,
	// sorted. A resource group's absent members are not among them, and nor
	// are IDs that the selector excludes by ID.
	Missing []string
}

// Select returns the nodes that s picks.
//
// It fails with [fleetkit.ErrInvalidTarget] if s, or a resource group that it
// names, is malformed or passes the index's limits. If the group does not
// exist, the error matches [fleetkit.ErrNotFound] too: a failed lookup is
// never an empty selection.
func (x *Index) Select(s Selector) (Selection, error) {
	q, err := x.query(s)
	if err != nil {
		return Selection{}, err
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.slots = q.run(w).appendTo(w.slots[:0])
	return Selection{IDs: x.order.ids(w.slots, x.entries.items, w), Missing: x.missing(s)}, nil
}

// Count returns how many IDs [Index.Select] would return, the missing ones
// included, without listing them. Its errors are those of Select.
func (x *Index) Count(s Selector) (int, error) {
	q, err := x.query(s)
	if err != nil {
		return 0, err
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	return q.run(w).size + len(x.missing(s)), nil
}

// query checks s, and finds the nodes that satisfy each of its terms.
func (x *Index) query(s Selector) (query, error) {
	if err := x.limits.Check(s); err != nil {
		return query{}, err
	}
	q := query{slots: len(x.entries.items)}
	for i, t := range s {
		for _, name := range s[i : i+1].Groups() {
			if err := x.checkGroup(i, name); err != nil {
				return query{}, err
			}
		}
		if t.Kind == KindExcept {
			q.exclude = append(q.exclude, x.intersection(t.Except))
		}
	}
	q.include = x.intersection(s)
	return q, nil
}

// checkGroup returns the reason why a term cannot use the named group, or nil.
func (x *Index) checkGroup(term int, name string) error {
	g, ok := x.groups[name]
	if !ok {
		return invalid(fmt.Sprintf("Target[%d]", term), fmt.Errorf("resource group %q %w", name, fleetkit.ErrNotFound))
	}
	return g.err
}

// intersection resolves the terms of s, apart from its exclusions.
func (x *Index) intersection(s Selector) intersection {
	var in intersection
	for _, t := range s {
		if t.Kind == KindGroup {
			in = append(in, x.intersection(x.groups[t.Values[0]].selector)...)
		} else if t.Kind != KindExcept {
			in = append(in, x.union(t))
		}
	}
	slices.SortFunc(in, func(a, b union) int { return cmp.Compare(a.size, b.size) })
	return in
}

// union resolves a term of any kind but KindGroup and KindExcept.
func (x *Index) union(t Term) union {
	var u union
	include := func(s *slotSet) { u.parts, u.size = append(u.parts, s), u.size+s.size }
	includeValues := func(c *column, values []string) {
		if c == nil {
			return
		}
		if len(values) == 0 {
			include(&c.slots)
		}
		for _, v := range values {
			if id, ok := c.byValue[v]; ok {
				include(&x.values.at(id).slots)
			}
		}
	}
	switch t.Kind {
	case KindID:
		var slots []uint32
		for _, id := range t.Values {
			if slot, ok := x.slots[id]; ok {
				slots = append(slots, slot)
			}
		}
		slices.Sort(slots)
		include(&slotSet{size: len(slots), list: slots})
	case KindTag:
		includeValues(x.tags[t.Key], t.Values)
	case KindTagKey:
		for _, key := range t.Values {
			includeValues(x.tags[key], nil)
		}
	default: // KindType, or KindAll, which is any type
		includeValues(x.types, t.Values)
	}
	return u
}

// missing returns the IDs that s asks for and the index lacks. An absent node
// has no tags or type, so only an exclusion that goes by ID alone applies to it.
func (x *Index) missing(s Selector) []string {
	missing := x.absentIDs(s)
	for _, t := range s {
		if t.Kind != KindExcept || slices.ContainsFunc(t.Except, func(t Term) bool { return t.Kind != KindID }) {
			continue
		}
		excluded := x.absentIDs(t.Except)
		missing = sortedSet(slices.DeleteFunc(missing, func(id string) bool {
			_, found := slices.BinarySearch(excluded, id)
			return found
		}))
	}
	return missing
}

// absentIDs returns the IDs that are in every ID term of s and not in the index, sorted.
func (x *Index) absentIDs(s Selector) []string {
	var missing []string
	first := true
	for _, t := range s {
		if t.Kind != KindID {
			continue
		}
		var absent []string
		for _, id := range t.Values {
			if _, before := slices.BinarySearch(missing, id); before || first && !x.Has(id) {
				absent = append(absent, id)
			}
		}
		missing, first = sortedSet(absent), false
	}
	return missing
}
