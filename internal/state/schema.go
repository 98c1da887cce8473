package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// Every partition says which format its records are in. One in an older format
// is read as it is, and its next commit raises the mark, so that an older release
// refuses it from then on.
const (
	formatKey    = "format"
	format       = 2
	oldestFormat = 1
)

// errNewer marks what a later release may have written, and so is not damage.
var errNewer = errors.New("upgrade fleetkit")

// Schema is the set of tables in one partition, and the journal of changes to
// them that are not committed yet.
type Schema struct {
	store     backend.Store
	partition string
	tables    []table
	logs      *Table[logHead]
	format    int // as stored, or 0
	waiters   idle.Signals

	journal []change
	history []historyEntry
	prune   []backend.KeyRange
}

// table is a Table of any type.
type table interface {
	tableName() string
	load(key string, value []byte) error
	encode(key string) ([]byte, error)
	restore(key string, before any)
	keys() []string
	Delete(key string)
}

// change is a write to a row, with the pointer that its table had there before.
type change struct {
	row
	before any
}

type row struct {
	table table
	key   string
}

// mark is a place in the journal.
type mark struct{ journal, history, prune int }

func newSchema(store backend.Store, partition string) *Schema {
	s := &Schema{store: store, partition: partition}
	s.logs = NewTable[logHead](s, "log", nil)
	return s
}

// Wake makes those who wait on key check again, once the present commit or load
// has ended. Call it from a table's watcher, which also sees other replicas'
// commits. It costs a map look-up if nobody waits.
func (s *Schema) Wake(key string) { s.waiters.Fire(key) }

// WakeAll is [Schema.Wake] for every key.
func (s *Schema) WakeAll() { s.waiters.FireAll() }

func (s *Schema) mark() mark { return mark{len(s.journal), len(s.history), len(s.prune)} }

func (s *Schema) rollback(to mark) {
	for _, c := range slices.Backward(s.journal[to.journal:]) {
		c.table.restore(c.key, c.before)
	}
	s.journal, s.history, s.prune = s.journal[:to.journal], s.history[:to.history], s.prune[:to.prune]
}

// accept makes the journalled changes permanent.
func (s *Schema) accept() { s.journal, s.history, s.prune = nil, nil, nil }

// clear deletes every row.
func (s *Schema) clear() {
	for _, t := range slices.Backward(s.tables) {
		for _, key := range t.keys() {
			t.Delete(key)
		}
	}
}

// encode returns a record for each row changed since from, and encodes the
// history entries added since.
func (s *Schema) encode(from mark) ([]backend.Record, error) {
	changes := s.journal[from.journal:]
	records := make([]backend.Record, 0, len(changes))
	seen := make(map[row]struct{}, len(changes))
	for _, c := range changes {
		if _, done := seen[c.row]; done {
			continue
		}
		seen[c.row] = struct{}{}
		key := c.table.tableName() + "/" + c.key
		value, err := c.table.encode(c.key)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", key, err)
		}
		records = append(records, backend.Record{Key: key, Value: value})
	}
	for _, e := range s.history[from.history:] {
		if e.err != nil {
			return nil, fmt.Errorf("encode %s: %w", e.log, e.err)
		}
	}
	return records, nil
}

// load applies changes read from the store. The journal must be empty.
func (s *Schema) load(changes backend.Changes) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicError(p)
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", fleetkit.ErrUnreadable, err)
		}
	}()
	if err := s.loadFormat(changes); err != nil {
		return err
	}
	if changes.Reset {
		s.clear()
		s.accept()
	}
	for _, r := range changes.Records {
		if r.Key == formatKey {
			continue
		}
		name, key, _ := strings.Cut(r.Key, "/")
		i := slices.IndexFunc(s.tables, func(t table) bool { return t.tableName() == name })
		if i < 0 {
			return fmt.Errorf("record %q is of no known kind: %w", r.Key, errNewer)
		}
		if err := s.tables[i].load(key, r.Value); err != nil {
			return fmt.Errorf("record %q: %w", r.Key, err)
		}
	}
	return nil
}

func (s *Schema) loadFormat(changes backend.Changes) error {
	for _, r := range slices.Backward(changes.Records) {
		if r.Key != formatKey {
			continue
		}
		var stored int
		if err := json.Unmarshal(r.Value, &stored); err != nil {
			return fmt.Errorf("record %q: %w", r.Key, err)
		}
		if stored < oldestFormat || stored > format {
			return fmt.Errorf("it is in format %d and this release reads formats %d to %d: %w", stored, oldestFormat, format, errNewer)
		}
		s.format = stored
		return nil
	}
	if changes.Reset && changes.Revision.Seq > 0 {
		return fmt.Errorf("record %q is missing", formatKey)
	}
	return nil
}
