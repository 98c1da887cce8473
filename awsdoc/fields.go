package awsdoc

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
)

// count reads a size. AWS's integers have 32 bits.
func count(v *value) int { return v.Int(0, math.MaxInt32) }

// setting reads a size that -1 clears, and reports whether there is one.
func setting(v *value) (int, bool) {
	n := v.Int(-1, math.MaxInt32)
	return max(n, 0), n >= 0 && !v.Blank()
}

func seconds(v *value) time.Duration { return time.Duration(count(v)) * time.Second }

// names reads a list of names, without a skeleton's empty ones.
func names(v *value) []string {
	var list []string
	for _, item := range v.Entries() {
		list = append(list, item.Text())
	}
	return list
}

// split reads a list of names that is written with commas.
func split(v *value) []string {
	return slices.Collect(strings.FieldsSeq(strings.ReplaceAll(strings.Join(names(v), ","), ",", " ")))
}

// put adds an entry to a map, which may be nil, and refuses a repeated key.
func put(m map[string]string, key, val *value) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	if _, repeated := m[key.Required().Text()]; repeated {
		key.Fail("%.80q is given twice", key.Text())
	}
	m[key.Text()] = val.Text()
	return m
}

func (r *reader) note(v *value, reason string) {
	r.specs.NotApplied = append(r.specs.NotApplied, Note{Source: v.Source(), Line: v.Line(), Field: v.Path(), Reason: reason})
}

// awsOnly notes each of the fields that is set.
func (r *reader) awsOnly(v *value, fields ...string) {
	for _, name := range fields {
		if field := v.Get(name); !field.Blank() {
			r.note(field, "it has meaning only inside AWS")
		}
	}
}

// refuse fails if any of the fields is filled in.
func refuse(v *value, fields ...string) {
	for _, name := range fields {
		if field := v.Get(name); !field.Unfilled() {
			lacking(field)
		}
	}
}

func lacking(v *value) { v.Fail("%w: fleetkit lacks this feature", errors.ErrUnsupported) }

// supported returns v, and fails if it is one of the values that fleetkit lacks.
func supported(v *value, refused ...string) *value {
	for _, name := range refused {
		if strings.EqualFold(v.Text(), name) {
			v.Fail("%w: fleetkit lacks %s", errors.ErrUnsupported, name)
		}
	}
	return v
}

// failField fails the field of v that a spec's validation error is about. awsNames
// maps the spec's fields, without indexes, to dotted paths below v.
func failField(v *value, err error, awsNames map[string]string) {
	invalid, ok := errors.AsType[*fleetkit.FieldError](err)
	if !ok {
		return
	}
	parts := strings.FieldsFunc(invalid.Field, func(r rune) bool { return strings.ContainsRune(".[]0123456789", r) })
	for n := len(parts); n > 0; n-- {
		if path, known := awsNames[strings.Join(parts[:n], ".")]; known {
			for name := range strings.SplitSeq(path, ".") {
				v = v.Get(name)
			}
			if n == len(parts) && !strings.HasSuffix(invalid.Field, "]") {
				err = invalid.Err
			}
			break
		}
	}
	v.Fail("%w", err)
}

// identity names something that documents may declare only one way.
type identity struct {
	resource   resourceKey
	kind, name string
}

type declaration struct {
	at      *value
	content any
}

// first reports whether id is new. A repeat must say the same, because nothing
// tells which of two documents is the newer.
func (r *reader) first(v *value, id identity, content any) bool {
	earlier, repeated := r.declared[id]
	if !repeated {
		r.declared[id] = declaration{v, content}
	} else if !reflect.DeepEqual(earlier.content, content) {
		v.Fail("the %s %.200q is declared differently at %s:%d", id.kind, id.name, earlier.at.Source(), earlier.at.Line())
	}
	return !repeated
}
