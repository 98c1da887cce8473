package commitlog

import (
	"math"
	"slices"
)

// Compact folds the older part of a whole log into a snapshot, which replaces
// every entry up to its revision. It also returns the size of those that stay.
func Compact(entries []Entry) (snapshot Entry, tail int64, err error) {
	merges, err := Plan(entries, math.MaxInt64)
	if err != nil {
		return Entry{}, 0, err
	}
	old := merges[0].entries
	snapshot, _, err = merges[0].Apply(Head{}, entries[:old])
	return snapshot, size(entries[old:]), err
}

// Merge is one step of a compaction. It replaces a run of entries with one part
// of the snapshot, which holds only the records that still count.
type Merge struct {
	// From and To are the Seq of the run's first and last entry.
	From, To int64
	// Size is that of the run.
	Size int64

	entries int
	sizes   []uint32 // as in folding
}

// Plan is [Compact] in steps, for a store that should not hold a second copy of
// a whole partition. Each step reads one entry, or at most limit bytes, and a
// part in which nothing has changed needs none. The log is whole after each
// step, provided that they are applied in order; commits may be added between.
func Plan(entries []Entry, limit int64) ([]Merge, error) {
	base := slices.IndexFunc(entries, func(e Entry) bool { return !e.Part })
	if base < 0 {
		return nil, damaged("every commit is missing")
	}
	if err := checkWhole(entries, entries[len(entries)-1].Revision); err != nil {
		return nil, err
	}
	room, end := max(size(entries[:base+1])/4, minTail/2), len(entries)
	for ; end > base+1 && int64(len(entries[end-1].Data)) <= room; end-- {
		room -= int64(len(entries[end-1].Data))
	}
	f, err := fold(entries[:end], false)
	if err != nil {
		return nil, err
	}

	var merges []Merge
	for from, to := 0, 0; from < end; from = to {
		m := Merge{From: entries[from].Revision.Seq}
		for ; to < end && (to == from || m.Size+int64(len(entries[to].Data)) <= limit); to++ {
			m.To, m.Size = entries[to].Revision.Seq, m.Size+int64(len(entries[to].Data))
		}
		m.entries, m.sizes = to-from, f.sizes[f.starts[from]:f.starts[to]]
		if m.entries > 1 || !entries[from].Part || slices.Contains(m.sizes, 0) {
			merges = append(merges, m)
		}
	}
	return merges, nil
}

// Apply returns the entry that replaces the run, which is given, and the head
// that follows. The entry shares no memory with the run.
func (m Merge) Apply(head Head, run []Entry) (Entry, Head, error) {
	if len(run) != m.entries {
		return Entry{}, head, damaged("a commit from %d to %d is missing", m.From, m.To)
	}
	data, err := folding{entries: run, sizes: m.sizes}.encode()
	if err != nil {
		return Entry{}, head, err
	}
	for _, e := range run {
		if e.Revision.Seq <= head.Base {
			head.Snapshot -= int64(len(e.Data))
		} else {
			head.Tail -= int64(len(e.Data))
		}
	}
	head.Snapshot, head.Base = head.Snapshot+int64(len(data)), max(head.Base, m.To)
	return Entry{Revision: run[len(run)-1].Revision, Data: data, Part: m.To < head.Base}, head, nil
}

func size(entries []Entry) (n int64) {
	for _, e := range entries {
		n += int64(len(e.Data))
	}
	return n
}
