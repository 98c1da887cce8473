package target

// column indexes one attribute of nodes: a tag key, or the type.
type column struct {
	key     string
	slots   slotSet // the nodes that have any value
	byValue map[string]postingID
}

func newColumn(key string) *column { return &column{key: key, byValue: map[string]postingID{}} }

// posting is one value of a column, with the nodes that have it.
type posting struct {
	column *column
	value  string
	slots  slotSet
}

// postingID is all that a node stores for a tag, in place of two strings.
type postingID = uint32

// postings holds the values in use, of every column.
type postings struct{ slab[posting] }

// add gives a value to a node that has none in column c.
func (ps *postings) add(c *column, slot uint32, value string) postingID {
	c.slots.add(slot)
	return ps.post(c, slot, value)
}

// drop takes a node out of the column in which it has the posting id.
func (ps *postings) drop(id postingID, slot uint32) {
	ps.unpost(id, slot).slots.remove(slot)
}

// move replaces the node's posting id by another value of the same column.
func (ps *postings) move(id postingID, slot uint32, value string) postingID {
	return ps.post(ps.unpost(id, slot), slot, value)
}

func (ps *postings) post(c *column, slot uint32, value string) postingID {
	id, ok := c.byValue[value]
	if !ok {
		id = ps.slab.add(posting{column: c, value: value})
		c.byValue[value] = id
	}
	ps.at(id).slots.add(slot)
	return id
}

func (ps *postings) unpost(id postingID, slot uint32) *column {
	p := ps.at(id)
	c := p.column
	p.slots.remove(slot)
	if p.slots.size == 0 {
		delete(c.byValue, p.value)
		ps.remove(id)
	}
	return c
}
