package target

import (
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
	sorted []string   // every ID, as of the last ranking
	ranks  []uint32   // by slot: 1 + its position in sorted, or 0 for none

	unrankedSelected int // since the last ranking
}

// sortCost is roughly the cost of sorting an unranked node, in units of the
// cost of carrying a ranked one over to the next ranking.
const sortCost = 32

// forget drops the rank of a slot that is being freed.
func (o *order) forget(slot uint32) {
	if o.ranked(slot) {
		o.ranks[slot] = 0
	}
}

func (o *order) ranked(slot uint32) bool { return int(slot) < len(o.ranks) && o.ranks[slot] != 0 }

// ids returns the IDs in the given slots, sorted. It overwrites slots.
func (o *order) ids(slots []uint32, entries []entry, w *workspace) []string {
	if len(slots) == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	positions, unranked := slots[:0], []uint32(nil)
	for _, slot := range slots {
		if o.ranked(slot) {
			positions = append(positions, o.ranks[slot]-1)
		} else {
			unranked = append(unranked, slot)
		}
	}
	ids := make([]string, len(positions), len(slots))
	for i, position := range radixSort(positions, resize(&w.spare, len(positions)), len(o.sorted)) {
		ids[i] = o.sorted[position]
	}
	if len(unranked) == 0 {
		return ids
	}

	extra := make([]string, len(unranked))
	for i, slot := range unranked {
		extra[i] = entries[slot].id
	}
	o.unrankedSelected += len(unranked)
	if o.unrankedSelected*sortCost > len(entries) {
		o.rerank(entries)
	}
	return merge(ids, extra, strings.Compare)
}

func (o *order) rerank(entries []entry) {
	type node struct {
		id   string
		slot uint32
		live bool
	}
	ranked := make([]node, len(o.sorted))
	var unranked []node
	for slot := uint32(0); int(slot) < len(entries); slot++ {
		if n := (node{entries[slot].id, slot, entries[slot].live}); o.ranked(slot) {
			ranked[o.ranks[slot]-1] = n
		} else if n.live {
			unranked = append(unranked, n)
		}
	}
	ranked = slices.DeleteFunc(ranked, func(n node) bool { return !n.live })
	ranked = merge(ranked, unranked, func(a, b node) int { return strings.Compare(a.id, b.id) })

	o.sorted, o.ranks, o.unrankedSelected = make([]string, len(ranked)), make([]uint32, len(entries)), 0
	var rank uint32
	for i, n := range ranked {
		rank++
		o.sorted[i], o.ranks[n.slot] = n.id, rank
	}
}

// merge inserts extra into a sorted list. It compares only a few of that
// list's elements for each extra one.
func merge[E any](sorted, extra []E, compare func(a, b E) int) []E {
	slices.SortFunc(extra, compare)
	end := len(sorted)
	sorted = append(sorted, extra...)
	for i, e := range slices.Backward(extra) {
		at, _ := slices.BinarySearchFunc(sorted[:end], e, compare)
		copy(sorted[at+i+1:], sorted[at:end])
		sorted[at+i], end = e, at
	}
	return sorted
}

// radixSort returns numbers, all below limit, sorted. It overwrites them
// and next, which is as long.
func radixSort(numbers, next []uint32, limit int) []uint32 {
	const digitBits = 10
	const digits = 1 << digitBits
	if len(numbers) < digits/8 {
		slices.Sort(numbers)
		return numbers
	}
	for shift := uint(0); (limit-1)>>shift > 0; shift += digitBits {
		var starts [digits + 1]uint32
		for _, n := range numbers {
			starts[n>>shift%digits+1]++
		}
		for digit := range digits {
			starts[digit+1] += starts[digit]
		}
		for _, n := range numbers {
			start := &starts[n>>shift%digits]
			next[*start] = n
			*start++
		}
		numbers, next = next, numbers
	}
	return numbers
}
