package target

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/fleetkit/fleetkit"
)

// Selection is what a selector picks from an [Index].
type Selection struct {
	// IDs lists the selected nodes, offline ones included, sorted.
	IDs []string
	// Missing lists the IDs that the selector asks for and the index lacks,
	// sorted. A resource group's absent members are not among them.
	Missing []string
}

// Select returns the nodes that s picks.
//
// It fails with [fleetkit.ErrInvalidTarget] if s, or a resource group that it
// names, is malformed or passes the index's limits. If the group does not
// exist, the error matches [fleetkit.ErrNotFound] too: a failed lookup is
// never an empty selection.
func (x *Index) Select(s Selector) (Selection, error) {
	unions, err := x.find(s)
	if err != nil {
		return Selection{}, err
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	slots := w.intersect(unions, len(x.entries.items))
	return Selection{IDs: x.order.ids(slots, x.entries.items, w), Missing: x.missing(s)}, nil
}

// Count returns how many IDs [Index.Select] would return, the missing ones
// included, without listing them. Its errors are those of Select.
func (x *Index) Count(s Selector) (int, error) {
	unions, err := x.find(s)
	if err != nil {
		return 0, err
	}
	return int(intersect(unions).GetCardinality()) + len(x.missing(s)), nil // No more than Len.
}

// find returns the nodes that satisfy each term of s, the fewest first.
func (x *Index) find(s Selector) ([]union, error) {
	if err := x.limits.Check(s); err != nil {
		return nil, err
	}
	var unions []union
	for i, t := range s {
		if t.Kind != KindGroup {
			unions = append(unions, x.resolve(t))
			continue
		}
		g, ok := x.groups[t.Values[0]]
		if !ok {
			return nil, invalid(fmt.Sprintf("Target[%d]", i), fmt.Errorf("resource group %q %w", t.Values[0], fleetkit.ErrNotFound))
		}
		if g.err != nil {
			return nil, g.err
		}
		for _, t := range g.selector {
			unions = append(unions, x.resolve(t))
		}
	}
	slices.SortFunc(unions, func(a, b union) int { return cmp.Compare(a.size, b.size) })
	return unions, nil
}

// resolve finds the nodes that satisfy a term of any kind but KindGroup.
func (x *Index) resolve(t Term) union {
	var u union
	var singles []uint32
	include := func(s slotSet) {
		u.size += int(s.size)
		if s.size == 1 {
			singles = append(singles, s.one)
		} else if s.size > 1 {
			u.parts = append(u.parts, s.many)
		}
	}
	includeValues := func(c *column, values []string) {
		if c == nil {
			return
		}
		if len(values) == 0 {
			include(c.slots)
		}
		for _, v := range values {
			if id, ok := c.byValue[v]; ok {
				include(x.values.at(id).slots)
			}
		}
	}
	switch t.Kind {
	case KindID:
		for _, id := range t.Values {
			if slot, ok := x.slots[id]; ok {
				include(slotSet{size: 1, one: slot})
			}
		}
	case KindTag:
		includeValues(x.tags[t.Key], t.Values)
	case KindTagKey:
		for _, key := range t.Values {
			includeValues(x.tags[key], nil)
		}
	default: // KindType, or KindAll, which is any type
		includeValues(x.types, t.Values)
	}
	if len(singles) > 0 {
		slices.Sort(singles)
		u.parts = append(u.parts, roaring.BitmapOf(singles...))
	}
	return u
}

// missing returns the IDs that are in every ID term of s, and not in the index.
func (x *Index) missing(s Selector) []string {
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
