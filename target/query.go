package target

import (
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"
)

// union is the nodes that satisfy one term: those in any of its parts.
type union struct {
	parts []*slotSet // they belong to the index, and must not be changed
	size  int        // at least the number of nodes
}

func (u union) has(slot uint32) bool {
	return slices.ContainsFunc(u.parts, func(part *slotSet) bool { return part.has(slot) })
}

// intersection is the nodes that are in every union. It has at least one, and
// the smallest comes first.
type intersection []union

func (in intersection) has(slot uint32) bool {
	return !slices.ContainsFunc(in, func(u union) bool { return !u.has(slot) })
}

func (in intersection) parts() (n int) {
	for _, u := range in {
		n += len(u.parts)
	}
	return n
}

// writeTo makes bits hold the intersection. It overwrites scratch.
func (in intersection) writeTo(bits, scratch *bitset.BitSet) {
	in[0].writeTo(bits)
	for _, u := range in[1:] {
		u.writeTo(scratch)
		bits.InPlaceIntersection(scratch)
	}
}

func (u union) writeTo(bits *bitset.BitSet) {
	bits.ClearAll()
	for _, part := range u.parts {
		part.addTo(bits)
	}
}

// query is a selector resolved against an index.
type query struct {
	include intersection
	exclude []intersection
	slots   int // how many the index has, free ones included
}

// lookupCost is roughly the cost of looking for one slot in one set, in units
// of the cost of one bit in an operation on whole bitsets.
const lookupCost = 256

// run returns the selected slots, in memory that belongs to w.
func (q query) run(w *workspace) *slotSet {
	lookups := 1 + q.include[1:].parts()
	for _, excluded := range q.exclude {
		lookups += excluded.parts()
	}
	if int64(q.include[0].size)*int64(lookups) < int64(q.slots/lookupCost) {
		return q.filter(w)
	}
	result, excluded, scratch := w.bitset(0, q.slots), w.bitset(1, q.slots), w.bitset(2, q.slots)
	q.include.writeTo(result, scratch)
	for _, in := range q.exclude {
		in.writeTo(excluded, scratch)
		result.InPlaceDifference(excluded)
	}
	return &slotSet{size: int(result.Count()), bits: result}
}

// filter tests each node of the smallest union against the other terms, so its
// cost does not grow with the index.
func (q query) filter(w *workspace) *slotSet {
	w.candidates = w.candidates[:0]
	for _, part := range q.include[0].parts {
		w.candidates = part.appendTo(w.candidates)
	}
	slices.Sort(w.candidates)
	selected := slices.DeleteFunc(slices.Compact(w.candidates), func(slot uint32) bool {
		return !q.include[1:].has(slot) || slices.ContainsFunc(q.exclude, func(in intersection) bool { return in.has(slot) })
	})
	return &slotSet{size: len(selected), list: selected}
}

// workspace is the scratch memory of one selection.
type workspace struct {
	words                    [3][]uint64
	candidates, slots, spare []uint32
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// bitset returns the ith of w's bitsets, with a bit for each slot and any contents.
func (w *workspace) bitset(i, slots int) *bitset.BitSet {
	return bitset.From(resize(&w.words[i], slots/64+1))
}

// resize gives a buffer the length n and returns it, with any contents.
func resize[E any](buffer *[]E, n int) []E {
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	return *buffer
}
