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

// Entries yields a map's keys and values in order. Anything else has none.
func Entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(node.Content) && yield(node.Content[i], node.Content[i+1]); i += 2 {
		}
	}
}

// Items returns a list's items. Anything else has none.
func Items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// child returns the value under a key or index, and the node that marks its place.
func child(node *yaml.Node, step string) (value, place *yaml.Node) {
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

// Text returns the scalar at a path as it was typed, or "".
func Text(node *yaml.Node, path ...string) string {
	if node = Get(node, path...); IsNull(node) {
		return ""
	}
	return node.Value
}

// Marshal writes a tree as YAML, with each scalar as it was typed. An absent node gives nothing.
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
