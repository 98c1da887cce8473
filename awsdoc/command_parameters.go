package awsdoc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit/internal/document"
)

// parameter is one that a Command document declares.
type parameter struct {
	kind     string
	required bool
	fallback []string

	allowed            []string
	pattern            string
	minChars, maxChars int
	minItems, maxItems int
	// inEnvironment says that scripts get it as a variable, and not as their text.
	inEnvironment bool
}

var (
	parameterKinds = map[string]string{
		"String": "String", "StringList": "StringList", "Integer": "Integer", "Boolean": "Boolean", "StringMap": "StringMap", "MapList": "MapList",
	}
	variableName = regexp.MustCompile(`^\w+$`)
)

func readParameter(v *value) parameter {
	fallback := v.Get("default")
	p := parameter{
		kind:     document.OneOf(v.Get("type").Required(), parameterKinds),
		required: fallback.Null(),
		allowed:  v.Get("allowedValues").Texts(),
		pattern:  v.Get("allowedPattern").Text(),
		minChars: count(v.Get("minChars")), maxChars: count(v.Get("maxChars")),
		minItems: count(v.Get("minItems")), maxItems: count(v.Get("maxItems")),

		inEnvironment: document.OneOf(v.Get("interpolationType"), map[string]bool{"ENV_VAR": true}),
	}
	v.Skip("description", "displayType")
	if p.inEnvironment && (p.kind != "String" || !variableName.MatchString(v.Key())) {
		v.Get("interpolationType").Fail("needs a parameter of the type String, whose name has only letters, digits and _")
	}
	if !p.list() {
		p.fallback = []string{fallback.JSON()}
		return p
	}
	for _, item := range fallback.Items() {
		p.fallback = append(p.fallback, item.JSON())
	}
	return p
}

func (p parameter) list() bool { return p.kind == "StringList" || p.kind == "MapList" }

// check says what is wrong with the values that were given for the parameter.
func (p parameter) check(values []string) error {
	switch n := len(values); {
	case !p.list() && n != 1:
		return fmt.Errorf("takes one value, not %d", n)
	case p.list() && n < p.minItems:
		return fmt.Errorf("has %d values, and minItems is %d", n, p.minItems)
	case p.list() && p.maxItems > 0 && n > p.maxItems:
		return fmt.Errorf("has %d values, and maxItems is %d", n, p.maxItems)
	}
	pattern, err := regexp.Compile(p.pattern)
	if err != nil {
		return fmt.Errorf("%w: its allowedPattern cannot be checked: %w", errors.ErrUnsupported, err)
	}
	for _, text := range values {
		switch chars := utf8.RuneCountInString(text); {
		case !p.ofKind(text):
			return fmt.Errorf("%.80q is not of the type %s", text, p.kind)
		case len(p.allowed) > 0 && !slices.Contains(p.allowed, text):
			return fmt.Errorf("%.80q is not one of the allowedValues, %.400s", text, strings.Join(p.allowed, ", "))
		case !pattern.MatchString(text):
			return fmt.Errorf("%.80q does not match the allowedPattern, %.200s", text, p.pattern)
		case chars < p.minChars:
			return fmt.Errorf("has %d characters, and minChars is %d", chars, p.minChars)
		case p.maxChars > 0 && chars > p.maxChars:
			return fmt.Errorf("has %d characters, and maxChars is %d", chars, p.maxChars)
		}
	}
	return nil
}

func (p parameter) ofKind(text string) bool {
	switch p.kind {
	case "Integer":
		_, err := strconv.ParseInt(text, 10, 64)
		return err == nil
	case "Boolean":
		return text == "true" || text == "false"
	case "StringMap", "MapList":
		return json.Unmarshal([]byte(text), new(map[string]json.RawMessage)) == nil
	}
	return true
}

// text returns the values as they appear inside other text, where a list is JSON.
func (p parameter) text(values []string) string {
	switch p.kind {
	case "StringList":
		text, _ := json.Marshal(append([]string{}, values...)) // Strings cannot fail.
		return string(text)
	case "MapList":
		return "[" + strings.Join(values, ",") + "]"
	}
	return cmp.Or(values...)
}
