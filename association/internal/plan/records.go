package plan

import (
	"iter"
	"time"
)

// Table maps keys to stored values. A value is never changed in place.
type Table[V any] interface {
	Get(key string) (V, bool)
	Ref(key string) *V
	Put(key string, value V)
	Delete(key string)
	Len() int
	All() iter.Seq2[string, *V]
	Sorted() iter.Seq2[string, *V]
}

// Cell holds one stored value.
type Cell[V any] interface {
	Get() (V, bool)
	Put(value V)
}

// Log is append-only history, numbered from 1.
type Log[V any] interface {
	Last() int64
	Append(now time.Time, values ...V) int64
}

// Records are one association's state. The JSON of their types is the store
// format. Whoever supplies the tables reports each change of a node or a batch
// to IndexNode or IndexBatch.
type Records struct {
	// Definition is nil if the association does not exist.
	Definition *Definition
	Progress   Cell[Progress]
	Nodes      Table[Node]
	Queue      Table[Batch]   // the live execution's nodes, by batch number
	Requests   Table[Request] // calls of Apply, by node
	Receipts   Table[Receipt] // by command key
	Results    Log[Result]
	Executions Log[PastExecution]
	// Redials holds the executions that only found the same nodes unreachable
	// again. They are kept apart so that they evict no other.
	Redials Log[PastExecution]

	commands map[string]*Node // the nodes that have a command
	slots    map[int64]int    // how many slots each version holds
	queued   map[string]int32 // how many batches name each node
	tally    map[ExecutionID]Counts
}

// NewRecords returns records whose tables have yet to be set.
func NewRecords() Records {
	return Records{commands: map[string]*Node{}, slots: map[int64]int{}, queued: map[string]int32{}, tally: map[ExecutionID]Counts{}}
}

// Batch is a run of nodes from one wave, in the order that they take turns.
type Batch struct {
	// Wave is its name. Nodes under different names never run together.
	Wave  string `json:",omitzero"`
	Nodes []string
	// Rule is its wave's place in [Definition.Waves], counted from 1, or zero.
	Rule int `json:",omitzero"`
	// Others are members of its wave that take no turn, as they have run.
	Others []string `json:",omitzero"`
}

// Request asks for a run on one node, outside the schedule.
type Request struct {
	Since, Expires time.Time
	Extension      Extension `json:",omitzero"`
}

// Receipt names a command whose result is stored here and still kept on its node.
type Receipt struct {
	Node, Address string
	User          string `json:",omitzero"`
	Deadline      time.Time
}

// IndexNode follows a change to a node. Nil is a record that is absent.
func (r *Records) IndexNode(id string, before, after *Node) {
	r.count(before, -1)
	r.count(after, 1)
	if after != nil && after.Command != nil {
		r.commands[id] = after
	} else {
		delete(r.commands, id)
	}
}

func (r *Records) count(n *Node, by int) {
	if n == nil {
		return
	}
	if n.holdsSlot() {
		addCount(r.slots, n.Version, by)
	}
	if n.Absent > 0 || n.State == NodeSkipped && (n.Cause == CauseUntargeted || n.Cause == CauseTerminated) {
		return
	}
	counts := r.tally[n.Round]
	counts.add(n.State, by)
	if counts == (Counts{}) {
		delete(r.tally, n.Round)
	} else {
		r.tally[n.Round] = counts
	}
}

// IndexBatch follows a change to a batch.
func (r *Records) IndexBatch(_ string, before, after *Batch) {
	if after != nil {
		for _, id := range after.Nodes {
			addCount(r.queued, id, 1)
		}
	}
	if before != nil {
		for _, id := range before.Nodes {
			addCount(r.queued, id, -1)
		}
		if len(r.queued) == 0 {
			r.queued = map[string]int32{} // a map never gives its memory back
		}
	}
}

func addCount[K comparable, N int | int32](counts map[K]N, key K, by N) {
	counts[key] += by
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// Commands returns the nodes that have a command. The map must not be changed.
func (r *Records) Commands() map[string]*Node { return r.commands }

// Busy reports whether any command holds a concurrency slot.
func (r *Records) Busy() bool { return len(r.slots) > 0 }

// Runs reports whether a command of the version holds a concurrency slot.
func (r *Records) Runs(version int64) bool { return r.slots[version] > 0 }

// RunsOther reports whether a command of any other version holds one.
func (r *Records) RunsOther(version int64) bool {
	return len(r.slots) > 1 || r.Busy() && !r.Runs(version)
}
