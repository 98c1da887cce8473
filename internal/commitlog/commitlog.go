// Package commitlog is the layout that our stores share. A partition is a log
// with one entry per commit, so a commit writes one entry however large the
// partition is. The first entry is a snapshot. When the entries after it
// outweigh it, the older ones are folded into a new snapshot.
package commitlog

import (
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// minTail is the size that the entries after the snapshot may always reach.
// Half of what is allowed stays after folding, so a reader that is a little
// behind can still catch up, and one that is reset had missed about as much as
// it now reads.
const minTail = 128 << 10

// Entry is one commit, or a snapshot of all up to its revision.
type Entry struct {
	Revision backend.Revision
	// Data holds its records, with a checksum.
	Data []byte
}

// Head sums up a partition's log.
type Head struct {
	Revision backend.Revision
	// Snapshot is the size of the first entry, and Tail that of the others.
	Snapshot, Tail int64
}

// Next returns the entry for a commit on top of the given revision.
func Next(after backend.Revision, c *backend.Commit) Entry {
	return Entry{backend.Revision{Seq: after.Seq + 1, ID: c.ID}, encode(c.Records)}
}

// Add returns the head after e is appended.
func (h Head) Add(e Entry) Head {
	return Head{e.Revision, h.Snapshot, h.Tail + int64(len(e.Data))}
}

// Overgrown reports whether it is time to call [Compact].
func (h Head) Overgrown() bool { return h.Tail > max(h.Snapshot, minTail) }

// Changes answers a reader at since. from returns the entries whose Seq is at
// least seq, oldest first.
func Changes(head, since backend.Revision, from func(seq int64) ([]Entry, error)) (backend.Changes, error) {
	if head == since {
		return backend.Changes{Revision: head}, nil
	}
	entries, err := from(since.Seq)
	reset := len(entries) == 0 || entries[0].Revision != since
	switch {
	case err != nil:
	case !reset:
		entries = entries[1:]
	case since.Seq > 0:
		entries, err = from(0)
	}
	if err != nil {
		return backend.Changes{}, err
	}
	if err := checkWhole(entries, head); err != nil {
		return backend.Changes{}, err
	}
	folded, err := fold(slices.Values(entries), !reset)
	if err != nil {
		return backend.Changes{}, err
	}
	return backend.Changes{Revision: head, Reset: reset, Records: folded.records()}, nil
}

// Compact folds the older part of a whole log into a snapshot, which replaces
// every entry up to its revision. It also returns the size of those that stay.
// If release is not nil it is called every few entries, so that a store whose
// entries are mapped from a file need not have them all in memory at once.
func Compact(entries []Entry, release func()) (snapshot Entry, tail int64, err error) {
	if len(entries) == 0 {
		return Entry{}, 0, damaged("every commit is missing")
	}
	if err := checkWhole(entries, entries[len(entries)-1].Revision); err != nil {
		return Entry{}, 0, err
	}
	keep, last := int64(max(len(entries[0].Data), minTail)/2), len(entries)-1
	for ; last > 0 && tail+int64(len(entries[last].Data)) <= keep; last-- {
		tail += int64(len(entries[last].Data))
	}
	folded, err := fold(func(yield func(Entry) bool) {
		for i, e := range entries[:last+1] {
			if release != nil && i%64 == 1 {
				release()
			}
			if !yield(e) {
				return
			}
		}
	}, false)
	if err != nil {
		return Entry{}, 0, err
	}
	return Entry{entries[last].Revision, folded.encode()}, tail, nil
}

// checkWhole refuses entries that do not lead to head without a gap.
func checkWhole(entries []Entry, head backend.Revision) error {
	var last backend.Revision
	for i, e := range entries {
		if i > 0 && e.Revision.Seq != last.Seq+1 {
			return damaged("commit %d is missing", last.Seq+1)
		}
		last = e.Revision
	}
	if last != head {
		return damaged("commit %d is missing", head.Seq)
	}
	return nil
}
