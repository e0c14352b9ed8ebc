package document

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Value encodes a Go value as a node with no source position. A node is returned as it is, and a slice of nodes
// becomes a list of them.
func Value(value any) *yaml.Node {
	switch value := value.(type) {
	case *yaml.Node:
		return value
	case []*yaml.Node:
		return &yaml.Node{Kind: yaml.SequenceNode, Content: value}
	}
	var node yaml.Node
	_ = node.Encode(value) // cannot fail for plain values
	return Unplaced(&node)
}

// Unplaced clears the line and column of every node in a tree, and returns the tree.
func Unplaced(node *yaml.Node) *yaml.Node {
	if node != nil {
		node.Line, node.Column = 0, 0
		for _, child := range node.Content {
			Unplaced(child)
		}
	}
	return node
}

// Map builds a map from alternating keys and values. It leaves out a key whose value is a nil node.
func Map(pairs ...any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(pairs); i += 2 {
		Set(node, fmt.Sprint(pairs[i]), pairs[i+1])
	}
	return node
}

// Set puts a value under a key of a map, and returns the key's node. It changes nothing if node is not a map, or if
// the value is a nil node.
func Set(node *yaml.Node, key string, value any) *yaml.Node {
	keyNode := Value(key)
	if node == nil || node.Kind != yaml.MappingNode || Value(value) == nil {
		return keyNode
	}
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			node.Content[i+1] = Value(value)
			return node.Content[i]
		}
	}
	node.Content = append(node.Content, keyNode, Value(value))
	return keyNode
}

// Key returns the node of a map's key, or nil.
func Key(node *yaml.Node, key string) *yaml.Node {
	_, keyNode := child(node, key)
	return keyNode
}

// Take removes a key from a map, and returns the key's node and its value. Both are nil if the key is absent.
func Take(node *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range Entries(node) {
		if key.Value == name {
			i := slices.Index(node.Content, key)
			node.Content = slices.Delete(node.Content, i, i+2)
			return key, value
		}
	}
	return nil, nil
}

// Ensure returns the value at a path, and first creates an empty map at each step that is absent or null.
func Ensure(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if IsNull(Get(node, key)) {
			Set(node, key, Map())
		}
		node = Get(node, key)
	}
	return node
}

// Clone returns a deep copy of a tree, with the same source positions.
func Clone(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	clone := *node
	clone.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		clone.Content[i] = Clone(child)
	}
	return &clone
}

// Strings returns the items of a list of scalars, as they were written.
func Strings(node *yaml.Node) []string {
	var texts []string
	for _, item := range Items(node) {
		texts = append(texts, item.Value)
	}
	return texts
}
