package target

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
)

// order sorts selections by ID without comparing IDs, which would cost many
// times more than finding them. It remembers each node's rank among all nodes.
//
// A new node has no rank, so that adding it stays cheap, and is sorted by
// comparison whenever it is selected. Once that has cost about as much as
// ranking would, all nodes are ranked again.
type order struct {
	mu     sync.Mutex // readers of the index share the order, and update it
	ranks  []uint32   // by slot: 1 + its position in sorted, or 0 for none
	sorted []uint32   // slots by ID, as of the last ranking
	debt   int        // unranked nodes selected since then
}

// rerankShare is the cost of sorting an unranked node, in units of the cost of
// ranking a ranked one again.
const rerankShare = 32

// forget drops the rank of a slot that is being freed.
func (o *order) forget(slot uint32) {
	if o.ranked(slot) {
		o.ranks[slot] = 0
	}
}

func (o *order) ranked(slot uint32) bool { return int(slot) < len(o.ranks) && o.ranks[slot] != 0 }

// ids returns the IDs in the given slots, sorted.
func (o *order) ids(slots []uint32, entries []entry) []string {
	if len(slots) == 0 {
		return nil
	}
	ids := make([]string, len(slots))
	for i, slot := range o.sort(slots, entries) {
		ids[i] = entries[slot].id
	}
	return ids
}

func (o *order) sort(slots []uint32, entries []entry) []uint32 {
	o.mu.Lock()
	defer o.mu.Unlock()
	known, unranked := o.split(slots)
	if o.debt += len(unranked); len(unranked) > 0 && o.debt > len(entries)/rerankShare {
		o.rerank(entries)
		known, unranked = o.split(slots)
	}
	sortDistinct(known, len(o.sorted))
	for i, position := range known {
		known[i] = o.sorted[position]
	}
	return mergeByID(known, unranked, entries)
}

// split returns the positions of the slots that are ranked, and the other slots.
func (o *order) split(slots []uint32) (positions, unranked []uint32) {
	positions = make([]uint32, 0, len(slots))
	for _, slot := range slots {
		if o.ranked(slot) {
			positions = append(positions, o.ranks[slot]-1)
		} else {
			unranked = append(unranked, slot)
		}
	}
	return positions, unranked
}

func (o *order) rerank(entries []entry) {
	var unranked []uint32
	for slot := uint32(0); int(slot) < len(entries); slot++ {
		if entries[slot].typ != nil && !o.ranked(slot) {
			unranked = append(unranked, slot)
		}
	}
	kept := slices.DeleteFunc(o.sorted, func(slot uint32) bool { return !o.ranked(slot) })
	o.sorted, o.ranks, o.debt = mergeByID(kept, unranked, entries), make([]uint32, len(entries)), 0
	var rank uint32
	for _, slot := range o.sorted {
		rank++
		o.ranks[slot] = rank
	}
}

// mergeByID returns the slots of both lists in ID order, which the first is in
// already. It reads only a few of the first list's IDs for each extra slot.
func mergeByID(sorted, extra []uint32, entries []entry) []uint32 {
	if len(extra) == 0 {
		return sorted
	}
	byID := func(a, b uint32) int { return strings.Compare(entries[a].id, entries[b].id) }
	slices.SortFunc(extra, byID)
	merged := make([]uint32, 0, len(sorted)+len(extra))
	for _, slot := range extra {
		before, _ := slices.BinarySearchFunc(sorted, slot, byID)
		merged = append(append(merged, sorted[:before]...), slot)
		sorted = sorted[before:]
	}
	return append(merged, sorted...)
}

// sortDistinct sorts distinct numbers below limit. Unless they are very sparse,
// it is quickest to set a bit for each and read the bits back.
func sortDistinct(numbers []uint32, limit int) {
	words := limit/64 + 1
	if len(numbers)*16 < words {
		slices.Sort(numbers)
		return
	}
	set := make([]uint64, words)
	for _, n := range numbers {
		set[n/64] |= 1 << (n % 64)
	}
	numbers = numbers[:0]
	for i, word := range set {
		for ; word != 0; word &= word - 1 {
			numbers = append(numbers, uint32(i*64+bits.TrailingZeros64(word))) //nolint:gosec // It was a uint32 above.
		}
	}
}
