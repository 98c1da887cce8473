package document

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetkit/fleetkit"
)

// The limits on one file. They apply with YAML aliases expanded.
const (
	maxBytes  = 16 << 20
	maxValues = 1_000_000
	maxDepth  = 64
)

// file is what the values of one input share.
type file struct {
	name          string
	values, bytes int

	objects []*Value            // those whose fields were asked for, in order
	asked   map[*Value][]string // the names asked of each
	err     error
}

// Parse returns each top-level value of a file, of which there is at least one.
// The name is for messages. Bad input is a [fleetkit.FieldError].
func Parse(name string, r io.Reader) ([]*Value, error) {
	f := &file{name: name, asked: map[*Value][]string{}}
	text, err := f.decode(r)
	if err != nil {
		return nil, err
	}
	parse := f.parseYAML
	if start := bytes.TrimSpace(text); len(start) > 0 && bytes.ContainsAny(start[:1], "{[/") {
		parse = f.parseJSON
	}
	values, err := parse(text)
	if err == nil && len(values) == 0 {
		err = fleetkit.Invalid(name, "is empty")
	}
	return values, err
}

// decode returns the input as UTF-8.
func (f *file) decode(r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.name, err)
	}
	if len(raw) > maxBytes {
		return nil, f.overLimit("is over 16 MiB")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fleetkit.Invalid(f.name, "%w", err)
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, f.invalid(number, "is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

// add makes a value, as the next item of parent if there is one.
func (f *file) add(parent *Value, key string, line int, shape shape, text string) (*Value, error) {
	v := &Value{file: f, parent: parent, key: key, line: line, shape: shape, text: text}
	if parent != nil {
		v.index, v.depth = len(parent.items), parent.depth+1
		parent.items = append(parent.items, v)
	}
	f.values++
	f.bytes += len(key) + len(text)
	switch {
	case f.values > maxValues:
		return nil, f.tooManyValues()
	case f.bytes > 2*maxBytes: // UTF-16 can grow by half as it is decoded
		return nil, f.overLimit("its aliases expand to over 32 MiB")
	case v.depth > maxDepth:
		return nil, f.overLimit("nests more than 64 deep")
	}
	return v, nil
}

// distinctKeys returns the fields of an object by key. It refuses a key given
// twice, unless with the same scalar, as in some of AWS's own samples.
func distinctKeys(v *Value) (map[string]*Value, error) {
	seen := make(map[string]*Value, len(v.items))
	for _, item := range v.items {
		switch first := seen[item.key]; {
		case first == nil:
			seen[item.key] = item
		case first.shape != scalar || item.shape != scalar || first.text != item.text:
			return nil, item.Errorf("is given twice, first on line %d", first.line)
		}
	}
	v.items = slices.DeleteFunc(v.items, func(item *Value) bool { return seen[item.key] != item })
	return seen, nil
}

func (f *file) tooManyValues() error { return f.overLimit("has or expands to over a million values") }

func (f *file) overLimit(problem string) error {
	return fleetkit.Invalid(f.name, "%w: %s", fleetkit.ErrLimit, problem)
}

func (f *file) invalid(line int, format string, args ...any) error {
	return fleetkit.Invalid(fmt.Sprintf("%s:%d", f.name, line), format, args...)
}
