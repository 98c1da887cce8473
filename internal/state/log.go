package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// chunkSize is the most entries in one history record. A record holds what one
// commit added to one log, and its key has the number of its first entry.
const chunkSize = 128

// DefaultBytes bounds a [Log] whose retention gives no size.
const DefaultBytes = 256 << 20

// Retention bounds a [Log].
type Retention struct {
	// Count and Age are no bound if they are zero.
	Count int
	Age   time.Duration
	// Bytes bounds the entries' JSON, to within an eighth. Zero is [DefaultBytes].
	Bytes int64
}

// Log is append-only history. Entries are written in the same commit as the
// tables, numbered from 1, and not kept in memory.
type Log[V any] struct {
	schema *Schema
	name   string
	keep   Retention
}

// logHead is the stored summary of a log.
type logHead struct {
	Last int64
	// Pruned is the last entry that has been given up.
	Pruned int64 `json:",omitzero"`
	// Marks says how old entries are, coarsely, so that pruning by age reads nothing.
	Marks []logMark `json:",omitzero"`
	// Bytes is the size of all entries ever added, and Sizes has its earlier
	// values, so that pruning by size reads nothing.
	Bytes int64      `json:",omitzero"`
	Sizes []sizeMark `json:",omitzero"`
}

// sizeMark says that the entries up to Last had a size of Bytes.
type sizeMark struct{ Last, Bytes int64 }

// logMark says that the entries up to Last were written before Unix.
type logMark struct{ Last, Unix int64 }

type historyEntry struct {
	log    string
	number int64
	unix   int64
	value  []byte
	err    error
}

// storedEntry is an element of the JSON array that a history record holds.
type storedEntry struct {
	Unix  int64           `json:"t"`
	Value json.RawMessage `json:"v"`
}

// NewLog adds a log to a schema. Its name is part of the store format.
func NewLog[V any](s *Schema, name string, keep Retention) *Log[V] { return &Log[V]{s, name, keep} }

// Last returns the number of the newest entry, or 0.
func (l *Log[V]) Last() int64 {
	head, _ := l.schema.logs.Get(l.name)
	return head.Last
}

// Append adds entries, and returns the number of the last.
func (l *Log[V]) Append(now time.Time, values ...V) int64 {
	head, _ := l.schema.logs.Get(l.name)
	if len(values) == 0 {
		return head.Last
	}
	head = l.prune(head, now)
	l.schema.history = slices.Grow(l.schema.history, len(values))
	for i := range values {
		head.Last++
		data, err := json.Marshal(&values[i])
		head.Bytes += int64(len(data))
		l.schema.history = append(l.schema.history, historyEntry{l.name, head.Last, now.Unix(), data, err})
	}
	l.schema.logs.Put(l.name, head)
	return head.Last
}

// prune gives up entries past the retention, an eighth of it at a time.
func (l *Log[V]) prune(head logHead, now time.Time) logHead {
	upTo := head.Pruned
	if count := int64(l.keep.Count); count > 0 && head.Last-head.Pruned > count+count/8 {
		upTo = head.Last - count
	}
	if age := int64(l.keep.Age.Seconds()); age > 0 {
		for len(head.Marks) > 0 && now.Unix()-head.Marks[0].Unix > age {
			upTo, head.Marks = max(upTo, head.Marks[0].Last), head.Marks[1:]
		}
		if n := len(head.Marks); n == 0 || now.Unix()-head.Marks[n-1].Unix > age/8 {
			head.Marks = append(slices.Clip(head.Marks), logMark{head.Last, now.Unix()})
		}
	}
	limit := cmp.Or(l.keep.Bytes, DefaultBytes)
	for len(head.Sizes) > 0 && head.Bytes-head.Sizes[0].Bytes >= limit {
		upTo, head.Sizes = max(upTo, head.Sizes[0].Last), head.Sizes[1:]
	}
	var marked int64
	if n := len(head.Sizes); n > 0 {
		marked = head.Sizes[n-1].Bytes
	}
	if head.Bytes-marked > limit/8 {
		head.Sizes = append(slices.Clip(head.Sizes), sizeMark{head.Last, head.Bytes})
	}
	if upTo > head.Pruned {
		l.schema.prune = append(l.schema.prune, backend.KeyRange{From: chunkKey(l.name, head.Pruned-chunkSize), To: chunkKey(l.name, upTo-chunkSize)})
		head.Pruned = upTo
	}
	return head
}

func chunkKey(log string, first int64) string { return fmt.Sprintf("%s/%016x", log, max(first, 0)) }

// chunks packs one commit's entries into history records.
func chunks(entries []historyEntry) []backend.Record {
	var groups [][]*historyEntry
	open := map[string]int{} // by log, the group being filled
	for i := range entries {
		e := &entries[i]
		at, ok := open[e.log]
		if !ok || len(groups[at]) == chunkSize {
			at, groups = len(groups), append(groups, nil)
			open[e.log] = at
		}
		groups[at] = append(groups[at], e)
	}
	var records []backend.Record
	for _, group := range groups {
		records = append(records, chunk(group))
	}
	return records
}

// chunk writes entries of one log as an array of [storedEntry].
func chunk(entries []*historyEntry) backend.Record {
	size := len("]")
	for _, e := range entries {
		size += len(`,{"t":1234567890,"v":}`) + len(e.value)
	}
	data, separator := make([]byte, 0, size), "["
	for _, e := range entries {
		data = append(append(data, separator...), `{"t":`...)
		data = append(strconv.AppendInt(data, e.unix, 10), `,"v":`...)
		data, separator = append(append(data, e.value...), '}'), ","
	}
	return backend.Record{Key: chunkKey(entries[0].log, entries[0].number), Value: append(data, ']')}
}
