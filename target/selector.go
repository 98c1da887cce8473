package target

import (
	"slices"
	"strconv"
	"strings"
)

// Selector picks the nodes that satisfy all of its terms. It is plain data and
// marshals to JSON. Build one with [All], [IDs], [Tag], [TagKey], [InGroup] or
// [OfType], and narrow it with [Selector.And] and [Selector.Except]. An empty
// selector is invalid.
type Selector []Term

// Term is one condition on a node. Any one of its values satisfies it.
type Term struct {
	Kind Kind
	// Key is the tag's key, for [KindTag] only.
	Key    string   `json:",omitzero"`
	Values []string `json:",omitempty"`
	// Except picks the nodes to leave out, for [KindExcept] only.
	Except Selector `json:",omitempty"`
}

// Kind says what the values of a [Term] are compared with.
type Kind string

// The kinds of term, each made by the function of the like name.
const (
	KindAll    Kind = "all"     // no values
	KindID     Kind = "id"      // node IDs
	KindTag    Kind = "tag"     // values of the tag Key; none accepts any
	KindTagKey Kind = "tag-key" // tag keys
	KindGroup  Kind = "group"   // the name of one resource group
	KindType   Kind = "type"    // node types
	KindExcept Kind = "except"  // no values; see Term.Except
)

// All selects every node.
func All() Selector { return Selector{{Kind: KindAll}} }

// IDs selects nodes by ID. The list may be of any length, but not empty.
func IDs(ids ...string) Selector { return Selector{{Kind: KindID, Values: sortedSet(ids)}} }

// Tag selects the nodes whose tag key has one of the values. With no values,
// it selects every node that has the tag.
func Tag(key string, values ...string) Selector {
	return Selector{{Kind: KindTag, Key: key, Values: sortedSet(values)}}
}

// TagKey selects the nodes that have at least one of the tags, with any value.
func TagKey(keys ...string) Selector { return Selector{{Kind: KindTagKey, Values: sortedSet(keys)}} }

// InGroup selects the members of the named resource [Group].
func InGroup(name string) Selector { return Selector{{Kind: KindGroup, Values: []string{name}}} }

// OfType selects the nodes whose [Node.Type] is one of types.
func OfType(types ...string) Selector { return Selector{{Kind: KindType, Values: sortedSet(types)}} }

// And returns a selector for the nodes that s and all the others select. It
// leaves s unchanged.
func (s Selector) And(others ...Selector) Selector {
	return slices.Concat(s, slices.Concat(others...))
}

// Except returns a selector for the nodes that s selects and none of the
// others does. A node that lacks a tag is not excluded by it. The others may
// not have exclusions of their own. It leaves s unchanged.
func (s Selector) Except(others ...Selector) Selector {
	s = slices.Clone(s)
	for _, other := range others {
		s = append(s, Term{Kind: KindExcept, Except: slices.Clone(other)})
	}
	return s
}

// Groups returns the names of the resource groups on which s depends, sorted.
// That includes those that it excludes.
func (s Selector) Groups() []string {
	var names []string
	for _, t := range s {
		if t.Kind == KindGroup {
			names = append(names, t.Values...)
		}
		names = append(names, t.Except.Groups()...)
	}
	return sortedSet(names)
}

// String describes the selector for people, as in
// `tag "env" in ("prod") and type in ("vm")`. It shortens long lists.
func (s Selector) String() string {
	if len(s) == 0 {
		return "nothing"
	}
	terms := make([]string, len(s))
	for i, t := range s {
		terms[i] = t.String()
	}
	return strings.Join(terms, " and ")
}

// String describes the term as [Selector.String] does.
func (t Term) String() string {
	const shown = 10
	if t.Kind == KindExcept {
		return "not (" + t.Except.String() + ")"
	}
	subject := string(t.Kind)
	if t.Kind == KindTag {
		subject += " " + strconv.Quote(t.Key)
	}
	if len(t.Values) == 0 && (t.Kind == KindTag || t.Kind == KindAll) {
		return subject
	}
	var values []string
	for _, v := range t.Values[:min(shown, len(t.Values))] {
		values = append(values, strconv.Quote(v))
	}
	if more := len(t.Values) - shown; more > 0 {
		values = append(values, strconv.Itoa(more)+" more")
	}
	return subject + " in (" + strings.Join(values, ", ") + ")"
}

// sortedSet returns a sorted copy of values without repeats, or nil.
func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
