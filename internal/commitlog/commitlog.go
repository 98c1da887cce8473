// Package commitlog is the layout that our stores share. A partition is a log
// with one entry per commit, so a commit writes one entry however large the
// partition is. The log begins with a snapshot, in one entry or in several
// parts. When the entries after it outweigh it, the older ones are folded in.
package commitlog

import (
	"github.com/fleetkit/fleetkit/backend"
)

// minTail is the size that the entries after the snapshot may always reach.
// Half of it stays after folding, or a quarter of the snapshot's size if that is
// more. So a reader that is a little behind can still catch up, and one that is
// reset reads only a few times what it had missed.
const minTail = 128 << 10

// Entry is one commit, or a snapshot of all up to its revision.
type Entry struct {
	Revision backend.Revision
	// Data holds its records, with a checksum.
	Data []byte
	// Part marks a part of the snapshot that is not the last. Its revision only
	// gives its place: no reader can catch up from there.
	Part bool
}

// Head sums up a partition's log.
type Head struct {
	Revision backend.Revision
	// Snapshot is the size of the snapshot, and Tail that of the later entries.
	Snapshot, Tail int64
	// Base is the Seq at which the snapshot ends. Only a store that keeps it in
	// parts needs this.
	Base int64
}

// Next returns the entry for a commit on top of the given revision.
func Next(after backend.Revision, c *backend.Commit) Entry {
	return Entry{Revision: backend.Revision{Seq: after.Seq + 1, ID: c.ID}, Data: encode(c.Records)}
}

// Add returns the head after e is appended.
func (h Head) Add(e Entry) Head {
	h.Revision, h.Tail = e.Revision, h.Tail+int64(len(e.Data))
	return h
}

// Overgrown reports whether it is time to call [Compact] or [Plan].
func (h Head) Overgrown() bool { return h.Tail > max(h.Snapshot, minTail) }

// Changes answers a reader at since. from returns the entries whose Seq is at
// least seq, oldest first.
func Changes(head, since backend.Revision, from func(seq int64) ([]Entry, error)) (backend.Changes, error) {
	if head == since {
		return backend.Changes{Revision: head}, nil
	}
	entries, err := from(since.Seq)
	reset := len(entries) == 0 || entries[0].Revision != since || entries[0].Part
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
	folded, err := fold(entries, !reset)
	if err != nil {
		return backend.Changes{}, err
	}
	records, err := folded.records()
	return backend.Changes{Revision: head, Reset: reset, Records: records}, err
}

// checkWhole refuses entries that do not lead to head without a gap.
func checkWhole(entries []Entry, head backend.Revision) error {
	var last backend.Revision
	for i, e := range entries {
		if i > 0 && !entries[i-1].Part && e.Revision.Seq != last.Seq+1 {
			return damaged("commit %d is missing", last.Seq+1)
		}
		last = e.Revision
	}
	if last != head {
		return damaged("commit %d is missing", head.Seq)
	}
	return nil
}
