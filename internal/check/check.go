// Package check validates fields. Each function returns a *fleetkit.FieldError
// or nil, so that a list of rules reads as one call of cmp.Or.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit"
)

// That reports the problem, formatted by [fmt.Errorf], unless ok.
func That(ok bool, field, problem string, args ...any) error {
	if ok {
		return nil
	}
	return fleetkit.Invalid(field, problem, args...)
}

// Range requires a value from low to high. NaN is in no range.
func Range[T cmp.Ordered](field string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return fleetkit.Invalid(field, "is %v, and must be from %v to %v", value, low, high)
}

// OneOf requires one of the choices. An empty choice is allowed but not shown.
func OneOf[T ~string](field string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	shown := slices.DeleteFunc(slices.Clone(choices), func(c T) bool { return c == "" })
	return fleetkit.Invalid(field, "%q is not one of %q", value, shown)
}

// Name is the rule for every name: 1 to 255 bytes of printable text.
func Name(field, name string) error {
	if name == "" {
		return fleetkit.Invalid(field, "is required")
	}
	return Text(field, name, 255)
}

// Text requires at most limit bytes of UTF-8, without control characters.
func Text(field, text string, limit int) error {
	switch {
	case len(text) > limit:
		return fleetkit.Invalid(field, "is longer than %d bytes", limit)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return fleetkit.Invalid(field, "%q is not printable text", text)
	}
	return nil
}

// Under puts the path of an enclosing field before the field of an error.
func Under(field string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fleetkit.FieldError](err); ok {
		return &fleetkit.FieldError{Field: field + "." + inner.Field, Err: inner.Err}
	}
	return &fleetkit.FieldError{Field: field, Err: err}
}

// Each returns the first error in a list, under a path such as "Hooks[1]".
func Each[T any](field string, items []T, check func(i int, item T) error) error {
	for i, item := range items {
		if err := check(i, item); err != nil {
			return Under(fmt.Sprintf("%s[%d]", field, i), err)
		}
	}
	return nil
}
