package document

import (
	"slices"
	"strings"
)

type shape uint8

const (
	null shape = iota
	scalar
	list
	object
)

// Value is a scalar, a list, an object, or nothing. It is never nil.
type Value struct {
	file         *file
	parent       *Value
	items        []*Value
	key, text    string
	index, depth int
	line         int
	shape        shape
	read         bool
}

// Key returns the name of a field.
func (v *Value) Key() string { return v.key }

// Enclosing returns the nearest object around v, or else v.
func (v *Value) Enclosing() *Value {
	for around := v.parent; around != nil; around = around.parent {
		if around.shape == object {
			return around
		}
	}
	return v
}

// Has reports whether v is an object with the field, without reading it.
func (v *Value) Has(key string) bool { return v.find(key) != nil }

func (v *Value) find(key string) *Value {
	if v.shape == object {
		for _, item := range v.items {
			if item.key == key {
				return item
			}
		}
	}
	return nil
}

// Get returns a field of an object, which need not exist, and marks it as known.
func (v *Value) Get(key string) *Value {
	if v.expectObject() {
		if v.file.asked[v] == nil {
			v.file.objects = append(v.file.objects, v)
		}
		v.file.asked[v] = append(v.file.asked[v], key)
	}
	field := v.Peek(key)
	field.read = true
	return field
}

// Peek is [Value.Get] for an object whose other fields need not be known.
func (v *Value) Peek(key string) *Value {
	if field := v.find(key); field != nil {
		return field
	}
	return &Value{file: v.file, parent: v, key: key, line: v.line}
}

// Skip marks fields as known, whatever they hold.
func (v *Value) Skip(keys ...string) {
	for _, key := range keys {
		v.Get(key)
	}
}

// Fields returns every field of an object whose keys are data.
func (v *Value) Fields() []*Value {
	if !v.expectObject() {
		return nil
	}
	return v.items
}

func (v *Value) expectObject() bool {
	if v.text != "" || v.shape == list && len(v.items) > 0 {
		v.Fail("must be an object")
	}
	return v.shape == object
}

// Items returns the items of a list. Any other value is a list of one, or of
// none if it is null.
func (v *Value) Items() []*Value {
	switch v.shape {
	case list:
		return v.items
	case null:
		return nil
	}
	return []*Value{v}
}

// Only returns the item of a list that may have one at most.
func (v *Value) Only() *Value {
	items := v.Items()
	if len(items) == 0 {
		return &Value{file: v.file, parent: v.parent, key: v.key, line: v.line}
	}
	if len(items) > 1 {
		v.Fail("takes one value, not %d", len(items))
	}
	return items[0]
}

// Entries is [Value.Items] without the blank ones.
func (v *Value) Entries() []*Value { return slices.DeleteFunc(slices.Clone(v.Items()), (*Value).Blank) }

// Blank reports whether v is absent, null or empty, or holds only such values.
func (v *Value) Blank() bool { return !v.contains(func(v *Value) bool { return v.text != "" }) }

// Unfilled reports whether v is as a generated form has it, with nothing but
// empty strings, zeros and booleans. Fields without an empty string among them
// were put there by someone.
func (v *Value) Unfilled() bool {
	filled := func(v *Value) bool { return strings.Trim(v.text, "0.") != "" && v.text != "true" && v.text != "false" }
	hasFields := func(v *Value) bool { return v.shape == object && len(v.items) > 0 }
	emptyString := func(v *Value) bool { return v.shape == scalar && v.text == "" }
	return !v.contains(filled) && (!v.contains(hasFields) || v.contains(emptyString))
}

func (v *Value) contains(match func(*Value) bool) bool {
	return match(v) || slices.ContainsFunc(v.items, func(item *Value) bool { return item.contains(match) })
}

// Required returns v, and fails if it is blank.
func (v *Value) Required() *Value {
	if v.Blank() {
		v.Fail("is missing")
	}
	return v
}
