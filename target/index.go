package target

import (
	"iter"
	"maps"
	"slices"
)

// Index holds nodes and resource groups, and finds the nodes that a selector
// picks. Changing a node costs about the same at any size. The index
// keeps no map or slice that it is given, and shares none that it returns.
//
// Like a map, it may be read from many goroutines at once, but not while it is
// being changed.
type Index struct {
	limits  Limits
	slots   map[string]uint32 // by node ID: where in entries it is
	entries slab[entry]
	values  postings
	tags    map[string]*column
	types   *column // every node is in it, if only with the empty type
	groups  map[string]indexedGroup
	order   order
}

// entry is a Node in compact form.
type entry struct {
	id, address string
	tags        []postingID
	typ         postingID
	offline     bool
	live        bool // false in a free slot
}

type indexedGroup struct {
	group    Group
	selector Selector
	err      error // why it cannot be used
}

// NewIndex returns an empty index, whose [Index.Select] enforces limits.
func NewIndex(limits Limits) *Index {
	return &Index{
		limits: limits,
		slots:  map[string]uint32{},
		tags:   map[string]*column{},
		types:  newColumn(""),
		groups: map[string]indexedGroup{},
	}
}

// Put adds a node, or replaces the one with its ID. It reports whether that
// changed anything.
func (x *Index) Put(n Node) (changed bool) {
	slot, known := x.slots[n.ID]
	if !known {
		slot = x.entries.add(entry{id: n.ID, live: true})
		x.slots[n.ID] = slot
		x.entries.at(slot).typ = x.values.add(x.types, slot, n.Type)
	}
	e := x.entries.at(slot)
	changed = !known || e.address != n.Address || e.offline != n.Offline
	e.address, e.offline = n.Address, n.Offline
	if x.values.at(e.typ).value != n.Type {
		e.typ, changed = x.values.move(e.typ, slot, n.Type), true
	}
	return x.retag(slot, n.Tags) || changed
}

// retag makes tags the node's tags, touching only the postings that differ.
func (x *Index) retag(slot uint32, tags map[string]string) (changed bool) {
	e := x.entries.at(slot)
	kept := e.tags[:0]
	for _, id := range e.tags {
		p := x.values.at(id)
		c := p.column
		switch value, ok := tags[c.key]; {
		case !ok:
			x.values.drop(id, slot)
			if c.slots.size == 0 {
				delete(x.tags, c.key)
			}
			changed = true
		case value != p.value:
			kept, changed = append(kept, x.values.move(id, slot, value)), true
		default:
			kept = append(kept, id)
		}
	}
	e.tags = kept
	if len(kept) == len(tags) {
		return changed
	}

	e.tags = slices.Grow(kept, len(tags)-len(kept))
	for key, value := range tags {
		c := x.tags[key]
		if c == nil {
			c = newColumn(key)
			x.tags[key] = c
		}
		if !slices.ContainsFunc(kept, func(id postingID) bool { return x.values.at(id).column == c }) {
			e.tags = append(e.tags, x.values.add(c, slot, value))
		}
	}
	return true
}

// Remove deletes a node, and reports whether it was there.
func (x *Index) Remove(id string) bool {
	slot, ok := x.slots[id]
	if !ok {
		return false
	}
	x.retag(slot, nil)
	x.values.drop(x.entries.at(slot).typ, slot)
	x.entries.remove(slot)
	x.order.forget(slot)
	delete(x.slots, id)
	return true
}

// Get returns the node with the given ID. Its Tags are nil if it has none.
func (x *Index) Get(id string) (Node, bool) {
	slot, ok := x.slots[id]
	if !ok {
		return Node{}, false
	}
	e := x.entries.at(slot)
	n := Node{ID: e.id, Type: x.values.at(e.typ).value, Address: e.address, Offline: e.offline}
	if len(e.tags) > 0 {
		n.Tags = make(map[string]string, len(e.tags))
		for _, id := range e.tags {
			p := x.values.at(id)
			n.Tags[p.column.key] = p.value
		}
	}
	return n, true
}

// Has reports whether the index holds a node with the given ID.
func (x *Index) Has(id string) bool {
	_, ok := x.slots[id]
	return ok
}

// Len returns the number of nodes.
func (x *Index) Len() int { return len(x.slots) }

// IDs yields the ID of every node, in no particular order. The loop may remove
// nodes.
func (x *Index) IDs() iter.Seq[string] { return maps.Keys(x.slots) }

// PutGroup adds a resource group, or replaces the one with its name. It
// reports whether that changed anything. A group that fails
// [Limits.CheckGroup] is kept, and selecting it returns that error.
func (x *Index) PutGroup(g Group) (changed bool) {
	g = g.normalized()
	if old, ok := x.groups[g.Name]; ok && old.group.equal(g) {
		return false
	}
	x.groups[g.Name] = indexedGroup{g, g.selector(), x.limits.CheckGroup(g)}
	return true
}

// RemoveGroup deletes a resource group, and reports whether it was there.
func (x *Index) RemoveGroup(name string) bool {
	_, ok := x.groups[name]
	delete(x.groups, name)
	return ok
}

// Group returns the named resource group, with its lists sorted.
func (x *Index) Group(name string) (Group, bool) {
	g, ok := x.groups[name]
	return g.group.normalized(), ok
}

// Groups yields the name of every resource group, in no particular order. The
// loop may remove groups.
func (x *Index) Groups() iter.Seq[string] { return maps.Keys(x.groups) }
