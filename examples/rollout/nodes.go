//go:build linux || darwin

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/fleetkit/fleetkit/target"
)

// readNodes is strict, because a misspelt or repeated field would change what is
// targeted. The YAML decoder reads JSON, and also takes a byte order mark, UTF-16,
// and numbers as text.
func readNodes(path string, remote bool) (nodes []target.Node, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var entries []map[string]yaml.Node
	for decoder := yaml.NewDecoder(file); err == nil; {
		var list []map[string]yaml.Node
		err = decoder.Decode(&list)
		entries = append(entries, list...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf(`%s: want a JSON list of nodes, such as [{"ID": "n1"}], and no other text: %w`, path, err)
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s: the list of nodes is empty", path)
	}
	seen := map[string]bool{}
	for i, entry := range entries {
		node, err := decodeNode(entry)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: [%d].%w", path, i, err)
		case seen[node.ID]:
			return nil, fmt.Errorf("%s: [%d].ID: %q is given twice", path, i, node.ID)
		case node.Address != "" && !remote:
			return nil, fmt.Errorf("%s: node %s has an Address, so its commands need -ssh; without it they would run on this machine", path, node.ID)
		}
		node.Address = cmp.Or(node.Address, node.ID)
		nodes, seen[node.ID] = append(nodes, node), true
	}
	return nodes, nil
}

func decodeNode(entry map[string]yaml.Node) (node target.Node, err error) {
	fields := map[string]any{"id": &node.ID, "tags": &node.Tags, "type": &node.Type, "address": &node.Address, "offline": &node.Offline}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		field, value := fields[strings.ToLower(key)], entry[key]
		if field == nil {
			return node, fmt.Errorf("%s: unknown field; want ID, Tags, Type, Address or Offline, once each", key)
		}
		if err := value.Decode(field); err != nil {
			return node, fmt.Errorf("%s: %w", key, err)
		}
		delete(fields, strings.ToLower(key))
	}
	switch {
	case node.ID == "":
		return node, errors.New("ID: is missing")
	case strings.ContainsFunc(node.ID, unicode.IsControl):
		return node, fmt.Errorf("ID: %q is not printable text", node.ID)
	}
	return node, nil
}
