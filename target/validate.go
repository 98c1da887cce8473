package target

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit"
)

// Limits bounds the size of selectors and resource groups. A zero field takes
// its default; raise any of them freely. Lists of IDs, and a selector's lists
// of values, have no limit. Each exclusion counts as a selector of its own.
type Limits struct {
	// TagKeys is the most tag and tag-key terms in a selector. The default is 5.
	TagKeys int `json:",omitzero"`
	// Groups is the most resource groups in a selector. The default is 1.
	Groups int `json:",omitzero"`
	// GroupTagKeys is the most tag keys in a resource group. The default is 5.
	GroupTagKeys int `json:",omitzero"`
	// GroupTagValues is the most values for one tag key in a resource group.
	// The default is 5.
	GroupTagValues int `json:",omitzero"`
}

// Validate checks that s is well formed, whatever its size; [Limits.Check]
// checks its size too. The error is a [fleetkit.FieldError] for the field
// "Target", and matches [fleetkit.ErrInvalidTarget].
func (s Selector) Validate() error { return s.validate("Target") }

func (s Selector) validate(field string) error {
	if len(s) == 0 {
		return invalid(field, errors.New("the selector is empty; use target.All to select every node"))
	}
	if !slices.ContainsFunc(s, func(t Term) bool { return t.Kind != KindExcept }) {
		return invalid(field, errors.New("the selector only excludes; start it with target.All to select every other node"))
	}
	for i, t := range s {
		if name, problem := t.problem(); problem != "" {
			return invalid(fmt.Sprintf("%s[%d].%s", field, i, name), errors.New(problem))
		}
		if t.Kind != KindExcept {
			continue
		}
		if err := t.Except.validate(fmt.Sprintf("%s[%d].Except", field, i)); err != nil {
			return err
		}
	}
	return nil
}

// problem returns the field of t that is wrong and why, or empty strings.
func (t Term) problem() (field, problem string) {
	switch t.Kind {
	case KindAll, KindExcept:
		if len(t.Values) > 0 {
			return "Values", fmt.Sprintf("the kind %q takes no values", t.Kind)
		}
	case KindTag:
		if t.Key == "" {
			return "Key", "a tag needs a key"
		}
	case KindID, KindTagKey, KindGroup, KindType:
		if len(t.Values) == 0 || slices.Contains(t.Values, "") {
			return "Values", fmt.Sprintf("the kind %q needs at least one value, and none may be empty", t.Kind)
		}
	default:
		return "Kind", fmt.Sprintf("unknown kind %q", t.Kind)
	}
	// JSON would store other bytes as U+FFFD, and so change what is selected.
	notText := func(s string) bool { return !utf8.ValidString(s) }
	switch {
	case t.Kind != KindTag && t.Key != "":
		return "Key", fmt.Sprintf("the kind %q takes no key", t.Kind)
	case t.Kind != KindExcept && len(t.Except) > 0:
		return "Except", fmt.Sprintf("the kind %q excludes nothing", t.Kind)
	case slices.ContainsFunc(t.Except, func(t Term) bool { return t.Kind == KindExcept }):
		return "Except", "an exclusion cannot have an exclusion of its own"
	case t.Kind == KindGroup && len(t.Values) > 1:
		return "Values", "a term names one resource group"
	case notText(t.Key):
		return "Key", "not valid UTF-8"
	case slices.ContainsFunc(t.Values, notText):
		return "Values", "not valid UTF-8"
	}
	return "", ""
}

// Check is [Selector.Validate], and also refuses a selector that passes l. That
// error matches [fleetkit.ErrLimit] as well.
func (l Limits) Check(s Selector) error {
	if err := s.Validate(); err != nil {
		return err
	}
	return l.checkSize("Target", s)
}

func (l Limits) checkSize(field string, s Selector) error {
	tags, groups := 0, []string(nil)
	for i, t := range s {
		switch t.Kind {
		case KindTag, KindTagKey:
			tags++
		case KindGroup:
			groups = append(groups, t.Values...)
		case KindExcept:
			if err := l.checkSize(fmt.Sprintf("%s[%d].Except", field, i), t.Except); err != nil {
				return err
			}
		}
	}
	return cmp.Or(
		atMost(field, "tag keys", tags, cmp.Or(l.TagKeys, 5)),
		atMost(field, "resource groups", len(sortedSet(groups)), cmp.Or(l.Groups, 1)),
	)
}

// CheckGroup checks that g is well formed and within l. Its errors are those
// of [Limits.Check], for a field such as `Groups["web"].Tags`.
func (l Limits) CheckGroup(g Group) error {
	field := fmt.Sprintf("Groups[%q]", g.Name)
	if g.Name == "" {
		return invalid(field+".Name", errors.New("a resource group needs a name"))
	}
	if len(g.Tags) > 0 && len(g.Members) > 0 {
		return invalid(field+".Members", errors.New("a resource group has tags or members, not both"))
	}
	if err := atMost(field+".Tags", "tag keys", len(g.Tags), cmp.Or(l.GroupTagKeys, 5)); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(g.Tags)) {
		values := len(sortedSet(g.Tags[key]))
		if err := atMost(fmt.Sprintf("%s.Tags[%q]", field, key), "values", values, cmp.Or(l.GroupTagValues, 5)); err != nil {
			return err
		}
	}
	return nil
}

func atMost(field, what string, n, limit int) error {
	if n <= max(0, limit) {
		return nil
	}
	return invalid(field, fmt.Errorf("%w: %d %s, and the most allowed is %d", fleetkit.ErrLimit, n, what, limit))
}

func invalid(field string, cause error) error {
	return fleetkit.Invalid(field, "%w: %w", fleetkit.ErrInvalidTarget, cause)
}
