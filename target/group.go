package target

import (
	"maps"
	"slices"
)

// selector returns the terms that decide membership of g. With neither tags
// nor members, that is an empty list of IDs.
func (g Group) selector() Selector {
	var s Selector
	for key, values := range g.Tags {
		s = append(s, Tag(key, values...)...)
	}
	if len(s) == 0 {
		s = IDs(g.Members...)
	}
	if len(g.Types) > 0 {
		s = s.And(OfType(g.Types...))
	}
	return s
}

// normalized returns a deep copy of g whose lists are sorted sets.
func (g Group) normalized() Group {
	n := Group{Name: g.Name, Members: sortedSet(g.Members), Types: sortedSet(g.Types)}
	if len(g.Tags) > 0 {
		n.Tags = make(map[string][]string, len(g.Tags))
		for key, values := range g.Tags {
			n.Tags[key] = sortedSet(values)
		}
	}
	return n
}

// equal compares the definitions of two normalized groups.
func (g Group) equal(h Group) bool {
	return maps.EqualFunc(g.Tags, h.Tags, slices.Equal) && slices.Equal(g.Members, h.Members) && slices.Equal(g.Types, h.Types)
}
