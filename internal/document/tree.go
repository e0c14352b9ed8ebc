package document

import (
	"bytes"
	"iter"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// IsNull reports whether a node is absent or has no value.
func IsNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Entries yields a map's keys and values in order. It yields nothing if node is not a map.
func Entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// Items returns a list's items, or nil if node is not a list.
func Items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// child returns the value under a map key or list index, and the node whose position a message should give: the key
// in a map, or the item itself in a list.
func child(node *yaml.Node, step string) (value, anchor *yaml.Node) {
	for key, value := range Entries(node) {
		if key.Value == step {
			return value, key
		}
	}
	if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(Items(node)) {
		return node.Content[index], node.Content[index]
	}
	return nil, nil
}

// Get returns the value at a path, or nil.
func Get(node *yaml.Node, path ...string) *yaml.Node {
	for _, step := range path {
		node, _ = child(node, step)
	}
	return node
}

// Text returns the scalar at a path as it was written, or "" if there is none.
func Text(node *yaml.Node, path ...string) string {
	node = Get(node, path...)
	if IsNull(node) {
		return ""
	}
	return node.Value
}

// Marshal encodes a tree as YAML, with each scalar as it was written. It returns nil for an absent or null node.
func Marshal(node *yaml.Node) ([]byte, error) {
	if IsNull(node) {
		return nil, nil
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
