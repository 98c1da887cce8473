package target

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
)

// union is the set of nodes that satisfy one term, left in its parts.
type union struct {
	parts []*roaring.Bitmap // they belong to the index, and must not be changed
	size  int               // at least the number of nodes
}

// intersect returns the slots that are in every union, for reading only. It
// builds only the first and smallest union, and narrows that by the others.
func intersect(unions []union) *roaring.Bitmap {
	if len(unions) == 1 && len(unions[0].parts) == 1 {
		return unions[0].parts[0]
	}
	result := roaring.FastOr(unions[0].parts...)
	for _, u := range unions[1:] {
		result.AndAny(u.parts...)
	}
	return result
}

// workspace is the scratch memory of one selection.
type workspace struct {
	result, term, part []uint64 // a bit for each slot
	slots, spare       []uint32
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// intersect lists the slots, out of total, that are in every union. When every
// union is large, plain bits are quicker than compressed ones.
func (w *workspace) intersect(unions []union, total int) []uint32 {
	words := total/64 + 1
	if slices.ContainsFunc(unions, func(u union) bool { return u.size <= words*len(u.parts) }) {
		return intersect(unions).ToArray()
	}
	result, term, part := resize(&w.result, words), resize(&w.term, words), resize(&w.part, words)
	unions[0].write(result, part)
	for _, u := range unions[1:] {
		u.write(term, part)
		for i, word := range term {
			result[i] &= word
		}
	}
	slots := w.slots[:0]
	for i, word := range result {
		for ; word != 0; word &= word - 1 {
			slots = append(slots, uint32(i*64+bits.TrailingZeros64(word))) // It is a slot.
		}
	}
	w.slots = slots
	return slots
}

// write makes set hold the members of u, which has at least one part.
func (u union) write(set, scratch []uint64) {
	clear(set)
	u.parts[0].WriteDenseTo(set)
	for _, part := range u.parts[1:] {
		clear(scratch)
		part.WriteDenseTo(scratch)
		for i, word := range scratch {
			set[i] |= word
		}
	}
}

// resize gives a buffer the length n and returns it, with any contents.
func resize[E any](buffer *[]E, n int) []E {
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	return *buffer
}
