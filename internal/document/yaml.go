package document

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleetkit/fleetkit"
)

// ErrTagged is the cause of an error about a YAML tag such as !Ref.
var ErrTagged = errors.New("YAML tags are not read")

func (f *file) parseYAML(text []byte) ([]*Value, error) {
	// The decoder builds a whole tree before its values can be counted.
	marks := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? ", ": "} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > 2*maxValues {
		return nil, f.tooManyValues()
	}
	var values []*Value
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, fleetkit.Invalid(f.name, "%w%s", err, yamlHint("\n"+string(text)))
		}
		v, err := f.fromYAML(nil, "", root.Content[0].Line, root.Content[0])
		if err != nil {
			return nil, err
		}
		if v.shape != null {
			values = append(values, v)
		}
	}
}

// yamlHint points to what pasting or an editor may have put in text that failed.
func yamlHint(text string) string {
	switch {
	case strings.Contains(text, "\n```"):
		return "; remove the Markdown fence (```) around the document"
	case strings.Contains(text, "\n\t"):
		return "; YAML is indented with spaces, not tabs"
	case strings.Contains(text, "\u00a0"):
		return "; replace the no-break spaces (U+00A0) with plain ones"
	}
	return ""
}

// fromYAML keeps each scalar as it was written, so that 1.10 and 007 stay text.
func (f *file) fromYAML(parent *Value, key string, line int, n *yaml.Node) (*Value, error) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	switch {
	case !strings.HasPrefix(n.Tag, "!!"), n.Tag == "!!binary":
		return nil, f.invalid(n.Line, "%.40q: %w", n.Tag, ErrTagged)
	case n.Kind == yaml.MappingNode:
		return f.fromMapping(parent, key, line, n)
	case n.Kind == yaml.ScalarNode && n.Tag == "!!null":
		return f.add(parent, key, line, null, "")
	case n.Kind == yaml.ScalarNode:
		return f.add(parent, key, line, scalar, n.Value)
	}
	v, err := f.add(parent, key, line, list, "")
	for i := 0; err == nil && i < len(n.Content); i++ {
		_, err = f.fromYAML(v, "", n.Content[i].Line, n.Content[i])
	}
	return v, err
}

func (f *file) fromMapping(parent *Value, key string, line int, n *yaml.Node) (*Value, error) {
	v, err := f.add(parent, key, line, object, "")
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(n.Content); i += 2 {
		name := n.Content[i]
		if name.Kind != yaml.ScalarNode {
			return nil, f.invalid(name.Line, "a key must be plain text; put the value in quotes if it has braces")
		}
		if _, err := f.fromYAML(v, name.Value, name.Line, n.Content[i+1]); err != nil {
			return nil, err
		}
	}
	own, err := distinctKeys(v)
	if err != nil {
		return nil, err
	}
	return v, v.merge(own)
}

// merge replaces the field "<<" with the fields of the objects that it holds,
// where v has none of the same name.
func (v *Value) merge(own map[string]*Value) error {
	sources := own["<<"]
	if sources == nil {
		return nil
	}
	v.items = slices.DeleteFunc(v.items, func(item *Value) bool { return item == sources })
	for _, source := range sources.Items() {
		if source.shape != object {
			return source.Errorf("only objects can be merged")
		}
		for _, item := range source.items {
			if own[item.key] == nil {
				own[item.key], item.parent = item, v
				v.items = append(v.items, item)
			}
		}
	}
	return nil
}
