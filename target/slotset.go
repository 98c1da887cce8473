package target

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// slotSet is a set of node slots. A common value has a bit for every slot. A
// rare one, such as a host name, has a sorted list, which takes less memory.
type slotSet struct {
	size int
	list []uint32       // the members, if bits is nil
	bits *bitset.BitSet // the members, otherwise
}

// A list becomes bits when it holds one slot in denseRatio, and bits become a
// list at one in sparseRatio. The gap keeps a set from changing back and forth.
const (
	minDenseSize = 64
	denseRatio   = 128
	sparseRatio  = 512
)

// add inserts a slot that is not in the set.
func (s *slotSet) add(slot uint32) {
	s.size++
	if s.bits != nil && s.size*sparseRatio < int(slot) {
		s.useList()
	}
	if s.bits != nil {
		s.bits.Set(uint(slot))
		return
	}
	at, _ := slices.BinarySearch(s.list, slot)
	s.list = slices.Insert(s.list, at, slot)
	if last := s.list[len(s.list)-1]; s.size >= minDenseSize && s.size*denseRatio > int(last) {
		bits := bitset.New(uint(last) + 1)
		s.addTo(bits)
		s.list, s.bits = nil, bits
	}
}

// remove deletes a slot that is in the set.
func (s *slotSet) remove(slot uint32) {
	s.size--
	if s.bits == nil {
		at, _ := slices.BinarySearch(s.list, slot)
		s.list = slices.Delete(s.list, at, at+1)
		return
	}
	s.bits.Clear(uint(slot))
	if s.size*sparseRatio < int(s.bits.Len()) {
		s.useList()
	}
}

func (s *slotSet) useList() { s.list, s.bits = s.appendTo(make([]uint32, 0, s.size)), nil }

func (s *slotSet) has(slot uint32) bool {
	if s.bits != nil {
		return s.bits.Test(uint(slot))
	}
	_, found := slices.BinarySearch(s.list, slot)
	return found
}

// appendTo appends the members to slots, in order.
func (s *slotSet) appendTo(slots []uint32) []uint32 {
	if s.bits == nil {
		return append(slots, s.list...)
	}
	for slot := range s.bits.EachSet() {
		slots = append(slots, uint32(slot))
	}
	return slots
}

// addTo sets the members' bits in another set.
func (s *slotSet) addTo(bits *bitset.BitSet) {
	if s.bits != nil {
		bits.InPlaceUnion(s.bits)
	}
	for _, slot := range s.list {
		bits.Set(uint(slot))
	}
}
