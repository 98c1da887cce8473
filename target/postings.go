package target

import (
	"github.com/RoaringBitmap/roaring/v2"
)

// slotSet is a set of node slots. Many tag values, such as host names, belong
// to one node, so a single member is held without a bitmap.
type slotSet struct {
	size uint32
	one  uint32          // the member, when size is 1
	many *roaring.Bitmap // the members, when size is more
}

// add inserts a slot that is not in the set.
func (s *slotSet) add(slot uint32) {
	switch s.size++; s.size {
	case 1:
		s.one = slot
	case 2:
		s.many = roaring.BitmapOf(s.one, slot)
	default:
		s.many.Add(slot)
	}
}

// remove deletes a slot that is in the set.
func (s *slotSet) remove(slot uint32) {
	if s.size--; s.size == 0 {
		return
	}
	s.many.Remove(slot)
	if s.size == 1 {
		s.one, s.many = s.many.Minimum(), nil
	}
}

// column indexes one attribute of nodes: a tag key, or the type.
type column struct {
	key      string
	slots    slotSet // the nodes that have any value
	postings map[string]*posting
}

// posting is one value of a column, with the nodes that have it. Nodes point
// to their postings, so each key and value is stored once.
type posting struct {
	column *column
	value  string
	slots  slotSet
}

func newColumn(key string) *column {
	return &column{key: key, postings: map[string]*posting{}}
}

// add gives a value to a node that has none in this column.
func (c *column) add(slot uint32, value string) *posting {
	c.slots.add(slot)
	return c.post(slot, value)
}

// remove takes the node out of p's column.
func (p *posting) remove(slot uint32) {
	p.column.slots.remove(slot)
	p.unpost(slot)
}

// move changes the node's value in p's column.
func (p *posting) move(slot uint32, value string) *posting {
	p.unpost(slot)
	return p.column.post(slot, value)
}

func (c *column) post(slot uint32, value string) *posting {
	p := c.postings[value]
	if p == nil {
		p = &posting{column: c, value: value}
		c.postings[value] = p
	}
	p.slots.add(slot)
	return p
}

func (p *posting) unpost(slot uint32) {
	if p.slots.remove(slot); p.slots.size == 0 {
		delete(p.column.postings, p.value)
	}
}
