package state

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// PageSize is the most items in a [fleetkit.Page].
const PageSize = 100

// Reader reads a range of a [Log]. Take it inside a callback, and use it outside.
type Reader[V any] struct {
	store          backend.Store
	partition, log string
	first, last    int64 // the entries to read
	wanted         int64 // what first would be if nothing had been pruned
	oldest         time.Time
	open           []V
	key            func(*V) string
}

// Reader returns a reader of the entries that are within the retention now.
func (l *Log[V]) Reader(now time.Time) Reader[V] {
	head, _ := l.schema.logs.Get(l.name)
	r := Reader[V]{store: l.schema.store, partition: l.schema.partition, log: l.name, first: head.Pruned + 1, last: head.Last, wanted: 1}
	if l.keep.Count > 0 {
		r.first = max(r.first, head.Last-int64(l.keep.Count)+1)
	}
	if l.keep.Age > 0 {
		r.oldest = now.Add(-l.keep.Age)
	}
	return r
}

// Between narrows the reader to the entries numbered first to last.
func (r Reader[V]) Between(first, last int64) Reader[V] {
	r.first, r.wanted, r.last = max(r.first, first), max(r.wanted, first), min(r.last, last)
	return r
}

// WithOpen has Page list first some entries that are not in the log yet, because
// they have not ended. It lists them by key, greatest first; keys are distinct.
func (r Reader[V]) WithOpen(open []V, key func(*V) string) Reader[V] {
	r.open, r.key = open, key
	return r
}

// openCursor starts a cursor that holds the key of an open entry. Any other
// holds the number of an entry in the log.
const openCursor = "open:"

// Page returns a page of the entries that keep accepts, newest first. A nil
// keep accepts all. The last page says whether entries of the range were pruned.
func (r Reader[V]) Page(ctx context.Context, cursor fleetkit.Cursor, keep func(*V) bool) (fleetkit.Page[V], error) {
	var page fleetkit.Page[V]
	from, resumesOpen := strings.CutPrefix(string(cursor), openCursor)
	if cursor != "" && !resumesOpen {
		last, err := strconv.ParseInt(from, 10, 64)
		if err != nil {
			return page, fleetkit.Invalid("Cursor", "%q is not from this listing", cursor)
		}
		r = r.Between(0, last).WithOpen(nil, nil)
	}
	add := func(value *V, place string) bool {
		switch {
		case keep != nil && !keep(value):
		case len(page.Items) == PageSize:
			page.Next = fleetkit.Cursor(place)
		default:
			page.Items = append(page.Items, *value)
		}
		return page.Next == ""
	}
	open := make(map[string]*V, len(r.open))
	for i := range r.open {
		open[r.key(&r.open[i])] = &r.open[i]
	}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(open))) {
		if (!resumesOpen || key <= from) && !add(open[key], openCursor+key) {
			return page, nil
		}
	}
	reached := r.last + 1
	err := r.Scan(ctx, func(number int64, value *V) bool {
		reached = number
		return add(value, strconv.FormatInt(number, 10))
	})
	page.Pruned = err == nil && page.Next == "" && reached > r.wanted
	return page, err
}

// TimeKey returns a key for [Reader.WithOpen] that sorts by time, then by id.
func TimeKey(t time.Time, id string) string { return t.UTC().Format("20060102150405.000000000") + id }

// Scan calls visit with each entry, newest first, until it returns false.
func (r Reader[V]) Scan(ctx context.Context, visit func(number int64, value *V) bool) error {
	keys := backend.KeyRange{From: chunkKey(r.log, r.first-chunkSize), To: chunkKey(r.log, r.last+1)}
	for limit := 4; r.first <= r.last; limit = min(4*limit, 256) {
		var records []backend.Record
		if err := callStore(ctx, nil, func(ctx context.Context) (err error) {
			records, err = r.store.History(ctx, r.partition, keys, limit)
			return err
		}); err != nil {
			return fmt.Errorf("%w: history of %s: %w", errStore, r.partition, err)
		}
		for _, record := range records {
			more, err := r.scanChunk(record, visit)
			if err != nil {
				return fmt.Errorf("%s: %w: history record %q: %w", r.partition, fleetkit.ErrUnreadable, record.Key, err)
			}
			if !more {
				return nil
			}
			keys.To = record.Key
		}
		if len(records) < limit {
			break
		}
	}
	return nil
}

func (r Reader[V]) scanChunk(record backend.Record, visit func(int64, *V) bool) (more bool, err error) {
	first, err := strconv.ParseInt(strings.TrimPrefix(record.Key, r.log+"/"), 16, 64)
	if err != nil {
		return false, err
	}
	var entries []storedEntry
	if err := json.Unmarshal(record.Value, &entries); err != nil {
		return false, err
	}
	for i, e := range slices.Backward(entries) {
		number := first + int64(i)
		if number < r.first {
			return false, nil
		}
		if number > r.last || e.Unix < r.oldest.Unix() {
			continue
		}
		value := new(V)
		if err := json.Unmarshal(e.Value, value); err != nil {
			return false, err
		}
		if !visit(number, value) {
			return false, nil
		}
	}
	return true, nil
}
