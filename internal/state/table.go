package state

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
)

// Table maps keys to values, each stored as one JSON record.
type Table[V any] struct {
	schema *Schema
	name   string
	rows   map[string]*V // nil until it is needed
	single *V            // the row whose key is empty, which spares most tables a map
	watch  func(key string, before, after *V)
}

// NewTable adds a table to a schema. Its name is part of the store format and
// has no slash. watch, if not nil, is called after each change to a row, with
// nil for a value that is absent. It may keep the pointers, must not write to
// any table, and cannot count on the order in which rows are loaded.
func NewTable[V any](s *Schema, name string, watch func(key string, before, after *V)) *Table[V] {
	t := &Table[V]{schema: s, name: name, watch: watch}
	s.tables = append(s.tables, t)
	return t
}

// Get returns a shallow copy of a row.
func (t *Table[V]) Get(key string) (value V, ok bool) {
	if p := t.Ref(key); p != nil {
		return *p, true
	}
	return value, false
}

// Ref returns a row without copying it, or nil. The value never changes, so it
// may be kept and read outside the callback.
func (t *Table[V]) Ref(key string) *V {
	if key == "" {
		return t.single
	}
	return t.rows[key]
}

// Put writes a row, even if it is unchanged.
func (t *Table[V]) Put(key string, value V) { t.write(key, &value) }

// Delete removes a row if it exists.
func (t *Table[V]) Delete(key string) {
	if t.Ref(key) != nil {
		t.write(key, nil)
	}
}

// Len returns the number of rows.
func (t *Table[V]) Len() int {
	if t.single != nil {
		return len(t.rows) + 1
	}
	return len(t.rows)
}

// All yields the rows in no order. Where order can affect what is decided, use
// Sorted, so that a seeded run repeats.
func (t *Table[V]) All() iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		if t.single == nil || yield("", t.single) {
			maps.All(t.rows)(yield)
		}
	}
}

// Sorted yields the rows by key. The table may be changed meanwhile.
func (t *Table[V]) Sorted() iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		for _, key := range t.keys() {
			if value := t.Ref(key); value != nil && !yield(key, value) {
				return
			}
		}
	}
}

func (t *Table[V]) write(key string, value *V) {
	t.schema.journal = append(t.schema.journal, change{row{t, key}, t.Ref(key)})
	t.set(key, value)
}

func (t *Table[V]) restore(key string, before any) { t.set(key, before.(*V)) }

func (t *Table[V]) set(key string, after *V) {
	before := t.Ref(key)
	switch {
	case key == "":
		t.single = after
	case after == nil:
		delete(t.rows, key)
	case t.rows == nil:
		t.rows = map[string]*V{key: after}
	default:
		t.rows[key] = after
	}
	if t.watch != nil && before != after {
		t.watch(key, before, after)
	}
}

func (t *Table[V]) tableName() string { return t.name }

func (t *Table[V]) keys() []string {
	keys := make([]string, 0, t.Len())
	for key := range t.All() {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func (t *Table[V]) load(key string, data []byte) error {
	var value *V
	if data != nil {
		value = new(V)
		if err := json.Unmarshal(data, value); err != nil {
			return err
		}
	}
	t.set(key, value)
	return nil
}

func (t *Table[V]) encode(key string) ([]byte, error) {
	if value := t.Ref(key); value != nil {
		return json.Marshal(value)
	}
	return nil, nil
}

// Cell is a table of at most one row.
type Cell[V any] struct{ table *Table[V] }

// NewCell adds a cell to a schema. See [NewTable].
func NewCell[V any](s *Schema, name string, watch func(before, after *V)) Cell[V] {
	if watch == nil {
		return Cell[V]{NewTable[V](s, name, nil)}
	}
	return Cell[V]{NewTable(s, name, func(_ string, before, after *V) { watch(before, after) })}
}

// Get returns a shallow copy of the value.
func (c Cell[V]) Get() (V, bool) { return c.table.Get("") }

// Ref returns the value without copying it, or nil.
func (c Cell[V]) Ref() *V { return c.table.Ref("") }

// Put writes the value.
func (c Cell[V]) Put(value V) { c.table.Put("", value) }

// Delete removes the value.
func (c Cell[V]) Delete() { c.table.Delete("") }
