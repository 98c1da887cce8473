package document

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Text returns a scalar as it was written, be it a string, number or boolean.
func (v *Value) Text() string {
	switch v.shape {
	case list:
		v.Fail("must be one value, not a list")
	case object:
		v.Fail("must be one value, not an object; in YAML, quote text that has a colon or braces")
	}
	return v.text
}

// Texts returns the text of each item. It keeps empty ones, and refuses null.
func (v *Value) Texts() []string {
	var texts []string
	for _, item := range v.Items() {
		if item.shape == null {
			item.Fail(`is null; write "" for empty text`)
		}
		texts = append(texts, item.Text())
	}
	return texts
}

// JSON returns a scalar as it was written, and anything else as JSON in which
// every scalar is a string.
func (v *Value) JSON() string {
	if v.shape == scalar || v.shape == null {
		return v.text
	}
	text, _ := json.Marshal(v.plain()) // Strings, lists and maps cannot fail.
	return string(text)
}

func (v *Value) plain() any {
	items, fields := []any{}, map[string]any{}
	for _, item := range v.items {
		plain := item.plain()
		items, fields[item.key] = append(items, plain), plain
	}
	return [...]any{null: nil, scalar: v.text, list: items, object: fields}[v.shape]
}

// Null reports whether v is absent or null, which an empty string is not.
func (v *Value) Null() bool { return v.shape == null }

// Bool returns a boolean, which may be in quotes.
func (v *Value) Bool() bool {
	return OneOf(v, map[string]bool{"true": true, "false": false, "yes": true, "no": false})
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// Float returns a finite number, which may be in quotes.
func (v *Value) Float() float64 {
	text := v.Text()
	if text == "" {
		return 0
	}
	text = strings.TrimSpace(text)
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimal.MatchString(text) {
		v.Fail("%.40q is not a number such as 12 or 0.5", v.text)
		return 0
	}
	return x
}

// Int returns a whole number from low to high.
func (v *Value) Int(low, high int) int {
	x := v.Float()
	if v.text != "" && (x != math.Trunc(x) || x < float64(low) || x > float64(high)) {
		v.Fail("%.40s is not a whole number from %d to %d", v.text, low, high)
		return 0
	}
	return int(x)
}

// Time returns an RFC 3339 time, which is UTC if it has no zone, or a number
// of seconds since 1970. One too large for that is milliseconds.
func (v *Value) Time() time.Time {
	const year10000 = 253402300800
	text := strings.TrimSpace(v.Text())
	if text == "" {
		return time.Time{}
	}
	// Fewer digits are more likely a date, such as 20300102.
	if x, _ := strconv.ParseFloat(text, 64); decimal.MatchString(text) && (x == 0 || x >= 1e8 && x < year10000*1000) {
		if x < year10000 {
			x *= 1000
		}
		return time.UnixMilli(int64(math.Round(x))).UTC()
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && t.Unix() >= 0 && t.Unix() < year10000 {
			return t.UTC()
		}
	}
	v.Fail("%.40q is neither a time such as 2030-01-02T15:04:05Z nor seconds since 1970", text)
	return time.Time{}
}

// OneOf returns the choice that v names, in any case, or zero if v is blank.
func OneOf[T any](v *Value, choices map[string]T) T {
	text := v.Text()
	for name, choice := range choices {
		if strings.EqualFold(name, strings.TrimSpace(text)) {
			return choice
		}
	}
	if text != "" {
		v.Fail("%.80q is not one of %s", text, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	var zero T
	return zero
}
