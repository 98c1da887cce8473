package backend

import "context"

// Store keeps the managers' state. A partition holds one group, association or
// scaler: keyed records under one revision, and an ordered history. The
// managers can share a store. Partition names and keys are UTF-8 without NUL;
// values are opaque and never empty. Neither side modifies a value that it has
// passed to the other.
type Store interface {
	// Read returns what changed in a partition after since. It sees every
	// commit acknowledged before the call.
	Read(ctx context.Context, partition string, since Revision) (Changes, error)

	// Update calls decide with what Read would return, and applies its commit
	// atomically, with no other commit between. It creates the partition if
	// need be. A nil error means that the commit is durable; after an error it
	// may have landed, or may land later. If decide fails, or returns nil,
	// nothing is written and Update returns decide's error.
	//
	// A store may call decide on a guess and, if that was stale, call it again.
	// Changes are always relative to since, and only the last call counts.
	Update(ctx context.Context, partition string, since Revision, decide func(Changes) (*Commit, error)) error

	// Partitions returns the revision of each partition whose name has the
	// given prefix.
	Partitions(ctx context.Context, prefix string) (map[string]Revision, error)

	// History returns up to limit of a partition's history records that lie in
	// the range, greatest key first, comparing bytes.
	History(ctx context.Context, partition string, keys KeyRange, limit int) ([]Record, error)

	// Exclusive reports whether only one process can have the store open. A
	// manager that starts on such a store takes over at once; on any other it
	// waits until the earlier owner's heartbeat has stopped.
	Exclusive() bool
}

// StoreWatcher is a [Store] that announces commits, so that replicas see each
// other's changes sooner than polling would show them.
type StoreWatcher interface {
	Store
	// WatchStore calls changed with the name of each partition that has the
	// given prefix, soon after a commit to it, until ctx ends or watching
	// fails. It may merge, repeat or miss announcements. If it returns
	// [errors.ErrUnsupported] it is not called again.
	WatchStore(ctx context.Context, prefix string, changed func(partition string)) error
}

// StoreBatcher is a [Store] on which concurrent calls share round trips or
// syncs. A manager's background work has at most 8 calls in flight on any other
// store, so that they never delay a host's calls for long.
type StoreBatcher interface {
	Store
	// BatchSize returns how many concurrent calls take about as long as one.
	BatchSize() int
}

// StoreConfirmer is a [Store] that can tell when it is a copy, or was restored
// from a backup. Such a store may take busy machines for idle ones, so the
// managers hold all background work, and report [fleetkit.Stalled], until the
// host confirms it.
type StoreConfirmer interface {
	Store
	// Unconfirmed returns why this may not be the live store, or "" if it is.
	// A running manager calls it at every poll.
	Unconfirmed(ctx context.Context) (reason string, err error)
	// Confirm records durably that this is the live store. Only a host calls it.
	Confirm(ctx context.Context) error
}

// Revision identifies a partition's state. The zero value is that of a
// partition which does not exist.
type Revision struct {
	// Seq counts commits, from 1.
	Seq int64
	// ID is the last commit's. It tells apart two histories that reached the
	// same Seq, as after a restored backup.
	ID int64
}

// Record is a key and its value. A nil value marks a deletion.
type Record struct {
	Key   string
	Value []byte
}

// Changes brings a reader from the revision that it last saw to the present.
type Changes struct {
	// Revision is the present one.
	Revision Revision
	// Reset means that Records holds the whole partition and the reader must
	// drop all else. It is set whenever the store does not recognise the
	// reader's revision, in both Seq and ID: that may have been pruned, lost in
	// a restore, or deleted with its partition. It may be set for a reader at
	// the zero revision, and never for one at the present revision otherwise.
	Reset bool
	// Records holds the writes and deletions. A key may repeat; the last wins.
	Records []Record
}

// Commit is one atomic change to a partition. It adds 1 to the revision's Seq.
type Commit struct {
	// ID is random, and becomes the revision's ID.
	ID int64
	// Records holds writes and deletions, applied in order.
	Records []Record
	// History holds records to add to the history, under keys that are new.
	History []Record
	// Prune holds ranges of history to delete, after History is added.
	Prune []KeyRange
	// Delete removes the partition and its history. The other fields are ignored.
	Delete bool
}

// KeyRange holds the keys from From up to, but not including, To.
type KeyRange struct {
	From, To string
}
