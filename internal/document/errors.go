package document

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/fleetkit/fleetkit"
)

// Source returns the name of v's file.
func (v *Value) Source() string { return v.file.name }

// Line returns the line of v or, if it is absent, of the object that lacks it.
func (v *Value) Line() int { return v.line }

// Path returns the way to v from the top, such as "Targets[0].Key".
func (v *Value) Path() string {
	switch {
	case v.parent == nil:
		return ""
	case v.parent.shape == list:
		return fmt.Sprintf("%s[%d]", v.parent.Path(), v.index)
	}
	key := fmt.Sprintf("%.80s", v.key)
	if quoted := strconv.Quote(key); key == "" || quoted != `"`+key+`"` || strings.Contains(key, " ") {
		key = quoted
	}
	return strings.TrimPrefix(v.parent.Path()+"."+key, ".")
}

// Errorf returns a [fleetkit.FieldError] about v, prefixed with its position.
func (v *Value) Errorf(format string, args ...any) error {
	if v.parent == nil {
		return v.file.invalid(v.line, format, args...)
	}
	return fmt.Errorf("%s:%d: %w", v.file.name, v.line, fleetkit.Invalid(v.Path(), format, args...))
}

// Fail remembers what is wrong with v, unless its file has already failed. An
// error that wraps [errors.ErrUnsupported] replaces one that does not.
func (v *Value) Fail(format string, args ...any) {
	f := v.file
	if f.err == nil || slices.Contains(args, any(errors.ErrUnsupported)) && !errors.Is(f.err, errors.ErrUnsupported) {
		f.err = v.Errorf(format, args...)
	}
}

// Err returns what is wrong with the objects of v's file that were read since
// the last call. An unsupported feature comes first and an unknown field second,
// since either also makes other fields go missing.
func (v *Value) Err() error {
	f := v.file
	if errors.Is(f.err, errors.ErrUnsupported) {
		return f.err
	}
	for _, o := range f.objects {
		for _, field := range o.items {
			if !field.read {
				return field.Errorf("unknown field%s", suggest(field.key, f.asked[o]))
			}
		}
	}
	f.objects, f.asked = nil, map[*Value][]string{}
	return f.err
}

// Resembles reports whether v has a field that may be a misspelling of a known name.
func (v *Value) Resembles(known []string) bool {
	return v.shape == object && slices.ContainsFunc(v.items, func(field *Value) bool { return suggest(field.key, known) != "" })
}

// suggest offers the known name that is nearest to key, if any is near.
func suggest(key string, known []string) string {
	best, suggestion := 1+min(len(key)/3, 3), ""
	for _, name := range known {
		if len(key) < len(name)+best {
			if d := levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(name)); d < best {
				best, suggestion = d, "; did you mean "+name+"?"
			}
		}
	}
	return suggestion
}
